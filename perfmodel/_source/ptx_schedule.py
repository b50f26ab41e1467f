"""The order in which the assembler issues loads, and the registers that this takes."""

import re
from collections import defaultdict
from collections.abc import Iterator

from perfmodel._source.ptx_code import (
    ACCESSES,
    FENCES,
    LOADS,
    STORES,
    Op,
    basic_blocks,
    bits_of,
    liveness,
    may_overlap,
    written_once,
)

MAX_REGISTERS = 255
_REGISTER_FILE = 65536
# Fitted to the machine code of the validation corpus.
_WORDS_IN_FLIGHT = {"global": 16, "shared": 12}
_SPARE_REGISTERS = 6
_LOOK_AHEAD = 256
_STORES_CROSSED = 32


def scheduled(code: list[Op]) -> list[Op]:
    """Before a warp waits for one load, it issues the later ones that are ready."""
    return [op for block in basic_blocks(code) for op in _schedule(block)]


def _kind(op: Op) -> str | None:
    if op.opcode not in LOADS or op.is_pure:
        return None
    return "shared" if op.space == "shared" else "global"


def _words(names: tuple[str, ...] | set[str]) -> int:
    return sum((bits_of(name) + 16) // 32 for name in names)


def _predecessors(block: list[Op]) -> list[set[int]]:
    """What must come before each operation, if it is to move up."""
    writer: dict[str, int] = {}
    readers = defaultdict(list)
    stores: list[int] = []
    result = []
    for at, op in enumerate(block):
        before = {writer[name] for name in (*op.reads, *op.targets) if name in writer}
        for name in op.targets:
            before.update(readers.pop(name, ()))
        if _kind(op):
            before.update(stores[-_STORES_CROSSED - 1 : -_STORES_CROSSED])
            for index in stores[-_STORES_CROSSED:]:
                store, base = block[index], op.sources[0]
                same = store.sources[:1] == (base,) and writer.get(str(base), -1) < index
                if may_overlap(op, store, same):
                    before.add(index)
        if op.opcode in STORES or op.opcode in FENCES or (op.opcode == "ld" and op.has("acquire")):
            stores.append(at)
        for name in op.reads:
            readers[name].append(at)
        writer.update(dict.fromkeys(op.targets, at))
        result.append(before - {at})
    return result


def _schedule(block: list[Op]) -> Iterator[Op]:
    kinds = [_kind(op) for op in block]
    if sum(map(bool, kinds)) < 2:
        yield from block
        return
    before = _predecessors(block)
    issued: set[int] = set()
    flying: dict[str, set[str]] = {kind: set() for kind in _WORDS_IN_FLIGHT}
    for at, op in enumerate(block):
        if at in issued:
            continue
        for kind, pending in flying.items():
            if pending.isdisjoint(op.reads):
                continue
            # Operations that are stuck behind the wait, or that stay where they are.
            stuck: set[int] = set()
            waiting = flying["global"] | pending
            for later in range(at, min(at + _LOOK_AHEAD, len(block))):
                other = block[later]
                if later in issued:
                    continue
                movable = other.is_pure or kinds[later] == kind
                if (
                    not movable
                    or not before[later].isdisjoint(stuck)
                    or waiting.intersection(other.reads)
                ):
                    stuck.add(later)
                elif kinds[later]:
                    if _words(pending) >= _WORDS_IN_FLIGHT[kind] * max(
                        1, _words(other.targets) // 2
                    ):
                        break
                    for index in _needed(later, before, issued):
                        yield block[index]
                    pending.update(other.targets)
                    waiting.update(other.targets)
            pending.clear()
        issued.add(at)
        if kind_here := kinds[at]:
            flying[kind_here].update(op.targets)
        yield op


def _needed(load: int, before: list[set[int]], issued: set[int]) -> list[int]:
    """A load and what it still waits for, which are now marked as issued."""
    found = [load]
    issued.add(load)
    for index in found:
        more = before[index] - issued
        issued |= more
        found += more
    return sorted(found)


def registers_needed(code: list[Op], differing: set[str]) -> int:
    """From the most values that are live at once."""
    once, blocks = written_once(code), list(basic_blocks(code))
    # Arguments stay in the constant bank, and what follows from them in uniform registers.
    held = {name for op in code for name in op.targets if name in differing or name not in once}
    held |= {name for op in code if op.opcode in ACCESSES and not op.is_pure for name in op.targets}
    peak = 0
    for block, after in zip(blocks, liveness(blocks, once)[1], strict=True):
        live = after & held
        words = _words(live)
        for op in reversed(block):
            dead = {name for name in op.targets if name in live and (not op.guard or name in once)}
            # A long expansion has values of its own.
            peak = max(peak, words + min(int(sum(op.cost.values())) // 3, 12))
            live -= dead
            born = held.intersection(op.reads) - live
            live |= born
            words += _words(born) - _words(dead)
    return peak + _SPARE_REGISTERS


def register_limit(directives: str) -> int:
    """What a kernel's .maxnreg, .maxntid, .reqntid and .minnctapersm allow."""
    given = {
        name: [int(number) for number in re.findall(r"\d{1,9}", numbers)]
        for name, numbers in re.findall(r"\.(\w+)\s+(\d[\d\s,]*)", directives)
    }
    limit = min(MAX_REGISTERS, *given.get("maxnreg", []), MAX_REGISTERS)
    if sides := given.get("maxntid") or given.get("reqntid"):
        x, y, z = [*sides, 1, 1][:3]
        warps = -(-x * y * z // 32) * given.get("minnctapersm", [1])[0]
        # Each of four schedulers has a quarter of the file, given out eight registers at a time.
        limit = min(limit, _REGISTER_FILE // 4 // (32 * max(1, -(-warps // 4))) // 8 * 8)
    return max(limit, 16)
