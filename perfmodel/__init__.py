"""perfmodel: how fast a CUDA kernel runs on a named GPU, why, and what to change.

The names in `__all__` are the public interface. Modules that start with _ are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from perfmodel import closed_forms
    from perfmodel._analysis.analyze import analyze
    from perfmodel._analysis.results import Analysis
    from perfmodel._calculators.banks import BankConflicts, BankSweep, banks, sweep_banks
    from perfmodel._calculators.coalesce import Coalescing, coalesce
    from perfmodel._calculators.occupancy import Occupancy, occupancy
    from perfmodel._calculators.textbook import Roofline, roofline
    from perfmodel._design.choices import Choices, choices
    from perfmodel._design.ladder import Ladder, ladder
    from perfmodel._design.layout.results import LayoutReport
    from perfmodel._design.layout.review import layout
    from perfmodel._design.report import Report, report
    from perfmodel._design.tune import tune
    from perfmodel._design.tuning_results import Tuning
    from perfmodel._errors import CheckError, InputError, NoGpuError, PerfmodelError
    from perfmodel._exercises.marking import mark
    from perfmodel._exercises.results import Exercises, Marks
    from perfmodel._exercises.sheet import exercises
    from perfmodel._hardware.catalog import load_gpu
    from perfmodel._hardware.sheet import GpuList, GpuSheet, describe_gpu, gpus
    from perfmodel._hardware.spec import Gpu
    from perfmodel._kernels.listing import KernelList, kernels
    from perfmodel._measure.calibrate import Calibration, calibrate
    from perfmodel._measure.comparison import Validation
    from perfmodel._measure.recorded import validate_recorded
    from perfmodel._measure.sweep import Sweep, sweep
    from perfmodel._measure.validate import validate
    from perfmodel._model.predict import predict
    from perfmodel._model.results import Prediction
    from perfmodel._profiles.ncu import ncu
    from perfmodel._profiles.results import Profile
    from perfmodel._report.export import save, tables
    from perfmodel._report.views import figure, figures
    from perfmodel._samples import Examples, copy_examples

# Each name is imported on first use, so that a command loads only what it needs.
_MODULES = {
    "_analysis.analyze": ("analyze",),
    "_analysis.results": ("Analysis",),
    "_calculators.banks": ("BankConflicts", "BankSweep", "banks", "sweep_banks"),
    "_calculators.coalesce": ("Coalescing", "coalesce"),
    "_calculators.occupancy": ("Occupancy", "occupancy"),
    "_calculators.textbook": ("Roofline", "roofline"),
    "_design.choices": ("Choices", "choices"),
    "_design.ladder": ("Ladder", "ladder"),
    "_design.layout.results": ("LayoutReport",),
    "_design.layout.review": ("layout",),
    "_design.report": ("Report", "report"),
    "_design.tune": ("tune",),
    "_design.tuning_results": ("Tuning",),
    "_errors": ("CheckError", "InputError", "NoGpuError", "PerfmodelError"),
    "_exercises.marking": ("mark",),
    "_exercises.results": ("Exercises", "Marks"),
    "_exercises.sheet": ("exercises",),
    "_hardware.catalog": ("load_gpu",),
    "_hardware.sheet": ("GpuList", "GpuSheet", "describe_gpu", "gpus"),
    "_hardware.spec": ("Gpu",),
    "_kernels.listing": ("KernelList", "kernels"),
    "_measure.calibrate": ("Calibration", "calibrate"),
    "_measure.comparison": ("Validation",),
    "_measure.recorded": ("validate_recorded",),
    "_measure.sweep": ("Sweep", "sweep"),
    "_measure.validate": ("validate",),
    "_model.predict": ("predict",),
    "_model.results": ("Prediction",),
    "_profiles.ncu": ("ncu",),
    "_profiles.results": ("Profile",),
    "_report.export": ("save", "tables"),
    "_report.views": ("figure", "figures"),
    "_samples": ("Examples", "copy_examples"),
}
__all__ = [
    "Analysis",
    "BankConflicts",
    "BankSweep",
    "Calibration",
    "CheckError",
    "Choices",
    "Coalescing",
    "Examples",
    "Exercises",
    "Gpu",
    "GpuList",
    "GpuSheet",
    "InputError",
    "KernelList",
    "Ladder",
    "LayoutReport",
    "Marks",
    "NoGpuError",
    "Occupancy",
    "PerfmodelError",
    "Prediction",
    "Profile",
    "Report",
    "Roofline",
    "Sweep",
    "Tuning",
    "Validation",
    "analyze",
    "banks",
    "calibrate",
    "choices",
    "closed_forms",
    "coalesce",
    "copy_examples",
    "describe_gpu",
    "exercises",
    "figure",
    "figures",
    "gpus",
    "kernels",
    "ladder",
    "layout",
    "load_gpu",
    "mark",
    "ncu",
    "occupancy",
    "predict",
    "report",
    "roofline",
    "save",
    "sweep",
    "sweep_banks",
    "tables",
    "tune",
    "validate",
    "validate_recorded",
]


def __getattr__(name: str) -> Any:
    if name == "closed_forms":
        return import_module("perfmodel.closed_forms")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"perfmodel.{module}"), name)
    raise AttributeError(f"module 'perfmodel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
