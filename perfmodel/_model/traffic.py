"""Traffic into L2 and DRAM, from the footprints of what runs together.

Data is found again in a cache if little else was touched since its last use. So each level of
repetition (a step, a block, a row of blocks, a wave, a launch) saves traffic if its footprint fits.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from perfmodel._hardware.occupancy import Residency
from perfmodel._hardware.spec import Gpu
from perfmodel._integers import pieces_of, round_up
from perfmodel._model.accesses import AccessCost, select
from perfmodel._model.laws import miss_share
from perfmodel._warp.costs import LINE_BYTES, SECTOR_BYTES
from perfmodel._workload import Axis, Stream, Workload

_STRIDE = attrgetter("stride_bytes")


class Traffic(NamedTuple):
    """Totals for a launch. DRAM's are for a cold L2; `uncached` of them remain when it is warm."""

    l1_miss_bytes: float
    l2_read_bytes: float
    l2_read_requests: float
    l2_write_bytes: float
    l2_write_requests: float
    dram_read_bytes: float
    dram_write_bytes: float
    scattered: float
    """The share of DRAM's reads that leave the rest of their cache line unread."""
    footprint_bytes: float
    uncached: float
    from_dram: float
    """The share of a block's batches of loads in which some load goes to DRAM."""


def footprint_bytes(stream: Stream, axes: Iterable[Axis], granule_bytes: int) -> float:
    """Bytes in the whole granules that a stream touches in one step and along `axes`."""
    if stream.random:
        pieces = math.prod(axis.repeats for axis in axes if axis.stride_bytes)
        pieces *= math.prod(axis.repeats for axis in stream.in_step)
        drawn_bytes = pieces * (stream.run_bytes + granule_bytes - SECTOR_BYTES)
        span_bytes = _span_bytes(stream, granule_bytes)
        return -span_bytes * math.expm1(-drawn_bytes / span_bytes)
    run_bytes, runs, alignment = float(stream.run_bytes), 1.0, granule_bytes
    joined = pitch_bytes = 0
    rows = 1.0
    for repeats, stride_bytes in sorted((*stream.in_step, *axes), key=_STRIDE):
        if repeats <= 1 or not stride_bytes:
            continue
        if runs * rows == 1 and stride_bytes < run_bytes + granule_bytes:
            run_bytes += (repeats - 1) * stride_bytes
            joined = stride_bytes
        elif stride_bytes < rows * pitch_bytes and not stride_bytes % pitch_bytes:
            # A window slides over rows that it already covers.
            rows += (repeats - 1) * stride_bytes / pitch_bytes
        else:
            runs, rows, pitch_bytes = runs * rows, repeats, stride_bytes
    for axis in (*stream.in_step, *stream.loop_axes, *stream.grid_axes):
        if axis.repeats > 1 and axis.stride_bytes > joined:
            alignment = math.gcd(alignment, axis.stride_bytes)
    if stream.buffer:
        # Its runs were counted in whole sectors.
        alignment = max(alignment, SECTOR_BYTES)
    # A run that can start anywhere in a granule spills over into one more.
    size_bytes = runs * rows * (max(run_bytes, alignment) + granule_bytes - alignment)
    return min(size_bytes, _span_bytes(stream, granule_bytes))


def _span_bytes(stream: Stream, granule_bytes: int) -> float:
    return (
        round_up(math.ceil(stream.buffer.span_bytes), granule_bytes) if stream.buffer else math.inf
    )


def traffic(
    workload: Workload, costs: Sequence[AccessCost], gpu: Gpu, resident: Residency
) -> Traffic:
    """The traffic of a launch."""
    loads = [stream for stream in workload.streams if stream.op == "load"]
    reads = [stream for stream in workload.streams if stream.op != "store"]
    writes = [stream for stream in workload.streams if stream.op != "load"]
    written = select(costs, "global", "store") + select(costs, "local", "store")
    on_sm = min(resident.blocks_per_sm, pieces_of(workload.blocks, gpu.sm_count))
    wave = min(workload.blocks, on_sm * gpu.sm_count)
    fetched, stored = _whole(reads, gpu.dram_fetch_bytes), _whole(writes, SECTOR_BYTES)
    in_lines = _whole(reads, LINE_BYTES)
    held_bytes = fetched + stored - _in_place(reads, writes)
    uncached = miss_share(held_bytes, gpu.l2_bytes * gpu.l2_usable_share)
    dram_read_bytes = _l2_misses(workload, wave, fetched, gpu) + _read_again(reads, wave, gpu)
    from_dram = _dram_trip_share(workload, uncached * dram_read_bytes)
    cache_bytes = max(gpu.l1_bytes - resident.carveout_bytes, LINE_BYTES)
    read_bytes, read_requests, common = _l1_misses(loads, cache_bytes, on_sm, gpu)
    # SMs that ask for a line at the same moment share one read, until DRAM puts them out of step.
    merged = gpu.l2_merged_share * common * (1 - from_dram)
    return Traffic(
        l1_miss_bytes=read_bytes,
        l2_read_bytes=read_bytes * (1 - merged),
        l2_read_requests=read_requests * (1 - merged),
        # L1 writes through, and does not merge the stores of different instructions.
        l2_write_bytes=SECTOR_BYTES * sum(cost.sectors for cost in written),
        l2_write_requests=sum(cost.lines for cost in written),
        dram_read_bytes=dram_read_bytes,
        dram_write_bytes=stored,
        scattered=min(1, in_lines / fetched - 1) if fetched else 0,
        footprint_bytes=held_bytes,
        uncached=uncached,
        from_dram=from_dram,
    )


def _by_buffer(streams: Iterable[Stream], granule_bytes: int) -> dict[object, float]:
    """What the launch touches of each buffer."""
    sizes: dict[object, float] = {}
    for stream in streams:
        key = stream.buffer or id(stream)
        size = footprint_bytes(stream, stream.loop_axes + stream.grid_axes, granule_bytes)
        sizes[key] = min(sizes.get(key, 0) + size, _span_bytes(stream, granule_bytes))
    return sizes


def _whole(streams: Iterable[Stream], granule_bytes: int) -> float:
    return sum(_by_buffer(streams, granule_bytes).values())


def _in_place(reads: Sequence[Stream], writes: Sequence[Stream]) -> float:
    """Bytes that are both read and written."""
    if not any(stream.buffer for stream in writes):
        return 0
    read, written = _by_buffer(reads, SECTOR_BYTES), _by_buffer(writes, SECTOR_BYTES)
    return sum(min(size, written.get(key, 0)) for key, size in read.items())


def _common(stream: Stream) -> bool:
    """Whether several blocks touch the same part of it."""
    return any(axis.repeats > 1 and not axis.stride_bytes for axis in stream.grid_axes)


def _blocks(stream: Stream) -> float:
    return stream.share * math.prod(axis.repeats for axis in stream.grid_axes)


def _between(hit: float, miss: float, share: float) -> float:
    return hit + (max(hit, miss) - hit) * share


def _dram_trip_share(workload: Workload, dram_bytes: float) -> float:
    """Lines from DRAM fall at random among the batches, and one is enough to hold a block up."""
    trips = sum(phase.global_trips for phase in workload.phases)
    return 1 - math.exp(-dram_bytes / LINE_BYTES / workload.blocks / max(1, trips))


def _held(streams: Sequence[Stream], drift_steps: float) -> dict[tuple[int, ...], float]:
    """For each loop, the lines that a block touches in one pass, which reuse has to outlast."""
    held: dict[tuple[int, ...], float] = defaultdict(float)
    for stream in streams:
        steps = stream.steps
        drift = Axis(min(1 + drift_steps * (stream.readers > 1), steps.repeats), steps.stride_bytes)
        held[stream.loops] += footprint_bytes(stream, [drift], LINE_BYTES)
        for level in range(1, len(stream.loop_axes)):
            inside = stream.loop_axes[:level]
            held[stream.loops[level:]] += footprint_bytes(stream, inside, LINE_BYTES)
    return held


def _block_bytes(
    stream: Stream, held: Mapping[tuple[int, ...], float], cache_bytes: float, readers: float
) -> float:
    """What one block fetches into its part of a cache. Each loop's reuse may be lost."""
    inside_bytes = footprint_bytes(stream, (), SECTOR_BYTES)
    fetched_bytes = inside_bytes
    for level, axis in enumerate(stream.loop_axes):
        missed = miss_share(held[stream.loops[level:]], cache_bytes)
        once_bytes = footprint_bytes(stream, stream.loop_axes[: level + 1], SECTOR_BYTES)
        repeats = axis.repeats * (1 if level else _between(1, readers, missed))
        fetched_bytes *= _between(once_bytes / inside_bytes, repeats, missed)
        inside_bytes = once_bytes
    return fetched_bytes


def _l1_misses(
    loads: Sequence[Stream], cache_bytes: float, on_sm: int, gpu: Gpu
) -> tuple[float, float, float]:
    """The bytes and requests that leave L1, and the share of them that other blocks load too.

    A block fetches each sector once if its part of L1 holds a step. Warps that share data with no
    barrier between them drift apart, and then L1 must hold a few steps of it.
    """
    held = _held(loads, gpu.l1_drift_steps)
    total_bytes = requests = common_bytes = 0.0
    for stream in loads:
        blocks = _blocks(stream)
        block_bytes = _block_bytes(stream, held, cache_bytes / on_sm, stream.readers)
        if stream.random and stream.buffer:
            block_bytes *= (
                max(gpu.sm_count / blocks, 1 - cache_bytes / stream.buffer.span_bytes, 0)
                if blocks > gpu.sm_count
                else 1
            )
        elif not any(axis.stride_bytes for axis in stream.grid_axes if axis.repeats > 1):
            # Every block reads all of it, so it stays in L1 unless a block's other data evicts it.
            each_bytes = sum(footprint_bytes(s, s.loop_axes, LINE_BYTES) for s in loads)
            blocks = _between(
                min(blocks, gpu.sm_count), blocks, miss_share(each_bytes, cache_bytes)
            )
        missed = miss_share(held[stream.loops], cache_bytes / on_sm)
        steps = math.prod(axis.repeats for axis in stream.loop_axes)
        lines = footprint_bytes(stream, (), LINE_BYTES) / LINE_BYTES
        lines *= steps * _between(1, stream.readers, missed)
        total_bytes += blocks * block_bytes
        requests += blocks * min(block_bytes / SECTOR_BYTES, lines)
        if _common(stream):
            common_bytes += blocks * block_bytes
    return total_bytes, requests, common_bytes / max(1, total_bytes)


def _read_again(reads: Sequence[Stream], wave: int, gpu: Gpu) -> float:
    """What DRAM sends a second time, when a block comes back to it or finds it at random."""
    own = [stream for stream in reads if stream.buffer and not _common(stream)]
    capacity_bytes, held = gpu.l2_bytes * gpu.l2_usable_share, _held(own, 0)
    total_bytes = 0.0
    for stream in own:
        whole_bytes = _whole([stream], gpu.dram_fetch_bytes)
        granule_bytes = gpu.dram_fetch_bytes if stream.random else SECTOR_BYTES
        once_bytes = footprint_bytes(stream, stream.loop_axes, granule_bytes)
        if stream.random:
            again_bytes = max(0, _blocks(stream) * once_bytes - whole_bytes)
            total_bytes += again_bytes * max(0, 1 - capacity_bytes / whole_bytes)
        else:
            again_bytes = _block_bytes(stream, held, capacity_bytes / wave, 1) - once_bytes
            total_bytes += _blocks(stream) * again_bytes * miss_share(whole_bytes, capacity_bytes)
    return total_bytes


def _l2_misses(workload: Workload, wave: int, fetched_bytes: float, gpu: Gpu) -> float:
    """Blocks start in order along x. In step, a wave shares its loads; out of step, a row does."""
    # With one wave, or with nothing that two blocks share, every byte is fetched once.
    if wave == workload.blocks or not any(map(_common, workload.streams)):
        return fetched_bytes
    width = workload.grid[0]
    rows = workload.blocks / width
    height = math.prod(workload.grid[1:2])
    capacity_bytes = gpu.l2_bytes * gpu.l2_usable_share

    def touched(x: float, y: float) -> tuple[float, float]:
        sizes = {"load": 0.0, "store": 0.0, "atomic": 0.0}
        for stream in workload.streams:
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
