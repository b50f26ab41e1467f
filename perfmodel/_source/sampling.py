"""Chooses the blocks to execute, so that the cost does not grow with the grid.

The grid is cut into boxes, and one block stands for each. The edges get boxes of their own. Where
neighbouring boxes turn out to do different work, they are cut again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from perfmodel._source.bits import I64, scramble
from perfmodel._source.passes import with_remainder
from perfmodel._source.program import Array
from perfmodel._source.trace import Trace

_Span = tuple[int, int]
_Box = tuple[_Span, ...]
_FIRST_WARPS, _LEAST_BOXES, _MOST_BOXES = 256, 16, 64
_MOST_WARPS, _MOST_BLOCKS = 2048, 256
_ROUNDS = 6
_WORK = 150_000
_GOOD_ENOUGH = 0.003


class Run(NamedTuple):
    """Executed blocks, a few totals of each one's work, and what executing them took."""

    trace: Trace
    totals: Array
    work: float


@dataclass(frozen=True, eq=False)
class Sample:
    """Executed blocks, and how many of the grid's each stands for."""

    runs: tuple[Run, ...]
    weights: tuple[Array, ...]
    error: float
    """An estimate of the totals' relative error, from how neighbours differ."""

    @property
    def blocks(self) -> int:
        """How many were executed."""
        return sum(map(len, self.weights))


def sample(grid: tuple[int, ...], warps: int, execute: Callable[[Array], Run]) -> Sample:
    """Execute enough blocks of a three-axis grid. `execute` takes rows of x, y and z."""
    wanted = min(max(_FIRST_WARPS // warps, _LEAST_BOXES), _MOST_BOXES)
    new = _first_boxes(grid, wanted)
    runs: list[Run] = []
    points = np.zeros((0, 3), I64)
    owner: dict[_Box, int] = {}
    while True:
        chosen = np.array([_point(box, len(points) + at) for at, box in enumerate(new)])
        owner |= {box: len(points) + at for at, box in enumerate(new)}
        points = np.concatenate([points, chosen])
        runs.append(execute(chosen))
        boxes, totals = list(owner), np.concatenate([run.totals for run in runs])
        errors, cuts = _errors(boxes, totals[list(owner.values())])
        error = math.sqrt((errors**2).sum())
        # A run's cost is part fixed and part by the block, so this errs on the cheap side.
        affordable = (_WORK - sum(run.work for run in runs)) / runs[-1].work * len(chosen)
        room = int(min(affordable, _MOST_WARPS / warps, _MOST_BLOCKS))
        # Where loaded data ends loops, blocks differ by chance and more of them would add nothing.
        by_chance = any(
            use == "loop" and doubt.kind == "data"
            for (use, _), doubts in runs[-1].trace.doubts.items()
            for doubt in doubts
        )
        if by_chance or error < _GOOD_ENOUGH or len(runs) == _ROUNDS or room < 4:
            break
        new = []
        worst = [at for at in np.argsort(-errors) if errors[at] > errors.max() / 8][: room // 3]
        for at in worst:
            old = owner.pop(boxes[at])
            for box in _refined(boxes[at], cuts[at], min(room // len(worst), 16)):
                if all(low <= x < high for x, (low, high) in zip(points[old], box, strict=True)):
                    owner[box] = old
                else:
                    new.append(box)
    weights = np.zeros(len(points))
    weights[list(owner.values())] = [_size(box) for box in owner]
    ends = np.cumsum([len(run.totals) for run in runs])[:-1]
    return Sample(tuple(runs), tuple(np.split(weights, ends)), error)


def every_block(grid: tuple[int, ...], execute: Callable[[Array], Run]) -> Sample:
    """The whole grid, for checking `sample` on small launches."""
    blocks = np.array(list(product(*map(range, grid))))
    return Sample((execute(blocks),), (np.ones(len(blocks)),), 0)


def _size(box: _Box) -> int:
    return math.prod(high - low for low, high in box)


def _first_boxes(grid: tuple[int, ...], wanted: int) -> list[_Box]:
    cuts = [sorted({0, 1, size - 1, size}) for size in grid]
    boxes: list[_Box] = list(product(*(pairwise(points) for points in cuts)))
    inner = max(boxes, key=_size)
    boxes.remove(inner)
    return [*_divided(inner, wanted), *boxes]


def _divided(box: _Box, most: int) -> list[_Box]:
    """At most so many boxes of about equal size, cut evenly along all axes."""
    parts = [1] * len(box)
    sides = [high - low for low, high in box]
    while free := [axis for axis, side in enumerate(sides) if parts[axis] < side]:
        axis = min(free, key=parts.__getitem__)
        doubled = min(sides[axis], 2 * parts[axis])
        if math.prod(parts) // parts[axis] * doubled > most:
            break
        parts[axis] = doubled
    return list(product(*map(_spans, box, parts)))


def _spans(span: _Span, parts: int) -> list[_Span]:
    low, high = span
    return list(pairwise(low + (high - low) * part // parts for part in range(parts + 1)))


def _point(box: _Box, number: int) -> list[int]:
    """A block of a box. As with a loop's passes, neighbours mirror and remainders take turns."""
    low, high = np.array(box).T
    share = scramble(np.arange(3), 3 * (number // 2)) / 2.0**64
    chosen = low + ((high - low) * (1 - share if number % 2 else share)).astype(I64)
    remainders = np.array([number, 3 * number + number // 8, 5 * number + number // 4])
    return [int(x) for x in with_remainder(np.minimum(chosen, high - 1), low, high, remainders)]


def _errors(boxes: list[_Box], totals: Array) -> tuple[Array, list[tuple[int, int] | None]]:
    """Each box's share of the error, and the layer to peel off it if a thin neighbour is why."""
    low, high = np.array(boxes).transpose(2, 0, 1)
    sides = high - low
    sizes = sides.prod(axis=1, dtype=float)
    scaled = totals / np.maximum(sizes @ totals, 1)
    apart = reduce(np.maximum, (np.abs(total[:, None] - total) for total in scaled.T))
    overlaps = [(a[:, None] < b) & (a < b[:, None]) for a, b in zip(low.T, high.T, strict=True)]
    errors = np.zeros(len(boxes))
    cuts: list[tuple[int, int] | None] = [None] * len(boxes)
    for axis in np.flatnonzero(sides.max(axis=0) > 1).tolist():
        beside = overlaps[axis - 1] & overlaps[axis - 2] & (sides[:, axis, None] > 1)
        for edge, other, inward in ((low, high, 1), (high, low, -1)):
            touching = apart * (beside & (edge[:, axis, None] == other[:, axis]))
            error, neighbour = touching.max(axis=1) * sizes / 4, touching.argmax(axis=1)
            for at in np.flatnonzero(error > errors):
                thin = sides[neighbour[at], axis] == 1
                cuts[at] = (axis, int(edge[at, axis]) + inward) if thin else None
            errors = np.maximum(errors, error)
    return errors, cuts


def _refined(box: _Box, cut: tuple[int, int] | None, most: int) -> list[_Box]:
    if cut is None:
        return _divided(box, most)
    axis, at = cut
    low, high = box[axis]
    halves = [(*box[:axis], span, *box[axis + 1 :]) for span in ((low, at), (at, high))]
    thin, thick = sorted(halves, key=_size)
    return [thin, *_divided(thick, min(most - 1, 4))]
