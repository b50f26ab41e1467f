"""The answer of `tune` as a chart: every configuration's speed by its rank."""

import html
from collections.abc import Sequence
from typing import Any

from perfmodel._design.tuning_results import Ranked, Tuning
from perfmodel._model.results import RESOURCE_NAMES
from perfmodel._report.prediction import rate_unit, title
from perfmodel._report.text import duration
from perfmodel._report.tuning import words

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {
    "issue": "#E69F00",
    "math": "#CC79A7",
    "l1": "#D55E00",
    "l2": "#009E73",
    "dram": "#0072B2",
    "latency": "#56B4E9",
    "launch": "#999999",
}


def draw_tuning(drawn: Any, result: Tuning) -> None:
    """Predictions in the colour of their limit, with the default and any measurements."""
    best = result.candidates[0]

    def height(seconds: float) -> float:
        return best.flops / seconds / 1e12 if best.flops else 1e3 * seconds

    def points(name: str, found: Sequence[tuple[Ranked, float]], **marker: object) -> None:
        if found:
            drawn.add_scatter(
                x=[place.rank for place, _ in found],
                y=[height(seconds) for _, seconds in found],
                hovertext=[f"{words(place.settings)}: {duration(s)}" for place, s in found],
                name=name,
                mode="markers",
                marker=marker,
                showlegend=True,
            )

    for limiter, colour in _COLOURS.items():
        limited = [(place, place.seconds) for place in result.ranking if place.limiter == limiter]
        points(f"Limited by {RESOURCE_NAMES[limiter]}", limited, color=colour, size=7)
    timed = [(place, s) for place in result.ranking if (s := place.measured_seconds)]
    points(f"Measured ({result.measured_by})", timed, color="black", symbol="x-thin-open", size=8)
    if default := result.default:
        drawn.add_scatter(
            x=[1, result.ranking[-1].rank],
            y=[height(default.prediction.seconds)] * 2,
            hovertext=words(default.prediction.settings),
            name="The default",
            mode="lines",
            line={"color": "#555555", "dash": "dot"},
        )
    # Plotly reads tags in text, and a card's name may come from a user's file.
    drawn.update_layout(title=html.escape(title(best), quote=False))
    drawn.update_xaxes(title="Predicted rank", type="log", dtick=1)
    drawn.update_yaxes(
        title=rate_unit(best.dtype) if best.flops else "Time (ms)", rangemode="tozero"
    )
