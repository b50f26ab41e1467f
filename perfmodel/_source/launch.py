"""Executes blocks of one launch of a program."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from perfmodel._integers import pieces_of
from perfmodel._source import INDEX_RANGE, bits, passes, sampling
from perfmodel._source.bits import LANE, U32
from perfmodel._source.flow import Flow
from perfmodel._source.machine import EVERY_LANE, Machine, Unknown, compact
from perfmodel._source.program import BUFFER_BITS, FIRST_POINTER, Array, parameter_word
from perfmodel._source.sampling import Run, Sample
from perfmodel._source.trace import Doubt, Trace
from perfmodel._warp.costs import WARP_LANES, WORD_BYTES


class Launch(NamedTuple):
    """A launch's shape, each with three axes, and its arguments."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int
    arguments: bytes
    pointer_offsets: tuple[int, ...]
    missing: Mapping[str, range]
    """The bytes of each argument that was not given."""
    axes: str = "xyz"
    """What the code calls each axis. "yxz" runs it as if x and y were exchanged in its source."""

    index_range: int = INDEX_RANGE
    """Loaded integers are taken to be random below this."""

    @property
    def warps(self) -> int:
        """In a block."""
        return pieces_of(math.prod(self.block), WARP_LANES)


def execute(flow: Flow, launch: Launch, exhaustive: bool = False) -> Sample:
    """A sample of the launch, or with `exhaustive` every pass of every block."""
    lore = passes.Lore(skip=not exhaustive)
    thread = np.arange(launch.warps * WARP_LANES, dtype=U32).reshape(1, -1, WARP_LANES)
    threads = compact(thread < math.prod(launch.block))
    fixed = {**flow.program.constants, **_argument_words(launch), "laneid": LANE}
    fixed["warpid"] = thread[..., :1] // U32(WARP_LANES)
    fixed["dynamic_shared"] = bits.constant(launch.dynamic_shared_bytes)
    for axis, side, blocks in zip(launch.axes, launch.block, launch.grid, strict=True):
        thread, index = np.divmod(thread, U32(side))
        fixed[f"tid.{axis}"] = compact(index)
        fixed[f"ntid.{axis}"], fixed[f"nctaid.{axis}"] = bits.constant(side), bits.constant(blocks)
    unknown = {
        parameter_word(offset - offset % WORD_BYTES): Unknown(
            EVERY_LANE, frozenset([Doubt("argument", None, name)])
        )
        for name, offsets in launch.missing.items()
        for offset in offsets
    }

    def run(blocks: Array) -> Run:
        ids = {
            f"ctaid.{a}": compact(blocks[:, i, None, None].astype(U32))
            for i, a in enumerate(launch.axes)
        }
        work = 0.0
        while True:
            machine = Machine(
                flow, Trace(blocks, launch.warps), fixed | ids, unknown, threads, launch.index_range
            )
            machine.work = work
            try:
                passes.run(machine, lore)
            except passes.WrongGuessError:
                work = machine.work
                continue
            return Run(machine.trace, _totals(flow, machine.trace), machine.work - work)

    if exhaustive:
        return sampling.every_block(launch.grid, run)
    return sampling.sample(launch.grid, launch.warps, run)


def _argument_words(launch: Launch) -> dict[str, Array]:
    data = bytearray(launch.arguments) + bytes(-len(launch.arguments) % WORD_BYTES)
    for number, offset in enumerate(launch.pointer_offsets):
        data[offset : offset + 8] = (FIRST_POINTER + number << BUFFER_BITS).to_bytes(8, "little")
    words: Iterable[int] = np.frombuffer(data, "<u4").tolist()
    return {parameter_word(WORD_BYTES * at): bits.constant(word) for at, word in enumerate(words)}


def _totals(flow: Flow, trace: Trace) -> Array:
    """For each block: its instructions, and its lanes' loads, stores and other requests."""
    totals = np.zeros((4, len(trace.blocks), trace.warps))
    for index, runs in trace.runs.items():
        totals[0] += runs * len(flow.blocks[index].instructions)
    for site, requests in trace.requests.items():
        row = 3 if site.space != "global" else 1 if site.memory.op == "load" else 2
        totals[row] += sum(request.weight * request.patterns.lanes for request in requests)
    return totals.sum(axis=2).T
