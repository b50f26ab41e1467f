"""Which document and which figures show each kind of result."""

from importlib import import_module
from typing import Any

from perfmodel._errors import InputError, choose
from perfmodel._report.document import Document
from perfmodel._result import Result

# By name, so that showing one result imports the code of no other.
_VIEWS = {
    "Analysis": ("analysis:document", "charts.predictions:prediction_charts"),
    "BankConflicts": ("lanes:banks_document", "charts.calculators:bank_charts"),
    "BankSweep": ("lanes:sweep_document", "charts.calculators:bank_sweep_charts"),
    "Calibration": ("validation:calibration_document", None),
    "Choices": ("choices:document", "charts.tuning:choice_charts"),
    "Coalescing": ("lanes:coalescing_document", "charts.calculators:sector_charts"),
    "Exercises": ("exercises:document", None),
    "GpuList": ("gpus:list_document", "charts.gpus:list_charts"),
    "GpuSheet": ("gpus:sheet_document", "charts.gpus:sheet_charts"),
    "KernelList": ("prediction:kernels_document", None),
    "Ladder": ("ladder:document", "charts.predictions:ladder_charts"),
    "LayoutReport": ("layout:document", "charts.calculators:layout_charts"),
    "Marks": ("exercises:marks_document", None),
    "Occupancy": ("occupancy:document", "charts.calculators:occupancy_charts"),
    "Prediction": ("prediction:document", "charts.predictions:prediction_charts"),
    "Profile": ("profile:document", "profile_charts:charts"),
    "Report": ("overview:document", "charts.overview:report_charts"),
    "Roofline": ("textbook:document", "charts.calculators:textbook_charts"),
    "Sweep": ("sweep:document", "charts.sweep:sweep_charts"),
    "Tuning": ("tuning:document", "charts.tuning:tuning_charts"),
    "Validation": ("validation:document", "charts.validation:validation_charts"),
}
# Their pages draw the same grids as SVG, with no need of plotly.
_PICTURED = ("BankConflicts", "Coalescing", "LayoutReport")


def has_view(result: object) -> bool:
    """Whether it is a command's whole result, and not a part of one."""
    return isinstance(result, Result) and type(result).__name__ in _VIEWS


def _view(result: object) -> tuple[str, str | None]:
    if not has_view(result):
        raise InputError(
            f"cannot show a {type(result).__name__}. Give what a perfmodel function returned, "
            "such as predict, ladder or report."
        )
    return _VIEWS[type(result).__name__]


def _call(place: str, result: Result) -> Any:
    module, _, function = place.partition(":")
    return getattr(import_module(f"perfmodel._report.{module}"), function)(result)


def document_of(result: Result) -> Document:
    """The result's text, tables and formulas."""
    document: Document = _call(_view(result)[0], result)
    return document


def figures(result: Result) -> dict[str, Any]:
    """Every plotly Figure of a result's page, by name. The main one is first."""
    place = _view(result)[1]
    return dict(_call(place, result)) if place else {}


def page_figures(result: Result) -> dict[str, Any]:
    """Those that its page needs."""
    return {} if type(result).__name__ in _PICTURED else figures(result)


def figure(result: Result, name: str | None = None) -> Any:
    """The main plotly Figure of a result, or the one of that name in `figures`."""
    return pick("chart", figures(result), name)


def pick(kind: str, found: dict[str, Any], name: str | None) -> Any:
    """The first of a result's charts or tables, or the one that `name` spells."""
    if not found:
        raise InputError(f"this result has no {kind}. Save it as .html or .md.")
    return found[next(iter(found)) if name is None else choose(kind, name, found)]
