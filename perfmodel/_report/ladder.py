"""A ladder and a sweep as text."""

from perfmodel._measure.sweep import Sweep, SweepPoint
from perfmodel._model.ladder import Ladder
from perfmodel._model.results import Prediction, tightest
from perfmodel._model.stalls import MEANINGS
from perfmodel._report.prediction import SEVERAL_LAUNCHES, rate_unit, size_text, warning_lines
from perfmodel._report.text import bullets, duration, figures, paragraphs, table, wrap

_PARTS = {
    "peak_math": "the math, at the card's dense peak",
    "lower_clock": "a lower clock than cuBLAS is expected to hold",
    "slower_math": "math that misses the peak (padding, or wmma's own limit)",
    "feeding": "loads and issue that take longer than the math",
    "waiting": "waits and imperfect overlap",
    "last_wave": "SMs left idle by the last wave",
    "launch": "the launch",
}
_FRAGMENT_OUTPUTS = 16 * 16


def render_ladder(result: Ladder) -> str:
    """The rungs, what each changes, and the gap to cuBLAS."""
    top, library = result.rungs[-1], result.cublas
    kernels = [*result.rungs, *filter(None, [result.dp4a]), library]
    header = ("Rung", "Time", rate_unit(result.dtype), "Limit", "MHz", "Occ.", "Top stall")
    changes = (
        f"{c.kernel}, {c.speedup:.2f}x. {c.idea} Changes: {'; '.join(c.changes) or 'few'}."
        for c in result.changes
    )
    parts = (
        f"{duration(seconds)}: {_PARTS[name]}"
        for name, seconds in result.top_rung_seconds.items()
        if seconds > top.seconds / 200
    )
    tops = dict.fromkeys(next(iter(p.stalls)) for p in kernels if p.stalls)
    return paragraphs(
        wrap(f"The {result.dtype} ladder, {size_text(top.sizes)}, on the {result.gpu}"),
        *map(wrap, warning_lines(top)),
        table(header, map(_rung, kernels), "lrrlrrl"),
        wrap(_notes(result)),
        bullets("From rung to rung:", changes),
        bullets(
            f"{top.kernel} reaches {library.seconds / top.seconds:.0%} of cuBLAS "
            f"({duration(library.seconds)}). Its {duration(top.seconds)} go to:",
            parts,
        ),
        bullets("Stalls:", (MEANINGS[reason] for reason in tops)),
        wrap(top.assumptions[-1]),
    )


def _rung(p: Prediction) -> tuple[str, ...]:
    described = (f"{p.occupancy:.0%}", next(iter(p.stalls))) if p.launch else ("", "")
    speed = (duration(p.seconds), figures(p.tflops))
    return p.kernel, *speed, p.limiter, f"{p.clock_hz / 1e6:.0f}", *described


def _notes(result: Ladder) -> str:
    text = "cuBLAS is predicted as replayed from a graph, which saves it a few microseconds."
    if seconds := result.rungs[-1].transpose_seconds:
        text += f" From `coalesced` on, transposing B takes {duration(seconds)} more, once."
    return text


def sweep_title(result: Sweep) -> str:
    """The kernel, what stays fixed, and the card."""
    first = next(point.prediction for point in result.points if point.prediction)
    dtype = "" if result.over == "dtype" else f" in {first.dtype}"
    size = "" if result.over in ("size", *first.sizes) else f", {size_text(first.sizes)},"
    return f"{result.kernel}{dtype}{size} on the {result.gpu}, by {result.over}"


def render_sweep(result: Sweep) -> str:
    """A row for each value. Sizes show the launch and the last wave; settings show residency."""
    first = next(point.prediction for point in result.points if point.prediction)
    by_size = result.over in ("size", "m", "n", "k")
    header = [result.over, "Time", rate_unit(first.dtype), "Limit"]
    fragments = any(p.prediction and "warp_n" in p.prediction.settings for p in result.points)
    if first.launch:
        held = [*["Frags"] * fragments, "Regs", "Occ.", "Ways"]
        header += ["Waves", "Idle", "Launch"] if by_size else held
    header += ["Measured", "Error"] if result.measured_by else []
    rows = [
        [*_point(point, by_size, fragments), *[""] * len(header)][: len(header)]
        for point in result.points
    ]
    refused = (f"{point.value}: {point.refusal}" for point in result.points if point.refusal)
    warned = (
        f"{point.value}: {words}"
        for point in result.points
        if point.prediction
        for words in point.prediction.warnings
    )
    legend = (
        "Idle is the SM time that the last wave leaves unused, and Launch the share of the time "
        "that the fixed cost of a launch takes."
        if by_size
        else "Ways is the bank conflict of the worst access to shared memory; st marks a store."
    )
    notes = [legend] if first.launch else []
    notes += [SEVERAL_LAUNCHES] if first.parts and not by_size else []
    notes += [f"The measurements are from {result.measured_by}."] if result.measured_by else []
    return paragraphs(
        wrap(sweep_title(result)),
        table(header, rows, "lrrl" + "r" * (len(header) - 4)),
        bullets("Warnings:", warned),
        wrap(" ".join([*notes, first.assumptions[-1]])),
        bullets("Cannot run:", refused),
    )


def _point(point: SweepPoint, by_size: bool, fragments: bool) -> list[str]:
    if (p := point.prediction) is None:
        return [str(point.value), "-"]
    cells = [str(point.value), duration(p.seconds), figures(p.tflops), p.limiter]
    if p.launch and by_size:
        launching = p.launch.fixed_seconds / p.seconds
        cells += [figures(p.launch.waves), f"{p.launch.idle_share:.0%}", f"{launching:.0%}"]
    elif held := tightest(p):
        outputs = p.settings.get("warp_m", 0) * p.settings.get("warp_n", 0)
        cells += [str(outputs // _FRAGMENT_OUTPUTS or "")] * fragments
        cells += [str(held[0]), f"{held[1]:.0%}", _worst_ways(p)]
    if measured_s := point.measured_seconds:
        cells += [duration(measured_s), f"{p.seconds / measured_s - 1:+.0%}"]
    return cells


def _worst_ways(p: Prediction) -> str:
    """Of equals it is a load, since those usually run more often."""
    shared = [a for a in p.accesses if a.space == "shared" and a.ideal_wavefronts]
    if not shared:
        return ""
    ways, loads = max(
        (round(a.wavefronts / a.ideal_wavefronts, 1), a.op != "store") for a in shared
    )
    return f"{ways:.2g}" if loads else f"{ways:.2g} st"
