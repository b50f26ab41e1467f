"""Lanes on banks: which lanes each wavefront of one instruction serves, and that as text."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from perfmodel._design.layout.results import AccessCost
from perfmodel._warp.costs import BANKS, WARP_LANES, WORD_BYTES

_SHOWN_WAVEFRONTS = 8
_LABEL_COLUMNS = 12
_GRID_COLUMNS = 64
_LEAST_CELL_COLUMNS = 4

Wavefront = tuple[tuple[int, ...], ...]
"""For each slot of banks, the lanes that it serves. Several share one word."""


@dataclass(frozen=True)
class Group:
    """Lanes that are served together."""

    lanes: range
    wavefronts: tuple[Wavefront, ...]

    @property
    def label(self) -> str:
        return f"lanes {self.lanes[0]}-{self.lanes[-1]}"


def slot_banks(access: AccessCost) -> int:
    """The banks that one lane covers."""
    return max(access.width_bytes // WORD_BYTES, 1)


def slot_labels(access: AccessCost) -> list[str]:
    """The banks of each slot."""
    span = slot_banks(access)
    return [f"{b}-{b + span - 1}" if span > 1 else str(b) for b in range(0, BANKS, span)]


def cell_text(lanes: tuple[int, ...]) -> str:
    """The first lane, with a + if others share its word."""
    return f"{lanes[0]}{'+' * (len(lanes) > 1)}" if lanes else ""


def groups(access: AccessCost) -> list[Group]:
    """The groups of the access's worst instruction that have an active lane."""
    worst, span = access.worst, slot_banks(access)
    found = []
    for first in range(0, WARP_LANES, worst.group_lanes):
        lanes = range(first, first + worst.group_lanes)
        queues: list[dict[int, tuple[int, ...]]] = [defaultdict(tuple) for _ in slot_labels(access)]
        for lane in lanes:
            if (byte := worst.addresses[lane]) is not None:
                slot = byte // (span * WORD_BYTES)
                queues[slot % len(queues)][slot] += (lane,)
        if any(queues):
            wavefronts = zip_longest(*(queue.values() for queue in queues), fillvalue=())
            found.append(Group(lanes, tuple(wavefronts)))
    return found


def worst_group(access: AccessCost, among_equals: range | None = None) -> Group:
    """The group with the most wavefronts."""
    return max(groups(access), key=lambda g: (len(g.wavefronts), g.lanes == among_equals))


def draw(access: AccessCost, group: Group) -> str:
    """A line for each wavefront, with each lane under its banks."""
    labels = slot_labels(access)
    cell_columns = max(_GRID_COLUMNS // len(labels), _LEAST_CELL_COLUMNS)
    if slot_banks(access) == 2:
        # "30-31" is wider than its cell.
        labels = [label.partition("-")[0] for label in labels]
    per_line = _GRID_COLUMNS // cell_columns

    def line(label: str, cells: list[str]) -> str:
        return f"    {label:<{_LABEL_COLUMNS}}" + "".join(c.rjust(cell_columns) for c in cells)

    lines = []
    for first in range(0, len(labels), per_line):
        part = slice(first, first + per_line)
        busy = [wavefront[part] for wavefront in group.wavefronts if any(wavefront[part])]
        if busy:
            lines.append(line("bank", labels[part]))
        for number, cells in enumerate(busy[:_SHOWN_WAVEFRONTS], 1):
            lines.append(line(f"wavefront {number}", [cell_text(lanes) or "." for lanes in cells]))
        if len(busy) > _SHOWN_WAVEFRONTS:
            lines.append(f"    and {len(busy) - _SHOWN_WAVEFRONTS} more wavefronts")
    return "\n".join(lines)
