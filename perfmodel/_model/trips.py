"""How long a warp waits for a batch of global loads, from where the batch's data lies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from perfmodel._hardware.spec import Gpu
from perfmodel._model import laws
from perfmodel._model.traffic import Fetch, some_share
from perfmodel._workload import Workload


class Trip(NamedTuple):
    """The mean wait for one batch on an idle card, and the part of it that DRAM's queues stretch."""

    cycles: float
    dram_cycles: float


def trip(workload: Workload, gpu: Gpu, fetches: Sequence[Fetch], index: int) -> Trip:
    """For one phase. Its loops may differ: a second pass over a row finds it in a cache."""
    phase = workload.phases[index]
    if not phase.global_trips:
        return Trip(0, 0)
    loops: dict[tuple[int, ...], list[Fetch]] = defaultdict(list)
    for fetch in [fetch for fetch in fetches if fetch.stream.phase == index] or fetches:
        loops[fetch.stream.loops].append(fetch)
    cycles = dram_cycles = all_trips = 0.0
    for own in loops.values():
        trips = sum(fetch.stream.trips for fetch in own)
        if len(loops) == 1 and not trips:
            trips = sum(phase.global_trips for phase in workload.phases)
        # Warps wait for one another's loads where a barrier or the block's end soon follows.
        together = phase.global_trips <= 2 * max(1, phase.barriers)
        one = _batch(workload, gpu, own, max(1, trips), together)
        cycles, dram_cycles = cycles + trips * one.cycles, dram_cycles + trips * one.dram_cycles
        all_trips += trips
    if not all_trips:
        return Trip(gpu.l2_latency_cycles, 0)
    return Trip(cycles / all_trips, dram_cycles / all_trips)


def _batch(
    workload: Workload, gpu: Gpu, fetches: Sequence[Fetch], trips: float, together: bool
) -> Trip:
    """A batch is as slow as its slowest load."""
    misses = missing = from_dram = 0.0
    for stream, l1_miss_bytes, requests, dram_bytes in fetches:
        # Warps that share data wait for one another's loads of it too.
        groups = 1 if together else max(1, workload.warps_per_block / stream.readers)
        each = requests / (workload.blocks * groups * trips)
        misses += each
        # The lines of one request tend to miss together.
        missing += each / stream.request_lines
        from_dram += each * min(1, dram_bytes / max(1, l1_miss_bytes))
    past_l1 = min(1, missing)
    in_dram = max(some_share(from_dram), past_l1 * from_dram / misses) if misses else 0
    in_dram = min(in_dram, past_l1)
    l2 = laws.slowest(gpu.l2_latency_cycles, max(1, misses), gpu.latency_spread)
    dram = laws.slowest(gpu.dram_latency_cycles, max(1, from_dram), gpu.latency_spread)
    cycles = (1 - past_l1) * gpu.l1_latency_cycles + (past_l1 - in_dram) * l2 + in_dram * dram
    return Trip(cycles, in_dram * dram)
