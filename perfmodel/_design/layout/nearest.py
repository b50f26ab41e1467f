"""The nearest plans that fit a card: fewer stages or a smaller tile, in few changes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from perfmodel._design.layout.fit import fit, total_bytes
from perfmodel._design.layout.plan import Plan
from perfmodel._design.layout.plan_file import MAX_STAGES, read_plan, with_constants
from perfmodel._design.layout.results import SmallerPlan
from perfmodel._design.layout.trace import Trace, trace_plan
from perfmodel._errors import InputError
from perfmodel._hardware.spec import Gpu

_SHOWN_PLANS = 3
_MOST_TRIES = 600
_MOST_TRACED_INSTRUCTIONS = 2**18
_TILE_STEP = 16
_SHAPE_KEYS = ("stages", "rows", "cols")


@dataclass(frozen=True)
class _Knob:
    """A constant, or a key that several buffers have at one value."""

    name: str
    value: int
    moves: str
    """The last of stages, rows and cols that it changes. The later, the less welcome."""
    buffers: tuple[int, ...] = ()
    is_constant: bool = False

    @property
    def checkable(self) -> bool:
        """Whether the accesses can follow it. A literal size leaves their loops behind."""
        return self.is_constant or self.moves == "stages"

    def smaller(self) -> list[int]:
        if self.moves == "stages":
            return list(range(min(self.value - 1, MAX_STAGES), 0, -1))
        step = max(_TILE_STEP, 1 << max(self.value.bit_length() - 5, 0))
        halves = (self.value >> shift for shift in range(1, self.value.bit_length()))
        return sorted({*range(step, self.value, step), *halves}, reverse=True)

    def turned(self, document: Mapping[str, Any], value: int) -> Mapping[str, Any]:
        if self.is_constant:
            return with_constants(document, {self.name: value})
        buffers = [
            {**entries, self.name: value} if position in self.buffers else entries
            for position, entries in enumerate(document["buffer"])
        ]
        return {**document, "buffer": buffers}


@dataclass(frozen=True)
class _Variant:
    plan: Plan
    turns: dict[_Knob, int]

    @property
    def checkable(self) -> bool:
        return all(knob.checkable for knob in self.turns)


class Shrinker:
    """Tries smaller versions of one plan, within a budget."""

    def __init__(self, plan: Plan, traces: Sequence[Sequence[Trace]]) -> None:
        self._plan, self._covers = plan, _covers(traces)
        self._tries = self._instructions = 0

    def nearest(self, gpu: Gpu) -> tuple[SmallerPlan, ...]:
        """Single changes that fit. If there is none, the same after the most useful change."""
        self._tries, self._instructions = _MOST_TRIES, _MOST_TRACED_INSTRUCTIONS
        knobs = list(_knobs(self._plan))
        variant: _Variant | None = _Variant(self._plan, {})
        while variant:
            found = [
                (knob.moves == "cols", -_bytes(fitting.plan), position, fitting)
                for position, knob in enumerate(knobs)
                if (fitting := self._largest(variant, knob, gpu.max_shared_bytes_per_block))
            ]
            if found:
                return tuple(self._describe(v, gpu) for *_, v in sorted(found)[:_SHOWN_PLANS])
            variant = self._halve_one(variant, knobs)
        return ()

    def _largest(self, start: _Variant, knob: _Knob, limit_bytes: int) -> _Variant | None:
        values = [value for value in knob.smaller() if value < start.turns.get(knob, knob.value)]
        if not knob.checkable:
            values = [value for value in values if value >= min(knob.value, _TILE_STEP) // 2]
        # Trying the smallest value first rules out most knobs at once.
        least = self._turn(start, knob, values[-1]) if values else None
        if least and _bytes_without_gaps(least.plan) > limit_bytes:
            return None
        for value in values:
            variant = self._turn(start, knob, value)
            if variant and self._works(variant, limit_bytes):
                return variant
        return None

    def _halve_one(self, start: _Variant, knobs: list[_Knob]) -> _Variant | None:
        before_bytes, halved = _bytes(start.plan), []
        for position, knob in enumerate(knobs):
            value = start.turns.get(knob, knob.value) // 2
            variant = self._turn(start, knob, value) if value else None
            if variant and self._works(variant, before_bytes - 1):
                halved.append((knob.moves == "cols", _bytes(variant.plan), position, variant))
        return min(halved)[-1] if halved else None

    def _turn(self, start: _Variant, knob: _Knob, value: int) -> _Variant | None:
        self._tries -= 1
        plan = _read(knob.turned(start.plan.document, value)) if self._tries > 0 else None
        return _Variant(plan, {**start.turns, knob: value}) if plan else None

    def _works(self, variant: _Variant, limit_bytes: int) -> bool:
        plan = variant.plan
        try:
            if _bytes_without_gaps(plan) > limit_bytes or _bytes(plan) > limit_bytes:
                return False
            if not variant.checkable or not any(knob.is_constant for knob in variant.turns):
                return True
            self._instructions -= sum(
                buffer.constants["warps"] * access.iterations
                for buffer in plan.buffers
                for access in buffer.accesses
            )
            # A tile that the loops no longer divide would be left partly unread.
            return self._instructions > 0 and _covers(trace_plan(plan)) >= self._covers
        except InputError:
            return False

    def _describe(self, variant: _Variant, gpu: Gpu) -> SmallerPlan:
        changes = []
        for knob, value in variant.turns.items():
            names = " and ".join(self._plan.buffers[position].name for position in knob.buffers)
            changes.append(f"{knob.name} = {value}{f' in {names}' * bool(names)}")
        return SmallerPlan(
            changes=tuple(changes),
            accesses_checked=variant.checkable,
            fit=fit(variant.plan, gpu, _bytes(variant.plan)),
        )


def _bytes(plan: Plan) -> int:
    return total_bytes(plan, plan.layouts)


def _bytes_without_gaps(plan: Plan) -> int:
    return total_bytes(plan, [None] * len(plan.buffers))


def _covers(traces: Sequence[Sequence[Trace]]) -> set[str]:
    """The accesses that move their whole tile."""
    return {trace.access.where for own in traces for trace in own if trace.touched.all()}


def _read(document: Mapping[str, Any]) -> Plan | None:
    try:
        return read_plan(document)
    except InputError:
        return None


def _knobs(plan: Plan) -> Iterator[_Knob]:
    for name, value in plan.constants.items():
        if not str(plan.document["constants"][name]).strip().isdigit() or value < 2:
            continue
        if halved := _read(with_constants(plan.document, {name: value // 2})):
            moved = [
                key
                for key in _SHAPE_KEYS
                for old, new in zip(plan.buffers, halved.buffers, strict=True)
                if getattr(new, key) < getattr(old, key)
            ]
            if moved:
                yield _Knob(name, value, moved[-1], is_constant=True)
    for key in _SHAPE_KEYS:
        # Buffers of one size, such as K and V, most likely have to keep to one size.
        alike: dict[int, list[int]] = defaultdict(list)
        for position, entries in enumerate(plan.document["buffer"]):
            if str(entries.get(key)).strip().isdigit():
                alike[getattr(plan.buffers[position], key)].append(position)
        for value, positions in alike.items():
            yield _Knob(key, value, key, tuple(positions))
