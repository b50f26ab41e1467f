"""The answers of `coalesce` and `banks` as text."""

from collections.abc import Sequence

from perfmodel._calculators.banks import BankConflicts, BankSweep
from perfmodel._calculators.coalesce import AllFields, Coalescing
from perfmodel._report.text import bullets, paragraphs, percent, steps, table, wrap
from perfmodel._warp.costs import SECTOR_BYTES, WARP_LANES, WORD_BYTES

_SHOWN_SETS = 8
_MAP_LANES = 16


def render_coalescing(result: Coalescing, latex: bool = False) -> str:
    """The hardware's answer, then the textbook's, each with its working."""
    waste = result.sectors / result.ideal_sectors
    hardware = (
        f"Hardware: {count_text(result.sectors, 'sector')} ({SECTOR_BYTES * result.sectors} B) for "
        f"{count_text(result.distinct_bytes, 'distinct byte')}, {percent(result.efficiency)} "
        f"efficient: {'ideal' if waste == 1 else f'{waste:.3g} times the ideal'}."
    )
    active = [byte for byte in result.addresses if byte is not None]
    if len(active) > 1 and len(set(active)) == 1:
        hardware += " It is a broadcast." if result.op == "load" else " One lane's value wins."
    if result.l1_wavefronts is not None:
        hardware += f" Even a hit takes at least {count_text(result.l1_wavefronts, 'L1 wavefront')}"
        hardware += f"{_cycles(result.l1_cycles, result.gpu)}."
    textbook = (
        f"Textbook: {count_text(result.textbook.transactions, 'transaction')} of 128 B, "
        f"{percent(result.textbook.efficiency)} efficient."
    )
    return paragraphs(
        _heading("global", result),
        f"{wrap(hardware)}\n{steps(result.steps, latex)}",
        f"{wrap(textbook)}\n{steps(result.textbook.steps, latex)}",
        _all_fields(result.all_fields, latex) if result.all_fields else "",
        bullets("Assumptions", result.assumptions),
    )


def render_banks(result: BankConflicts, latex: bool = False) -> str:
    """The verdict and its working, each lane's bank, then who collides and who shares."""
    verdict = (
        f"{f'{result.ways}-way conflict' if result.conflicts else 'No conflict (1-way)'}: "
        f"{count_text(result.wavefronts, 'wavefront')}{_cycles(result.l1_cycles, result.gpu)} "
        f"against an ideal of {result.ideal_wavefronts}. "
        f"The profiler would count {count_text(result.conflicts, 'conflict')}"
    )
    if block := result.block:
        verdict += (
            f" for warp 0, and {block.wavefronts} - {block.ideal_wavefronts} = {block.conflicts} "
            f"for the block's {block.warps} warps"
        )
    collisions = [
        f"lanes {lanes_text(hit.lanes)} want {hit.words} words of "
        f"{banks_text(hit.bank, result.width_bytes)}"
        for hit in result.collisions
    ]
    sharing = "Broadcasts, at no extra cost"
    if result.op == "store":
        sharing = "Stores to one word, at no extra cost (where bytes overlap, one lane wins)"
    return paragraphs(
        _heading("shared", result),
        f"{wrap(f'{verdict}.')}\n{steps(result.steps, latex)}",
        _bank_map(result),
        bullets("Collisions", _first_few(collisions)),
        bullets(sharing, _first_few([f"lanes {lanes_text(lanes)}" for lanes in result.broadcasts])),
        bullets("Assumptions", result.assumptions),
    )


def render_sweep(result: BankSweep) -> str:
    """A row for each value, then the values that do not conflict."""
    header = [result.name, "wavefronts", "ideal", "ways", "conflicts"]
    rows = [
        [str(n) for n in (row.value, row.wavefronts, row.ideal_wavefronts, row.ways, row.conflicts)]
        + ([f"{row.l1_cycles:g}"] if result.gpu else [])
        for row in result.rows
    ]
    header += ["cycles"] if result.gpu else []
    free = ", ".join(map(str, result.conflict_free))
    return paragraphs(
        wrap(f"A shared {result.op} of {result.width_bytes} B a lane, for each {result.name}."),
        table(header, rows, "r" * len(header)),
        wrap(f"No conflict at {result.name} = {free}." if free else "Every value conflicts."),
        bullets("Assumptions", result.assumptions),
    )


def _heading(space: str, result: Coalescing | BankConflicts) -> str:
    shown = ["_" if byte is None else str(byte) for byte in result.addresses]
    return wrap(
        f"A {space} {result.op} of {result.width_bytes} B by "
        f"{count_text(WARP_LANES - shown.count('_'), 'lane')}, "
        f"at bytes {', '.join(shown[:4])}, ..., {shown[-1]}."
    )


def _all_fields(result: AllFields, latex: bool) -> str:
    verdict = (
        f"All {count_text(result.fields, 'field')}: "
        f"{count_text(result.transactions, 'transaction')} "
        f"({count_text(result.sectors, 'sector')}) as an array of structs, against "
        f"{result.separate_transactions} ({result.separate_sectors}) as separate arrays. "
        "These are requests: the caches serve the sectors that fields have in common."
    )
    return f"{wrap(verdict)}\n{steps(result.steps, latex)}"


def _bank_map(result: BankConflicts) -> str:
    lines = ["Each lane's bank" if result.width_bytes <= WORD_BYTES else "Each lane's first bank"]
    for first in range(0, WARP_LANES, _MAP_LANES):
        lanes = range(first, first + _MAP_LANES)
        banks = ["_" if bank is None else bank for bank in result.banks[first : lanes.stop]]
        lines.append("  lane" + "".join(f"{lane:>4}" for lane in lanes))
        lines.append("  bank" + "".join(f"{bank:>4}" for bank in banks))
    return "\n".join(lines)


def banks_text(first: int, width_bytes: int) -> str:
    last = first + width_bytes // WORD_BYTES - 1
    return f"each of banks {first}-{last}" if last > first else f"bank {first}"


def lanes_text(lanes: Sequence[int]) -> str:
    if len(lanes) > 2 and lanes[-1] - lanes[0] == len(lanes) - 1:
        return f"{lanes[0]}-{lanes[-1]}"
    return ", ".join(map(str, lanes))


def _first_few(items: list[str]) -> list[str]:
    if len(items) <= _SHOWN_SETS + 1:
        return items
    return [*items[:_SHOWN_SETS], f"and {len(items) - _SHOWN_SETS} more, which --json lists"]


def _cycles(cycles: float | None, gpu: str | None) -> str:
    return "" if cycles is None else f" ({count_text(cycles, 'cycle')} on the {gpu})"


def count_text(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'' if number == 1 else 's'}"
