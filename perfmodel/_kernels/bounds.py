"""The registers that operators/bounds.cuh holds a kernel to."""

from perfmodel._integers import round_up
from perfmodel._kernels.registers import Budget

_FILE_REGISTERS = 65536
_MOST_REGISTERS = 248
_GRANULE = 8
# With this many, any SM holds all its threads, so there is no gain in fewer.
_LEAN_REGISTERS = 32


def bounded(wanted: int, threads: int) -> Budget:
    """What a thread wants, in the units that registers are handed out in, if one block fits."""
    registers = max(_LEAN_REGISTERS, round_up(wanted, _GRANULE))
    return Budget(wanted, min(registers, _FILE_REGISTERS // threads, _MOST_REGISTERS), 1)
