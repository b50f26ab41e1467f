"""What one block asks of each resource, phase by phase, in SM cycles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perfmodel._hardware.occupancy import Residency, residency
from perfmodel._hardware.spec import Gpu
from perfmodel._model import laws
from perfmodel._model.accesses import AccessCost, access_cost, select
from perfmodel._model.footprints import footprint_bytes, launch_bytes
from perfmodel._model.traffic import Traffic, traffic
from perfmodel._model.trips import Trip, trip
from perfmodel._warp.costs import LINE_BYTES, SECTOR_BYTES, WARP_LANES
from perfmodel._workload import Phase, Pipe, Workload

# A new warp reads its special registers through L1's data stage, as a barrier passes through it.
START_WAVEFRONTS = 1.5
# Cycles from one instruction of a warp to its next, unless both are full-rate arithmetic.
WAIT_CYCLES = 2
# One warp gets every other turn of L1 at most.
_OWN_TURN_CYCLES = 2
# This many neighbouring lines lie in one slice of L2.
_SLICE_LINES = 4


class PhaseDemand(NamedTuple):
    """One block's share of a phase. L2's and DRAM's are as if no other SM used them."""

    phase: Phase
    costs: tuple[AccessCost, ...]
    issue: float
    math: float
    l1: float
    l2: float
    port: float
    """The SM's own link to L2."""
    dram_s: float
    chain: float
    """What one warp would take alone, apart from global loads and barriers."""
    trip: Trip


@dataclass(frozen=True, eq=False)
class Demand:
    """A Workload on one card, before any clock is chosen."""

    workload: Workload
    gpu: Gpu
    residency: Residency
    traffic: Traffic
    phases: tuple[PhaseDemand, ...]
    costs: tuple[AccessCost, ...]
    instructions: float
    """All warp instructions of the launch."""
    l1_miss_share: float
    l1_split_share: float

    @property
    def barrier_cycles(self) -> float:
        """What one barrier costs a block."""
        return (
            self.gpu.barrier_cycles + self.gpu.barrier_warp_cycles * self.workload.warps_per_block
        )


def demand(workload: Workload, gpu: Gpu) -> Demand:
    """Count everything that the time depends on."""
    resident = residency(gpu, workload.threads, workload.registers, workload.shared_bytes)
    by_phase = [tuple(map(access_cost, phase.accesses)) for phase in workload.phases]
    costs = tuple(cost for phase_costs in by_phase for cost in phase_costs)
    moved = traffic(workload, costs, gpu, resident)
    missed = min(1, moved.l1_miss_bytes / SECTOR_BYTES / max(1, _sectors(costs, "load")))
    split = min(1, gpu.l1_hits_split + gpu.l1_misses_split * missed)
    phases = tuple(
        _phase(workload, gpu, moved, costs, split, phase, own)
        for phase, own in zip(workload.phases, by_phase, strict=True)
    )
    instructions = sum(sum(phase.instructions.values()) for phase in workload.phases)
    instructions += sum(cost.requests for cost in costs)
    return Demand(workload, gpu, resident, moved, phases, costs, instructions, missed, split)


def _sectors(costs: Iterable[AccessCost], op: str) -> float:
    return sum(cost.sectors for cost in costs if cost.access.op == op)


def _share(costs: Iterable[AccessCost], all_costs: Iterable[AccessCost], *ops: str) -> float:
    """A phase's part of the launch's sectors of some kinds."""
    own, whole = (sum(c.sectors for c in each if c.access.op in ops) for each in (costs, all_costs))
    return own / max(1, whole)


def _atomic_cycles(workload: Workload, costs: Iterable[AccessCost], wave: int, gpu: Gpu) -> float:
    """L2 does atomics itself. A line takes them one after another, and so does a slice."""
    atomics = select(costs, "global", "atomic")
    if not atomics:
        return 0
    streams = [stream for stream in workload.streams if stream.op == "atomic"]

    each_bytes = sum(footprint_bytes(stream, stream.loop_axes, LINE_BYTES) for stream in streams)
    lines = max(1, min(wave * each_bytes, launch_bytes(streams, LINE_BYTES)) / LINE_BYTES)
    passes = sum(cost.lines + cost.repeats for cost in atomics)
    turns = passes + sum(cost.sectors + cost.repeats for cost in atomics)
    slices = min(1 + (lines - 1) / _SLICE_LINES, gpu.l2_bytes_per_cycle / gpu.l2_atomic_bytes)
    return max(turns / slices, passes * gpu.atomic_repeat_cycles / lines)


def _phase(
    workload: Workload,
    gpu: Gpu,
    moved: Traffic,
    all_costs: Sequence[AccessCost],
    split: float,
    phase: Phase,
    costs: tuple[AccessCost, ...],
) -> PhaseDemand:
    blocks, warps = workload.blocks, workload.warps_per_block
    reads, writes = (_share(costs, all_costs, op) / blocks for op in ("load", "store"))
    requests = sum(cost.requests for cost in costs)
    plain = sum(phase.instructions.values())
    issue = (plain + requests + extra_slots(phase, costs, gpu)) / gpu.schedulers_per_sm / blocks
    math = _math_cycles(workload, phase, gpu) / blocks

    shuffles = phase.instructions.get("shuffle", 0)
    turns = sum(cost.passes(split) for cost in costs if cost.access.space != "constant") + shuffles
    slots = requests + shuffles
    slots += gpu.l1_address_slots * sum(cost.spread_requests for cost in select(costs, "global"))
    controls = phase.barriers + (START_WAVEFRONTS if phase is workload.phases[0] else 0)
    turns = turns / blocks + controls * warps
    l1 = max(
        laws.l1_cycles_per_block(turns, gpu.l1_bytes_per_cycle),
        slots / blocks / gpu.l1_requests_per_cycle,
        # The constant cache works beside L1.
        sum(cost.wavefronts for cost in select(costs, "constant")) / blocks,
    )

    read_bytes = max(moved.l2_read_bytes, moved.l2_read_requests * gpu.l2_request_bytes)
    write_bytes = max(moved.l2_write_bytes, moved.l2_write_requests * gpu.l2_write_request_bytes)
    write_bytes += gpu.l2_partial_gain * moved.l2_partial_bytes
    l2 = (reads * read_bytes + writes * write_bytes / gpu.l2_write_share) / gpu.l2_bytes_per_cycle
    l2 += _atomic_cycles(workload, costs, moved.wave_blocks, gpu) / blocks
    # The link carries one request or one sector of a store each cycle.
    port = reads * moved.l2_read_requests + writes * moved.l2_write_bytes / SECTOR_BYTES
    read_s, write_s = _dram_seconds(moved, gpu)

    longest = max(
        gpu.schedulers_per_sm * max(issue, math) / warps,
        phase.dependent_math * gpu.math_latency_cycles,
        phase.dependent_multiplies * gpu.wmma_latency_cycles,
        phase.schedule_cycles,
        _OWN_TURN_CYCLES * l1 / warps,
    )
    chain = longest + phase.shared_trips * gpu.shared_latency_cycles
    if not phase.schedule_cycles:
        chain += WAIT_CYCLES * spaced_instructions(phase) / (blocks * warps)
    # A store that fills part of a sector reads DRAM too, so a kernel may read without loading.
    writing = _share(costs, all_costs, "store", "atomic")
    reading = _share(costs, all_costs, "load", "atomic") if moved.fetches else writing
    dram_s = (reading * read_s + writing * write_s) / blocks
    index = workload.phases.index(phase)
    waited = trip(workload, gpu, moved, index)
    return PhaseDemand(phase, costs, issue, math, l1, l2, port, dram_s, chain, waited)


def extra_slots(phase: Phase, costs: Iterable[AccessCost], gpu: Gpu) -> float:
    """Issue slots lost while operands and addresses are read from the register banks."""
    slots = gpu.global_extra_slots * sum(cost.requests for cost in select(costs, "global"))
    if phase.bank_conflicts is not None:
        return slots + gpu.bank_conflict_slots * phase.bank_conflicts
    return slots + gpu.fp32_extra_slots * phase.instructions.get("fp32", 0)


def spaced_instructions(phase: Phase) -> float:
    """Instructions that a warp cannot issue back to back."""
    return sum(count for pipe, count in phase.instructions.items() if pipe not in ("fp32", "dp4a"))


def _math_cycles(workload: Workload, phase: Phase, gpu: Gpu) -> float:
    """The busiest pipe. dp4a runs on the integer one."""

    def cycles(pipe: Pipe, lanes: float) -> float:
        return phase.instructions.get(pipe, 0) * WARP_LANES / lanes

    return max(
        cycles("fp32", gpu.fp32_lanes) + cycles("int_multiply", gpu.fp32_lanes),
        cycles("int_multiply", gpu.int32_lanes),
        cycles("fp64", gpu.fp64_lanes),
        cycles("fp16", gpu.fp16_lanes / 2),
        cycles("sfu", gpu.sfu_lanes),
        cycles("int32", gpu.int32_lanes) + cycles("dp4a", gpu.dp4a_lanes),
        phase.tensor_fmas / wmma_fmas_per_cycle(gpu, workload.tensor_types)
        if workload.tensor_types
        else 0,
    )


def wmma_fmas_per_cycle(gpu: Gpu, types: tuple[str, str]) -> float:
    """What warp-level multiplies reach on one SM."""
    share = gpu.wmma_int8_share if types[0] == "int8" else gpu.wmma_fp16_share
    return share * gpu.tensor_fmas_per_cycle(*types)


def _dram_seconds(moved: Traffic, gpu: Gpu) -> tuple[float, float]:
    """For all reads and all writes. Turning the bus round between them costs time."""
    read_bytes, write_bytes = moved.dram_read_bytes, moved.dram_write_bytes
    mixed = 2 * min(read_bytes, write_bytes) / max(1, read_bytes + write_bytes)
    byte_s = (mixed + (1 - mixed) / gpu.dram_read_gain) / gpu.dram_achieved_bytes_per_s
    read_bytes *= 1 + moved.scattered * (1 / gpu.dram_scattered_share - 1)
    return moved.uncached * read_bytes * byte_s, moved.uncached * write_bytes * byte_s
