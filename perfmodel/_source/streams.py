"""Describes the part of each buffer that a launch touches, from the addresses of its sample.

One busy block gives the shape of a step and how its loops move it. The other blocks give how the
grid moves it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

import numpy as np

from perfmodel._source.flow import Flow, Loop
from perfmodel._source.program import BUFFER_BITS, Array
from perfmodel._source.sampling import Sample
from perfmodel._source.trace import Request, Site, Trace
from perfmodel._warp.costs import SECTOR_BYTES
from perfmodel._workload import ONCE, Axis, Buffer, Stream

_FAR = 1 << 62
_APART_BYTES = 1 << 36
_SHAPE_LEVELS = 3
# A trend explains the blocks' places if it leaves less than this share of their spread.
_SCATTER = 0.5


def buffer_of(request: Request) -> int:
    """The allocation that a global request lies in. An address a little before its start counts."""
    return (int(request.patterns.base.min()) + (1 << BUFFER_BITS - 1)) >> BUFFER_BITS


class Reach(NamedTuple):
    """One instruction in every sampled block: its lowest and highest byte, and its active lanes."""

    low: Array
    high: Array
    lanes: Array


def reaches(sample: Sample) -> dict[Site, tuple[int, Reach]]:
    """Each global instruction's buffer, and what it reached."""
    found: dict[Site, tuple[int, Reach]] = {}
    at = 0
    for trace, _, _ in sample.runs:
        here = slice(at, at + len(trace.blocks))
        at = here.stop
        known: dict[tuple[int, ...], Reach] = {}
        for site, requests in trace.requests.items():
            if site.space != "global":
                continue
            if site not in found:
                empty = (np.full(sample.blocks, value) for value in (_FAR, -_FAR, 0.0))
                found[site] = buffer_of(requests[0]), Reach(*empty)
            key = tuple(id(request.patterns) for request in requests)
            if key not in known:
                known[key] = _reach(trace, requests)
            (low, high, lanes), reach = known[key], found[site][1]
            offset_bytes = requests[0].offset_bytes
            reach.low[here], reach.lanes[here] = low + offset_bytes, lanes
            reach.high[here] = high + offset_bytes + site.memory.width_bytes
    return found


def _reach(trace: Trace, requests: list[Request]) -> Reach:
    low, high, lanes = _FAR, -_FAR, 0.0
    for (rows, row, base, active), _, weight, _ in requests:
        low = np.minimum(low, base)
        high = np.maximum(high, np.where(active > 0, base + rows.max(axis=1)[row], -_FAR))
        lanes = lanes + weight * active
    whole = trace.whole
    return Reach(whole(low).min(axis=1), whole(high).max(axis=1), whole(lanes).sum(axis=1))


def spans(found: dict[Site, tuple[int, Reach]]) -> dict[int, range]:
    """The bytes of each buffer from the first that was touched to the last."""
    ends: dict[int, list[int]] = defaultdict(list)
    for buffer, (low, high, lanes) in found.values():
        ends[buffer] += [int(low[lanes > 0].min()), int(high[lanes > 0].max())]
    return {buffer: range(min(points), max(points)) for buffer, points in ends.items()}


@dataclass
class _Group:
    """Instructions that move through a buffer together."""

    stream: Stream
    pieces: list[Array]
    """The sectors of each of their first requests."""
    low: int
    high: int
    lanes: float
    launch_lanes: float


def streams(
    flow: Flow, sample: Sample, found: dict[Site, tuple[int, Reach]], grid: tuple[int, ...]
) -> tuple[Stream, ...]:
    """The streams of a launch."""
    weights = np.concatenate(sample.weights)
    points = np.concatenate([run.trace.blocks for run in sample.runs])
    owners = [(run.trace, at) for run in sample.runs for at in range(len(run.totals))]
    extents = spans(found)
    by_use: dict[tuple[int, str], list[Site]] = defaultdict(list)
    for site, (buffer, _) in found.items():
        by_use[buffer, site.memory.op].append(site)
    result: list[Stream] = []
    for (buffer, op), sites in by_use.items():
        lanes = sum(found[site][1].lanes for site in sites)
        busy = int(np.argmax(lanes * weights))
        trace, block = owners[busy]
        groups: dict[object, _Group] = {}
        moves: dict[tuple[int, ...], Stream] = {}
        for site in sites:
            reach = found[site][1]
            if not reach.lanes[busy]:
                continue
            requests, loops = trace.requests[site], flow.blocks[site.block].loops
            key = tuple(id(request.patterns) for request in requests)
            if key not in moves:
                along = _grid_axes(reach, points, weights, grid)
                random = along is None or site.memory in trace.scattered
                inner, *outer = _loop_axes(flow, trace, block, requests, loops) or [ONCE]
                x, y, z = along or (Axis(side, _APART_BYTES) for side in grid)
                moves[key] = Stream(
                    cast(Literal["load", "store", "atomic"], op),
                    0,
                    (),
                    inner,
                    x,
                    y,
                    outer=tuple(outer),
                    grid_z=z,
                    random=random,
                    loops=tuple(flow.loops.index(loop) + 1 for loop in reversed(loops)),
                    buffer=Buffer(buffer, len(extents[buffer])),
                )
            stream = moves[key]
            strides = [f"{axis.stride_bytes:.1e}" for axis in stream.loop_axes + stream.grid_axes]
            group = groups.setdefault(
                (stream.loops, stream.random, *strides), _Group(stream, [], _FAR, -_FAR, 0, 0)
            )
            group.pieces += _first_sectors(trace, block, requests)
            group.low, group.high = (
                min(group.low, reach.low[busy]),
                max(group.high, reach.high[busy]),
            )
            group.lanes += reach.lanes[busy]
            group.launch_lanes += reach.lanes @ weights
        result += _without_repeats(list(groups.values()))
    return tuple(result)


def _grid_axes(
    reach: Reach, points: Array, weights: Array, grid: tuple[int, ...]
) -> list[Axis] | None:
    """How the lowest address follows the block's index, or None if it does not."""
    active = reach.lanes > 0
    # Edge blocks are often clamped, so they count for little.
    at, low, weight = points[active], reach.low[active], np.sqrt(weights[active])
    centred = (at - np.average(at, axis=0, weights=weight**2)) * weight[:, None]
    offsets = (low - low[0] - np.average(low - low[0], weights=weight**2)) * weight
    strides = np.linalg.lstsq(centred, offsets, rcond=None)[0]
    left = np.linalg.norm(offsets - centred @ strides)
    width = np.median((reach.high - reach.low)[active]) * np.linalg.norm(weight)
    if left > _SCATTER * np.linalg.norm(offsets) and left > _SCATTER * width:
        return None
    repeats = np.minimum(at.max(axis=0) - at.min(axis=0) + 1, grid)
    return [Axis(int(n), abs(round(stride))) for n, stride in zip(repeats, strides, strict=True)]


def _loop_axes(
    flow: Flow, trace: Trace, block: int, requests: list[Request], loops: tuple[Loop, ...]
) -> list[Axis]:
    """How one block's loops move a request, innermost first."""
    if not loops:
        return []
    lanes = np.array([trace.whole(request.patterns.lanes)[block] for request in requests])
    warp = int(np.argmax(lanes.sum(axis=0)))

    def own(values: Array) -> float:
        return values[min(block, len(values) - 1), min(warp, values.shape[1] - 1)]

    made = [request for request, on in zip(requests, lanes[:, warp], strict=True) if on]
    bases = np.array([own(request.patterns.base) for request in made])
    passes = np.array([[own(position) for position in request.passes] for request in made])
    total = sum(own(request.weight) for request in made)
    axes = []
    for level in range(len(loops)):
        # Each pass of this loop, at the start of those inside it and the first of those outside.
        first = (passes[:, :level] == passes[0, :level]).all(axis=1)
        numbers, starts = np.unique(passes[first, level], return_index=True)
        extent = numbers[-1] - numbers[0]
        repeats = total if level == len(loops) - 1 else extent + 1
        total /= repeats
        stride_bytes = np.ptp(bases[first][starts]) / extent if extent else 0
        axes.append(Axis(max(1, float(repeats)), round(stride_bytes)))
    return axes[::-1]


def _first_sectors(trace: Trace, block: int, requests: list[Request]) -> Iterator[Array]:
    """The sectors that each warp of a block asks for first, with each warp's repeats left out."""
    waiting = np.ones(trace.warps, np.bool_)
    for request in requests[:4]:
        rows, row, base, lanes = request.patterns
        now = waiting & (trace.whole(lanes)[block] > 0)
        if now.any():
            relative = rows[trace.whole(row)[block, now]]
            at = relative + trace.whole(base)[block, now, None] + request.offset_bytes
            ordered = np.sort(np.where(relative < 0, -1, at // SECTOR_BYTES), axis=1)
            yield ordered[(np.diff(ordered, axis=1, prepend=-1) != 0) & (ordered >= 0)]
            waiting &= ~now
        if not waiting.any():
            return


def _shaped(group: _Group) -> Stream:
    """The group's stream, with the sectors of a step as runs and their repeats."""
    stream = group.stream
    asked = np.concatenate(group.pieces or [np.zeros(1, np.int64)])
    sectors = np.unique(asked)
    starts = sectors[np.diff(sectors, prepend=-2) > 1] * SECTOR_BYTES
    run_bytes = round(len(sectors) * SECTOR_BYTES / len(starts))
    axes = []
    while len(starts) > 1:
        gaps = np.diff(starts)
        near = gaps <= 1.5 * gaps.min()
        if len(axes) == _SHAPE_LEVELS - 1 or stream.random:
            near[:] = True
        heads = starts[np.concatenate([[True], ~near])]
        axes.append(Axis(len(starts) / len(heads), round(gaps[near].mean())))
        starts = heads
    blocks = math.prod(axis.repeats for axis in stream.grid_axes)
    return replace(
        stream,
        run_bytes=run_bytes,
        in_step=tuple(axes),
        readers=len(asked) / len(sectors),
        share=group.launch_lanes / group.lanes / blocks,
    )


def _without_repeats(groups: list[_Group]) -> list[Stream]:
    """A later loop over the same bytes becomes a second pass of the first."""
    kept: list[tuple[_Group, list[float]]] = []
    for group in sorted(groups, key=lambda group: -group.lanes):
        for first, passes in kept:
            common = min(first.high, group.high) - max(first.low, group.low)
            alike = [a.stride_bytes for a in first.stream.grid_axes] == [
                a.stride_bytes for a in group.stream.grid_axes
            ]
            apart = first.stream.loops[:1] != group.stream.loops[:1]
            if alike and apart and common > (group.high - group.low) / 2:
                passes[0] += group.launch_lanes / first.launch_lanes
                passes[1] = min(passes[1], len(set(first.stream.loops) & set(group.stream.loops)))
                break
        else:
            kept.append((group, [1, len(group.stream.loops)]))
    result = []
    for group, (passes, around) in kept:
        stream = _shaped(group)
        if passes > 1 and stream.loops:
            # The passes lie inside the loops that they have in common.
            at = max(1, len(stream.loops) - int(around))
            outer = (*stream.outer[: at - 1], Axis(passes, 0), *stream.outer[at - 1 :])
            stream = replace(stream, outer=outer, loops=(*stream.loops[:at], 0, *stream.loops[at:]))
        result.append(stream)
    return result
