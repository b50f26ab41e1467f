"""What the assembler does to branches and loops: it predicates, hoists and unrolls."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from perfmodel._source.program import EXIT, Guard
from perfmodel._source.ptx_code import (
    ACCESSES,
    COLLECTIVES,
    FENCES,
    LOADS,
    STORES,
    Op,
    basic_blocks,
    may_overlap,
    signed,
    stable_registers,
    temporary,
    type_bits,
)
from perfmodel._source.ptx_integers import relation
from perfmodel._source.ptx_simplify import constant_step

UNROLL = 4
# The limits are fitted to the machine code of the validation corpus, in machine instructions.
_UNROLLED_SLOTS = 50
_PREDICATED_SLOTS = 7
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_SWAPPED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def _opposite(guard: Guard) -> Guard:
    return Guard(guard.register, not guard.value)


def _slots(ops: list[Op]) -> float:
    return sum(sum(op.cost.values()) for op in ops)


def tidied(code: list[Op]) -> list[Op]:
    """Without branches to branches or to the next line, unused labels, and what cannot run."""
    while True:
        leads: dict[str, Op] = {}
        following = code[-1]
        for op in reversed(code):
            if op.opcode == "label":
                leads[op.label] = following
            else:
                following = op
        for op in code:
            lead = leads.get(op.label) if op.opcode == "bra" else None
            if lead and lead.opcode == "bra" and not lead.guard and not lead.has("trap"):
                op.label = lead.label
        used = {op.label for op in code if op.opcode == "bra"}
        kept: list[Op] = []
        for op in code:
            if op.opcode == "label":
                if op.label in used:
                    _arrive(kept, op)
            elif not kept or kept[-1].opcode != "bra" or kept[-1].guard:
                kept.append(op)
        if len(kept) == len(code):
            return kept
        code = kept


def _arrive(kept: list[Op], label: Op) -> None:
    last = [op for op in kept[-2:] if op.opcode == "bra"]
    if last and last[-1] is kept[-1] and last[-1].label == label.label:
        kept.pop()
    elif len(last) == 2 and last[0].label == label.label and last[0].guard and not last[1].guard:
        if not last[1].has("trap"):
            kept[-2:] = [replace(last[1], guard=_opposite(last[0].guard))]
    kept.append(label)


def _simple_loops(code: list[Op]) -> Iterator[tuple[list[Op], bool]]:
    """Each block, and whether it is a loop that is entered only from above."""
    uses = Counter(op.label for op in code if op.opcode == "bra")
    for block in basic_blocks(code):
        first, last = block[0], block[-1]
        closed = first.opcode == "label" and last.opcode == "bra" and first.label == last.label
        yield block, closed and uses[first.label] == 1 and last.guard is not None


def with_invariants_hoisted(code: list[Op]) -> list[Op]:
    """What is the same in every pass of an innermost loop runs once before it."""
    stable, result = stable_registers(code), []
    for block, is_loop in _simple_loops(code):
        if not is_loop:
            result += block
            continue
        changing = {name for op in block for name in op.targets}
        stores = [op for op in block if op.opcode in STORES or op.opcode in FENCES]
        body = []
        for op in block:
            loads = op.opcode == "ld" and op.is_plain_access
            fixed = changing.isdisjoint(op.reads) and stable.issuperset(op.targets)
            if fixed and (
                op.is_pure or (loads and not any(may_overlap(op, s, False) for s in stores))
            ):
                result.append(op)
                changing.difference_update(op.targets)
            else:
                body.append(op)
        result += body
    return result


def unrolled(code: list[Op]) -> list[Op]:
    """A short counted loop that loads runs four passes at a time, while as many are left."""
    result = []
    for block, is_loop in _simple_loops(code):
        loads = any(op.opcode in LOADS and not op.is_pure for op in block)
        barred = any(op.opcode in FENCES or op.opcode == "nounroll" for op in block)
        wanted = is_loop and loads and not barred and _slots(block) <= _UNROLLED_SLOTS
        result += (_unroll(block) if wanted else None) or block
    return result


def _unroll(block: list[Op]) -> list[Op] | None:
    head, *body, back = block
    writes = Counter(name for op in body for name in op.targets)
    makers = {op.targets[0]: op for op in body if op.targets and not op.guard}
    makers = {name: op for name, op in makers.items() if writes[name] == 1}
    test = makers.get(back.guard.register) if back.guard else None
    if not back.guard or not test or test.opcode != "setp" or len(test.sources) != 2:
        return None
    if test.type not in ("s32", "u32", "b32") or not (goes_on := relation(test)):
        return None
    counter, bound = test.sources
    goes_on = goes_on if back.guard.value else _OPPOSITE[goes_on]
    if bound in writes:
        counter, bound, goes_on = bound, counter, _SWAPPED[goes_on]
    maker = makers.get(str(counter))
    step = maker and constant_step(maker)
    if bound in writes or not maker or not step or step[0] != counter or not step[1]:
        return None
    stride = step[1]
    if goes_on not in (("lt", "le", "ne") if stride > 0 else ("gt", "ge", "ne")):
        return None
    # All but the last of the coming tests must pass.
    ahead = UNROLL - 2 + (body.index(maker) < body.index(test))
    margin = abs(stride) * ahead - (goes_on in ("le", "ge"))
    if margin != signed(margin, type_bits(test.type)):
        return None
    left, enough = temporary(32), temporary(1)
    ends = (bound, counter) if stride > 0 else (counter, bound)

    def check() -> list[Op]:
        return [
            test.then("sub.s32", [left], *ends),
            test.then("setp.gt.s32", [enough], left, margin),
        ]

    wide, done = f"{head.label}/unrolled", f"{head.label}/done"
    return [
        *check(),
        replace(back, guard=Guard(enough, False)),
        replace(head, label=wide),
        *(replace(op) for _ in range(UNROLL) for op in body),
        *check(),
        replace(back, guard=Guard(enough, True), label=wide),
        replace(back, guard=_opposite(back.guard), label=done),
        *block,
        replace(head, label=done),
    ]


def predicated(code: list[Op]) -> list[Op]:
    """A short arm of a branch runs under a guard instead, in every warp."""
    uses = Counter(op.label for op in code if op.opcode == "bra")
    result: list[Op] = []
    for op in code:
        if op.opcode == "label":
            uses[op.label] -= _convert(result, op.label, uses)
        if op.opcode != "label" or uses[op.label]:
            result.append(op)
    return result


def _arm(code: list[Op], end: int) -> int:
    """Where the straight run that ends before `end` starts."""
    start = end
    while start and code[start - 1].opcode not in ("label", "bra"):
        start -= 1
    return start


def _convert(code: list[Op], label: str, uses: Counter[str]) -> bool:
    """Rewrite an `if` or an `if`-`else` that ends here, and say whether one did."""
    start = _arm(code, len(code))
    arms = [code[start:]]
    if start > 2 and code[start - 1].opcode == "label":
        other, jump = code[start - 1], code[start - 2]
        if jump.opcode != "bra" or jump.guard or jump.label != label or uses[other.label] != 1:
            return False
        label, end = other.label, start - 2
        start = _arm(code, end)
        arms.insert(0, code[start:end])
    branch = code[start - 1] if start else None
    if not branch or branch.opcode != "bra" or branch.label != label or not branch.guard:
        return False
    if label == EXIT or not all(_can_guard(arm, branch.guard) for arm in arms):
        return False
    guards = _opposite(branch.guard), branch.guard
    code[start - 1 :] = [
        replace(op, guard=g) for arm, g in zip(arms, guards, strict=False) for op in arm
    ]
    return True


def _can_guard(arm: list[Op], guard: Guard) -> bool:
    for op in arm:
        expands = sum(op.cost.values()) > 4 or op.opcode in COLLECTIVES or op.opcode == "hint"
        if op.guard or guard.register in op.targets or op.opcode in FENCES or expands:
            return False
    bonus = 2 * any(op.opcode in ACCESSES and op.space == "global" for op in arm)
    return _slots(arm) <= _PREDICATED_SLOTS + bonus
