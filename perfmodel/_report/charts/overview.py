"""The figures of a report."""

from perfmodel._design.report import Report
from perfmodel._report.charts.calculators import lane_figure, occupancy_charts
from perfmodel._report.charts.gpus import comparison_chart
from perfmodel._report.charts.predictions import ladder_charts
from perfmodel._report.charts.style import Figures
from perfmodel._report.charts.sweep import sweep_charts
from perfmodel._report.charts.validation import validation_charts
from perfmodel._report.overview import lane_grids


def report_charts(result: Report) -> Figures:
    """A ladder's figures have its type after their names, as in `roofline-fp32`."""
    return {
        **{
            f"{name}-{ladder.dtype}": figure
            for ladder in result.ladders
            for name, figure in ladder_charts(ladder).items()
        },
        **sweep_charts(result.sweep),
        **validation_charts(result.validation),
        "gpus": comparison_chart([result.ladders[0], *result.others]),
        **{name: lane_figure(caption, grid) for name, caption, grid in lane_grids(result)},
        **occupancy_charts(result.occupancy),
    }
