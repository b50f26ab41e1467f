"""Traffic into L2 and DRAM, from the footprints of what runs together.

Data is found again in a cache if little else was touched since its last use. So each level of
repetition (a step, a loop, a block, a row of blocks, a wave, a launch) saves traffic if its
footprint fits.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from perfmodel._hardware.occupancy import Residency
from perfmodel._hardware.spec import Gpu
from perfmodel._integers import pieces_of
from perfmodel._model.accesses import AccessCost, select
from perfmodel._model.footprints import (
    busy_blocks,
    by_buffer,
    footprint_bytes,
    is_common,
    launch_bytes,
)
from perfmodel._model.laws import evicted_share, miss_share
from perfmodel._warp.costs import LINE_BYTES, SECTOR_BYTES
from perfmodel._workload import Axis, Stream, Workload

_FILLED = 0.8
_JOINED, _JOINING_LINES = 0.8, 20
# Schedulers favour some warps, so only this share of the stacks is in play at once.
_FAVOURED = 2 / 3


class Fetch(NamedTuple):
    """What one stream of loads takes from past L1, over the launch."""

    stream: Stream
    l1_miss_bytes: float
    requests: float
    dram_bytes: float


class Traffic(NamedTuple):
    """Totals for a launch. DRAM's are for a cold L2; `uncached` of them remain when it is warm."""

    l1_miss_bytes: float
    l2_read_bytes: float
    l2_read_requests: float
    l2_write_bytes: float
    l2_write_requests: float
    l2_partial_bytes: float
    """Of the writes, those in sectors that a request leaves partly as they were."""
    dram_read_bytes: float
    dram_write_bytes: float
    scattered: float
    """The share of DRAM's reads that leave the rest of their cache line unread."""
    footprint_bytes: float
    uncached: float
    wave_blocks: int
    fetches: tuple[Fetch, ...]


def traffic(
    workload: Workload, costs: Sequence[AccessCost], gpu: Gpu, resident: Residency
) -> Traffic:
    """The traffic of a launch."""
    first = [stream for stream in workload.streams if stream.again is None]
    writes = [stream for stream in first if stream.op != "load"]
    gappy = _with_gaps(workload, writes)
    reads = [stream for stream in first if stream.op != "store"] + gappy
    on_sm = min(resident.blocks_per_sm, pieces_of(workload.blocks, gpu.sm_count))
    wave = min(workload.blocks, on_sm * gpu.sm_count)
    fetched, stored = launch_bytes(reads, gpu.dram_fetch_bytes), launch_bytes(writes, SECTOR_BYTES)
    held_bytes = fetched + stored - _in_place(reads, writes) + wave * workload.local_bytes
    l2_bytes = gpu.l2_bytes * gpu.l2_usable_share
    uncached = evicted_share(held_bytes, gpu.l2_bytes * gpu.l2_kept_share)
    l1_bytes = max(gpu.l1_bytes - resident.carveout_bytes, LINE_BYTES)
    l1 = _Cache(workload, l1_bytes / on_sm, gpu.l1_drift_steps)
    l2 = _Cache(workload, l2_bytes / wave, None)

    dram_bytes = {"load": _l2_misses(workload, wave, fetched, gpu), "store": stored}
    dram_bytes["store"] += launch_bytes(gappy, gpu.dram_fetch_bytes) - launch_bytes(
        gappy, SECTOR_BYTES
    )
    each_bytes = [launch_bytes([s], gpu.dram_fetch_bytes) for s in reads] if reads[1:] else [1]
    first_bytes = {
        id(s): dram_bytes["load"] * n / sum(each_bytes)
        for s, n in zip(reads, each_bytes, strict=False)
    }
    fetches = []
    for stream in workload.streams:
        again_bytes = _evicted_bytes(stream, l2, l2_bytes, gpu) if stream.buffer else 0
        for op in ("load", "store"):
            dram_bytes[op] += again_bytes * (stream.op in (op, "atomic"))
        if stream.op == "load":
            own_bytes = first_bytes.get(id(stream), 0) + again_bytes
            fetches.append(Fetch(stream, *_l1_misses(stream, l1, l1_bytes, gpu), own_bytes))

    stack_loads, stack_stores = (select(costs, "local", op) for op in ("load", "store"))
    stack_missed = miss_share(_FAVOURED * workload.local_bytes, l1.block_bytes)
    read_bytes = sum(fetch.l1_miss_bytes for fetch in fetches)
    common = sum(f.l1_miss_bytes for f in fetches if is_common(f.stream)) / max(1, read_bytes)
    read_bytes += stack_missed * SECTOR_BYTES * sum(cost.sectors for cost in stack_loads)
    requests = sum(fetch.requests for fetch in fetches)
    requests += stack_missed * sum(cost.lines for cost in stack_loads)
    # L1 writes through.
    written = select(costs, "global", "store") + stack_stores
    sent = 1 - _joined_share(workload)
    stack_evicted = miss_share(wave * workload.local_bytes, l2_bytes / 2)
    dram_bytes["store"] += stack_evicted * SECTOR_BYTES * sum(c.sectors for c in stack_stores)
    # SMs that ask for a line at the same moment share one read, until DRAM puts them out of step.
    trips = sum(phase.global_trips for phase in workload.phases)
    from_dram = some_share(
        uncached * dram_bytes["load"] / LINE_BYTES / workload.blocks / max(1, trips)
    )
    kept = 1 - gpu.l2_merged_share * common * (1 - from_dram)
    return Traffic(
        l1_miss_bytes=read_bytes,
        l2_read_bytes=read_bytes * kept,
        l2_read_requests=requests * kept,
        l2_write_bytes=sent * SECTOR_BYTES * sum(cost.sectors for cost in written),
        l2_write_requests=sent * sum(cost.lines for cost in written),
        l2_partial_bytes=sum(_partial_bytes(cost, sent) for cost in written),
        dram_read_bytes=dram_bytes["load"],
        dram_write_bytes=dram_bytes["store"],
        scattered=min(1, launch_bytes(reads, LINE_BYTES) / fetched - 1) if fetched else 0,
        footprint_bytes=held_bytes,
        uncached=uncached,
        wave_blocks=wave,
        fetches=tuple(fetches),
    )


def some_share(mean: float) -> float:
    """The share of batches that get at least one of some lines, which fall among them at random."""
    return -math.expm1(-mean)


def _with_gaps(workload: Workload, writes: Sequence[Stream]) -> list[Stream]:
    """Stores that never fill their sectors, whose other bytes L2 has to fetch."""
    stores = [stream for stream in writes if stream.buffer and stream.op == "store"]
    sizes = by_buffer(stores, SECTOR_BYTES)
    moved: dict[object, float] = defaultdict(float)
    for stream in workload.streams:
        moved[stream.buffer] += stream.moved_bytes if stream.op == "store" else 0
    return [stream for stream in stores if moved[stream.buffer] < _FILLED * sizes[stream.buffer]]


def _joined_share(workload: Workload) -> float:
    """L1 joins stores to a sector that span few lines and follow one another in its queue.

    They do as a warp's one batch of loads returns, and less often where all warps store at once.
    """
    stores = [stream for stream in workload.streams if stream.op == "store"]
    joined_bytes = 0.0
    for stream in stores:
        if stream.repeats > 1 and stream.request_lines <= _JOINING_LINES:
            loads = [other for other in workload.streams if other.op == "load"]
            beside = [o for o in loads if (o.phase, o.loops) == (stream.phase, stream.loops)]
            steps = math.prod(axis.repeats for axis in stream.loop_axes)
            if loads and sum(other.trips for other in beside) <= 2 * steps:
                share = _JOINED * (1 if beside else 1 / 2) * (1 - 1 / stream.repeats)
                joined_bytes += share * stream.moved_bytes
    return float(joined_bytes / sum(s.moved_bytes for s in stores)) if joined_bytes else 0


def _partial_bytes(cost: AccessCost, sent: float) -> float:
    """A sector that is partly written is taken to be at most half full."""
    size_bytes = sent * SECTOR_BYTES * cost.sectors
    return min(size_bytes, 2 * max(0, size_bytes - cost.requested_bytes))


def _in_place(reads: Sequence[Stream], writes: Sequence[Stream]) -> float:
    """Bytes that are both read and written."""
    if not any(stream.buffer for stream in writes):
        return 0
    read, written = by_buffer(reads, SECTOR_BYTES), by_buffer(writes, SECTOR_BYTES)
    return sum(min(size, written.get(key, 0)) for key, size in read.items())


def _between(hit: float, miss: float, share: float) -> float:
    return hit + (max(hit, miss) - hit) * share


class _Cache:
    """One block's part of L1, or with no `drift_steps` of L2, which holds common data only once."""

    def __init__(self, workload: Workload, block_bytes: float, drift_steps: float | None) -> None:
        self.block_bytes, self.drift_steps = block_bytes, drift_steps
        self.streams = [s for s in workload.streams if drift_steps is not None or not is_common(s)]
        self._steps_bytes: dict[tuple[int, ...], float] = defaultdict(float)
        for stream in self.streams:
            if stream.op == "load" or stream.loops:
                self._steps_bytes[stream.loops] += self._step_bytes(stream)

    def fetched_bytes(self, stream: Stream, readers: float) -> float:
        """What one block fetches. Each loop's reuse may be lost."""
        fetched_bytes = inside_bytes = footprint_bytes(stream, (), SECTOR_BYTES)
        for level, axis in enumerate(stream.loop_axes):
            if level:
                held_bytes = self._pass_bytes(self.streams, stream.loops[level:])
            else:
                held_bytes = self._steps_bytes[stream.loops]
            missed = miss_share(held_bytes, self.block_bytes)
            once_bytes = footprint_bytes(stream, stream.loop_axes[: level + 1], SECTOR_BYTES)
            repeats = axis.repeats * (1 if level else _between(1, readers, missed))
            fetched_bytes *= _between(once_bytes / inside_bytes, repeats, missed)
            inside_bytes = once_bytes
        if stream.again is None:
            return fetched_bytes
        # Between two visits to a byte lie the end of the first and the start of the second.
        around = tuple(loop for loop in stream.loops if loop in stream.again.loops)
        visits = (
            [s for s in self.streams if (s.phase, s.loops) == (visit.phase, visit.loops)]
            for visit in (stream, stream.again)
        )
        held_bytes = sum(self._pass_bytes(streams, around) for streams in visits) / 2
        return fetched_bytes * miss_share(held_bytes, self.block_bytes)

    def _step_bytes(self, stream: Stream) -> float:
        """Warps that share data with no barrier between them drift apart by a few batches."""
        if stream.readers <= 1 or self.drift_steps is None:
            return footprint_bytes(stream, (), LINE_BYTES)
        trips = sum(other.trips for other in self.streams if other.loops == stream.loops)
        batches = max(1, trips / math.prod(axis.repeats for axis in stream.loop_axes))
        steps = min((1 + self.drift_steps) / batches, stream.steps.repeats)
        held_bytes = footprint_bytes(stream, [Axis(steps, stream.steps.stride_bytes)], LINE_BYTES)
        return held_bytes * (min(1, steps) if stream.steps.stride_bytes > LINE_BYTES else 1)

    @staticmethod
    def _pass_bytes(streams: Sequence[Stream], loops: tuple[int, ...]) -> float:
        """What one pass of the first of these loops touches, or with none, the whole block."""
        sizes: dict[object, float] = defaultdict(float)
        for stream in streams:
            inside = len(stream.loops) - len(loops)
            if inside >= 0 and stream.loops[inside:] == loops:
                axes = stream.loop_axes[:inside] if loops else stream.loop_axes
                key = stream.buffer, stream.grid_axes
                sizes[key] = max(sizes[key], footprint_bytes(stream, axes, LINE_BYTES))
        return sum(sizes.values())

    def block_footprint_bytes(self) -> float:
        """All that a block touches."""
        return self._pass_bytes(self.streams, ())


def _l1_misses(stream: Stream, l1: _Cache, l1_bytes: float, gpu: Gpu) -> tuple[float, float]:
    """The bytes and requests that leave L1. A block fetches each sector once if a step fits."""
    blocks, block_bytes = busy_blocks(stream), l1.fetched_bytes(stream, stream.readers)
    if stream.random and stream.buffer:
        absent = 1 - l1_bytes / stream.buffer.span_bytes
        blocks = _between(min(blocks, gpu.sm_count), blocks, max(0, absent))
    elif not any(axis.stride_bytes for axis in stream.grid_axes if axis.repeats > 1):
        # Every block reads all of it, so it stays in L1 unless a block's other data evicts it.
        missed = miss_share(l1.block_footprint_bytes(), l1_bytes)
        blocks = _between(min(blocks, gpu.sm_count), blocks, missed)
    # A request carries as many of a line's sectors as a step touches.
    sectors = footprint_bytes(stream, (), SECTOR_BYTES) / SECTOR_BYTES
    lines = footprint_bytes(stream, (), LINE_BYTES) / LINE_BYTES
    carried = min(max(1, sectors / lines), stream.line_sectors)
    return blocks * block_bytes, blocks * block_bytes / SECTOR_BYTES / carried


def _evicted_bytes(stream: Stream, l2: _Cache, l2_bytes: float, gpu: Gpu) -> float:
    """What crosses to DRAM once more, when a block comes back to it or lands on it at random."""
    whole_bytes = launch_bytes([stream], gpu.dram_fetch_bytes)
    if stream.random:
        once_bytes = footprint_bytes(stream, stream.loop_axes, gpu.dram_fetch_bytes)
        absent = max(0, 1 - l2_bytes / whole_bytes)
        return max(0, busy_blocks(stream) * once_bytes - whole_bytes) * absent
    if is_common(stream):
        return 0
    once_bytes = footprint_bytes(stream, stream.loop_axes, SECTOR_BYTES) * (stream.again is None)
    return busy_blocks(stream) * max(0, l2.fetched_bytes(stream, 1) - once_bytes)


def _l2_misses(workload: Workload, wave: int, fetched_bytes: float, gpu: Gpu) -> float:
    """Blocks start in order along x. In step, a wave shares its loads; out of step, a row does."""
    # With one wave, or with nothing that two blocks share, every byte is fetched once.
    if wave == workload.blocks or not any(map(is_common, workload.streams)):
        return fetched_bytes
    width = workload.grid[0]
    rows = workload.blocks / width
    height = math.prod(workload.grid[1:2])
    capacity_bytes = gpu.l2_bytes * gpu.l2_usable_share

    def touched(x: float, y: float) -> tuple[float, float]:
        sizes = {"load": 0.0, "store": 0.0, "atomic": 0.0}
        for stream in (stream for stream in workload.streams if stream.again is None):
            extents = zip((x, y, y / height), stream.grid_axes, strict=True)
            along = tuple(Axis(min(n, axis.repeats), axis.stride_bytes) for n, axis in extents)
            axes = stream.loop_axes + along
            sizes[stream.op] += footprint_bytes(stream, axes, gpu.dram_fetch_bytes)
        return sizes["load"], sum(sizes.values())

    def read_by_groups(blocks: float) -> float:
        """Reads if each group of successive blocks shares its loads."""
        loaded, size = touched(min(blocks, width), max(1, blocks / width))
        reads = loaded * workload.blocks / blocks
        if blocks < width:
            row_loaded, row_size = touched(width, 1)
            reads, size = (
                _between(row_loaded * rows, reads, miss_share(size, capacity_bytes)),
                row_size,
            )
        return _between(fetched_bytes, reads, miss_share(size, capacity_bytes))

    replaced = (workload.blocks - wave) / gpu.sm_count
    out_of_step = replaced / (replaced + gpu.drift_blocks)
    return _between(read_by_groups(wave), read_by_groups(min(wave, width)), out_of_step)
