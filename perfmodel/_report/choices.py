"""A kernel's design choices as text and as a chart."""

from typing import Any

from perfmodel._design.choices import Choices, Design, Refused
from perfmodel._report.prediction import title, warning_lines
from perfmodel._report.text import bullets, duration, figures, paragraphs, table, wrap

_LEVELS = ("l1", "l2", "dram")
_LEGEND = (
    "Shared is a block's KiB. Global is the MB that a launch touches, and L1, L2 and DRAM the MB "
    "that cross each; L1 includes shared memory, at 128 B a wavefront. *DRAM is for a first "
    "launch, with L2 cold. Times are for repeated launches, where data that fits stays in L2. "
    "Syncs is the barriers that a block passes. Gain is in work per second."
)
_UNITS = (
    *("KiB shared", "MB touched", "MB at L1", "MB at L2", "MB at DRAM, with L2 cold"),
    *("barriers", "registers", "occupancy"),
)
_GIVEN, _FASTER, _SLOWER = "#555555", "#009E73", "#D55E00"


def render_choices(result: Choices) -> str:
    """What each design takes, and then what it gains."""
    designs = (result.given, *result.alternatives)
    given = result.given.prediction
    settings = ", ".join(f"{name}={value}" for name, value in given.settings.items())
    needs = ("Choice", "Shared", "Global", "L1", "L2", "DRAM*", "Syncs", "Regs", "Occ.")
    times = ["Choice", "Time", "Gain", "Limit"]
    times += ["Measured", "Gain", "Error"] if result.measured_by else []
    notes = [_LEGEND]
    notes += [f"The measurements are from {result.measured_by}."] if result.measured_by else []
    return paragraphs(
        wrap(f"Each choice of {title(given)} ({settings})", hanging="  "),
        *map(wrap, warning_lines(given)),
        table(needs, ([_label(result, design), *_needs(design)] for design in designs)),
        table(
            times,
            (
                [_label(result, d), *_times(d, result.given), "", "", ""][: len(times)]
                for d in designs
            ),
            "lrrlrrr"[: len(times)],
        ),
        wrap(" ".join([*notes, given.assumptions[-1]])),
        bullets("Settings:", (f"{name}: {words}" for name, words in result.meanings.items())),
        bullets("Cannot run:", (f"{_label(result, r)}: {r.reason}" for r in result.refused)),
    )


def _label(result: Choices, design: Design | Refused) -> str:
    kernel = design.kernel if isinstance(design, Refused) else design.prediction.kernel
    words = [kernel] * (kernel != result.given.prediction.kernel)
    words += [f"{name}={value}" for name, value in design.settings.items()]
    return " ".join(words) or "as given"


def _needs(design: Design) -> list[str]:
    sizes_bytes = (design.global_bytes, *(design.traffic_bytes.get(name, 0) for name in _LEVELS))
    return [
        figures(design.shared_bytes / 1024),
        *(figures(size_bytes / 1e6) for size_bytes in sizes_bytes),
        figures(design.barriers),
        str(design.registers),
        f"{design.occupancy:.0%}",
    ]


def _times(design: Design, given: Design) -> list[str]:
    p = design.prediction
    cells = [duration(p.seconds), f"{design.speedup:.2f}x", p.limiter]
    if measured_s := design.measured_seconds:
        error, gain = p.seconds / measured_s, ""
        if given.measured_seconds:
            given_error = given.prediction.seconds / given.measured_seconds
            gain = f"{design.speedup * error / given_error:.2f}x"
        cells += [duration(measured_s), gain, f"{error - 1:+.0%}"]
    return cells


def draw_choices(drawn: Any, result: Choices) -> None:
    """A bar for each design's time, with what it takes on hover."""
    designs = (result.given, *result.alternatives)
    labels = [_label(result, design) for design in designs]
    drawn.add_bar(
        name="predicted",
        orientation="h",
        y=labels,
        x=[design.prediction.seconds for design in designs],
        marker_color=[_GIVEN, *(_FASTER if d.speedup > 1 else _SLOWER for d in designs[1:])],
        text=[f"{design.speedup:.2f}x" for design in designs],
        hovertext=[
            "<br>".join([d.change, *map(" ".join, zip(_needs(d), _UNITS, strict=True))])
            for d in designs
        ],
        showlegend=False,
    )
    if result.measured_by:
        seconds = [design.measured_seconds for design in designs]
        drawn.add_scatter(
            name="measured", y=labels, x=seconds, mode="markers", marker_color="black"
        )
    given = result.given.prediction
    drawn.update_layout(
        title=f"Each choice of {given.kernel} on the {given.gpu}",
        xaxis={"title": "Time", "tickformat": "~s", "ticksuffix": "s"},
        yaxis={"autorange": "reversed"},
    )
