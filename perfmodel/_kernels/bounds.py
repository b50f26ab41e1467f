"""The registers that operators/bounds.cuh holds a kernel to."""

from perfmodel._integers import round_up
from perfmodel._kernels.registers import Budget
from perfmodel._warp.costs import WARP_LANES

_FILE_REGISTERS = 65536
_MOST_REGISTERS = 248
_GRANULE = 8
_SCHEDULERS = 4
# With this many, any SM holds all its threads, so there is no gain in fewer.
_LEAN_REGISTERS = 32


def bounded(wanted: int, threads: int) -> Budget:
    """What a thread wants, in the units that registers are handed out in, if one block fits."""
    registers = max(_LEAN_REGISTERS, round_up(wanted, _GRANULE))
    return Budget(wanted, min(registers, _FILE_REGISTERS // threads, _MOST_REGISTERS), 1)


def granted(registers: int, threads: int) -> int:
    """The most registers that leave room for as many blocks. The bound is stated in blocks."""
    scheduler_registers = _FILE_REGISTERS // _SCHEDULERS // WARP_LANES
    block_warps = threads // WARP_LANES // _SCHEDULERS
    warps = scheduler_registers // registers // block_warps * block_warps
    return min(scheduler_registers // warps // _GRANULE * _GRANULE, _MOST_REGISTERS)
