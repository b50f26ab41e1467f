"""Plotly figures: the roofline with a roof for each memory level, and sweeps."""

import html
import math
from collections.abc import Sequence
from typing import Any

from perfmodel._analysis.results import Analysis
from perfmodel._calculators.textbook import Roofline
from perfmodel._design.choices import Choices
from perfmodel._design.tuning_results import Tuning
from perfmodel._errors import InputError
from perfmodel._files import PathLike, write_text
from perfmodel._measure.sweep import Sweep
from perfmodel._model.ladder import Ladder
from perfmodel._model.results import Prediction
from perfmodel._report.analysis import render_analysis
from perfmodel._report.choices import draw_choices
from perfmodel._report.ladder import sweep_title
from perfmodel._report.prediction import LEVEL_NAMES, has_intensity, rate_unit, size_text, title
from perfmodel._report.text import duration, figures
from perfmodel._report.tuning import render_tuning
from perfmodel._report.tuning_chart import draw_tuning

Drawable = Prediction | Ladder | Roofline | Sweep | Tuning | Choices

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"l1": "#D55E00", "l2": "#009E73", "dram": "#0072B2", "textbook": "#555555"}
_SYMBOLS = {"l1": "circle", "l2": "square", "dram": "diamond"}
_MARGIN = 6
_CONFIG = {"displaylogo": False, "showSendToCloud": False}


def figure(result: Drawable) -> Any:
    """A plotly Figure of a prediction, a ladder, a textbook roofline, a sweep or a tuning."""
    from plotly.graph_objects import Figure

    drawn = Figure(layout={"template": "simple_white", "legend": {"orientation": "h", "y": -0.18}})
    match result:
        case Prediction(flops=0) | Prediction(levels=()):
            _limits(drawn, result)
        case Prediction():
            _roofline(drawn, [result], title(result))
        case Ladder(rungs=rungs):
            heading = f"The {result.dtype} ladder, {size_text(rungs[0].sizes)}, on the {result.gpu}"
            _roofline(drawn, rungs, heading)
        case Roofline():
            _textbook(drawn, result)
        case Sweep():
            _sweep(drawn, result)
        case Choices():
            draw_choices(drawn, result)
        case Tuning():
            draw_tuning(drawn, result)
        case _:
            raise InputError(
                f"cannot draw a {type(result).__name__}. Give the result of predict, analyze, "
                "ladder, roofline, sweep, choices or tune."
            )
    return drawn


def write_html(path: PathLike, result: Drawable) -> None:
    """Write a page that opens offline."""
    page = figure(result).to_html(include_plotlyjs=True, config=_CONFIG, default_height="96vh")
    if isinstance(result, Analysis | Tuning):
        text = render_tuning(result) if isinstance(result, Tuning) else render_analysis(result)
        before, end, after = page.rpartition("</body>")
        page = f"{before}<pre>{html.escape(text)}</pre>{end}{after}"
    write_text(path, page)


def _plain(text: str) -> str:
    # Plotly reads tags in text, and the names of cards and kernels come from users' files.
    return html.escape(text, quote=False)


def _label(drawn: Any, heading: str, x_title: str, y_title: str, log: bool = False) -> None:
    drawn.update_layout(title=_plain(heading))
    scale = {"type": "log", "dtick": 1, "showgrid": True} if log else {}
    drawn.update_xaxes(title=x_title, **scale)
    drawn.update_yaxes(title=y_title, **scale)


def _roof(
    drawn: Any, name: str, level: str, peak: float, bytes_per_s: float, span: Sequence[float]
) -> None:
    slope = bytes_per_s / 1e12
    x = [span[0], peak / slope, span[1]]
    drawn.add_scatter(
        x=x,
        y=[min(peak, slope * intensity) for intensity in x],
        name=f"{name}, {figures(bytes_per_s / 1e9)} GB/s",
        mode="lines",
        legendgroup=level,
        line={"color": _COLOURS[level], "dash": "dot" if level == "textbook" else "solid"},
    )


def _span(intensities: Sequence[float]) -> tuple[float, float]:
    positive = [value for value in intensities if value > 0]
    return min(positive) / _MARGIN, max(positive) * _MARGIN


def _roofline(drawn: Any, kernels: Sequence[Prediction], heading: str) -> None:
    # The roofs are at the highest clock among the kernels, so that none lies above them.
    top = max(kernels, key=lambda p: p.clock_hz)
    unit, book = rate_unit(top.dtype), top.textbook
    ridges = [1e12 * top.peak_tflops / level.bandwidth_bytes_per_s for level in top.levels]
    points = [level.intensity for p in kernels for level in p.levels]
    loading = [p for p in kernels if has_intensity(p)]
    span = _span([*ridges, *points, book.ridge, *(p.textbook.intensity for p in loading)])
    for i, level in enumerate(top.levels):
        name = LEVEL_NAMES[level.level]
        _roof(
            drawn, f"{name} roof", level.level, top.peak_tflops, level.bandwidth_bytes_per_s, span
        )
        drawn.add_scatter(
            x=[p.levels[i].intensity for p in kernels],
            y=[p.tflops for p in kernels],
            name=f"Predicted, by {name} bytes",
            mode="markers",
            legendgroup=level.level,
            marker={"color": _COLOURS[level.level], "symbol": _SYMBOLS[level.level], "size": 10},
            hovertext=[f"{_plain(p.kernel)}: {duration(p.seconds)}" for p in kernels],
        )
    _roof(drawn, "Textbook roof", "textbook", book.peak_tflops, book.bandwidth_bytes_per_s, span)
    drawn.add_scatter(
        x=[p.textbook.intensity for p in loading],
        y=[p.textbook.tflops for p in loading],
        name="Textbook answer",
        mode="markers",
        legendgroup="textbook",
        marker={"color": _COLOURS["textbook"], "symbol": "x", "size": 9},
        hovertext=[_plain(p.kernel) for p in loading],
    )
    _name_points(drawn, kernels, span[1])
    heading += f": peak {figures(top.peak_tflops)} {unit} at {top.clock_hz / 1e6:.0f} MHz"
    _label(drawn, heading, f"Intensity ({unit[1:-2]}/B)", unit, log=True)


def _name_points(drawn: Any, kernels: Sequence[Prediction], right: float) -> None:
    """A line through each kernel's points, named at the right edge, with close names parted."""
    ordered = sorted(kernels, key=lambda p: p.tflops)
    for below, p in zip([None, *ordered], ordered, strict=False):
        left = min(level.intensity for level in p.levels)
        line = {"color": "#BBBBBB", "width": 1}
        drawn.add_scatter(
            x=[left, right], y=[p.tflops] * 2, mode="lines", line=line, showlegend=False
        )
        crowded = below is not None and p.tflops < 1.5 * below.tflops
        drawn.add_annotation(
            x=1,
            xref="paper",
            y=math.log10(p.tflops),
            text=f"{_plain(p.kernel)} {figures(p.tflops)}",
            showarrow=False,
            xanchor="right",
            yanchor="bottom" if crowded else "top",
        )


def _limits(drawn: Any, p: Prediction) -> None:
    """A kernel with no arithmetic has no place on a roofline."""
    milliseconds = [1e3 * seconds for seconds in (*p.limits.values(), p.seconds)]
    drawn.add_bar(x=[*p.limits, "predicted"], y=milliseconds, marker_color=_COLOURS["dram"])
    _label(drawn, title(p), "Each limit alone, and together", "Time (ms)")


def _textbook(drawn: Any, result: Roofline) -> None:
    book = result.textbook
    span = _span([book.ridge, book.intensity])
    _roof(drawn, "Roof", "dram", book.peak_tflops, book.effective_bandwidth_bytes_per_s, span)
    drawn.add_scatter(x=[book.intensity], y=[book.tflops], name="Kernel", mode="markers")
    _label(drawn, f"Ridge at {figures(book.ridge)} FLOP/B", "Intensity (FLOP/B)", "TFLOP/s", True)


def _sweep(drawn: Any, result: Sweep) -> None:
    points = [(point, p) for point in result.points if (p := point.prediction)]
    first, x = points[0][1], [point.value for point, _ in points]

    def height(p: Prediction, seconds: float) -> float:
        return p.flops / seconds / 1e12 if first.flops else 1e3 * seconds

    def line(
        name: str, colour: str, y: Sequence[float | None], mode: str, dash: str = "solid"
    ) -> None:
        drawn.add_scatter(
            x=x, y=y, name=name, mode=mode, line={"color": _COLOURS[colour], "dash": dash}
        )

    line("Predicted", "dram", [height(p, p.seconds) for _, p in points], "lines+markers")
    by_size = result.over in ("size", "m", "n", "k")
    if by_size and first.launch:
        parts = [(p, p.launch.fixed_seconds) for _, p in points if p.launch]
        even = [(p, s + (p.seconds - s) * (1 - p.launch.idle_share)) for p, s in parts if p.launch]
        free = [(p, p.seconds - s) for p, s in parts]
        line(
            "With every SM busy to the end", "l2", [height(*pair) for pair in even], "lines", "dash"
        )
        line("With no launch cost", "textbook", [height(*pair) for pair in free], "lines", "dot")
    if result.measured_by:
        measured = [s and height(p, s) for point, p in points for s in [point.measured_seconds]]
        line(f"Measured ({result.measured_by})", "l1", measured, "markers")
    y_title = rate_unit(first.dtype) if first.flops else "Time (ms)"
    _label(drawn, sweep_title(result), result.over, y_title)
    drawn.update_xaxes(type="log" if by_size else "category")
    if by_size and len(x) <= 20:
        drawn.update_xaxes(tickvals=x, tickformat="d")
