"""Runs a program's loops, skipping the passes that can be foreseen.

Once a loop's registers move by the same amount in each period of passes, any later pass can be
reached in one step, and each comparison says how many passes remain until it turns. A few passes
stand for that stretch, and the pass where it turns is run in full. What was foreseen is checked
in the passes that are run, and a wrong guess starts the run again without it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from perfmodel._errors import InputError
from perfmodel._source import bits
from perfmodel._source.bits import I64, U64
from perfmodel._source.flow import Loop
from perfmodel._source.machine import EVERY_LANE, ZERO, Machine, Unknown, compact
from perfmodel._source.program import Array, Compute
from perfmodel._source.trace import Doubt

MAX_WORK = 1_500_000
"""Steps of the executor in one run: about five seconds."""
DATA_PASSES = 32
"""A loop that only loaded data can end is cut off after so many passes."""

_PERIODS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
# Passes before giving up on a period for every register, and before looking far ahead for an end.
_PATIENCE, _LONG_PATIENCE = 2 * max(_PERIODS) + 2, 300
_NEVER, _FAR = 1 << 60, 1 << 16
_SAMPLE_WORK, _MOST_SAMPLES = 12_000, 64
_GOLDEN = (5**0.5 - 1) / 2


class WrongGuessError(Exception):
    """A loop did not go on as it began."""


@dataclass
class Lore:
    """What earlier runs of one launch found out."""

    skip: bool = True
    irregular: set[object] = field(default_factory=set)
    """Comparisons, and (loop, register) pairs, that do not move evenly; loops not to skip in."""


class _Pass(NamedTuple):
    """The carried registers and lanes at the start of a pass, and the comparisons of the last."""

    registers: dict[str, Array]
    mask: Array
    gaps: dict[Compute, tuple[Array, Array]]


class _Line(NamedTuple):
    """A comparison in one pass of the period: its last gap, and the change in each period."""

    test: Compute
    phase: int
    gap: Array
    slope: Array
    lanes: Array


def run(machine: Machine, lore: Lore) -> None:
    """Run the whole program."""
    with np.errstate(all="ignore"):
        _run(machine, machine.flow.body, lore)


def _run(machine: Machine, nodes: Iterable[int | Loop], lore: Lore) -> None:
    for node in nodes:
        if not isinstance(node, Loop):
            if node in machine.waiting:
                machine.run_block(node)
        elif not node.members.isdisjoint(machine.waiting):
            _Runner(machine, node, lore).run()


class _Runner:
    """One loop, from when lanes enter it until all have left."""

    def __init__(self, machine: Machine, loop: Loop, lore: Lore) -> None:
        self.machine, self.loop, self.lore = machine, loop, lore
        self.outer = machine.weight, machine.passes, machine.gaps
        self.position: Array = np.zeros((1, 1), I64)
        self.executed = self.skips = 0
        self.history: list[_Pass] = []
        self.looked_far = self.counted = False
        self.pass_work = 1.0

    def run(self) -> None:
        machine, loop = self.machine, self.loop
        machine.left_on_data.discard(loop)
        while not loop.members.isdisjoint(machine.waiting):
            self._remember()
            if not self._skip():
                long = self.executed >= DATA_PASSES - 1
                if long and loop in machine.left_on_data and not self.counted:
                    machine.cut_short.add(loop)
                self._pass()
        machine.cut_short.discard(loop)
        machine.weight, machine.passes, machine.gaps = self.outer

    def _pass(self) -> None:
        machine = self.machine
        if machine.work > MAX_WORK:
            raise InputError(
                f"the loop at {self.loop.place} had not ended within the limit of {MAX_WORK:,} "
                "steps, and its passes cannot be extrapolated. If it does end, try arguments that "
                "make it shorter."
            )
        machine.gaps, machine.passes = {}, (*self.outer[1], self.position)
        before = machine.work
        _run(machine, self.loop.body, self.lore)
        self.pass_work = max(self.pass_work, machine.work - before)
        self.position = self.position + 1
        self.executed += 1

    def _state(self) -> dict[str, Array]:
        """The carried registers, with the halves of a 64-bit number joined."""
        state = {name: self.machine.registers.get(name, ZERO) for name in self.loop.carried}
        for low, high in self.loop.pairs.items():
            if low in state and high in state:
                state[low] = bits.join(state[low], state.pop(high))
        return state

    def _remember(self) -> None:
        waiting = self.machine.waiting
        if self.loop.members.intersection(waiting) != {self.loop.head}:
            self.history.clear()
            return
        self.history.append(_Pass(self._state(), waiting[self.loop.head], self.machine.gaps))
        del self.history[:-_PATIENCE]
        if len(self.history) == 3 and not self.counted:
            ending = (line for line in self._lines(1) if line.test in self.loop.ending_tests)
            self.counted = bool(
                (_periods_ahead(list(ending), self.history[-1].mask) < _NEVER).all()
            )

    def _skip(self) -> bool:
        """Skip ahead if that is possible and worth it."""
        loop, history = self.loop, self.history
        if not self.lore.skip or loop in self.lore.irregular or len(history) < 3:
            return False
        # A loop that has resisted this long is tried only now and then.
        if len(history) == _PATIENCE and self.executed % (_PATIENCE * (1 + self.executed // 200)):
            return False
        found = self._period()
        if found is None:
            return False
        period, steps, stale = found
        mask = history[-1].mask
        lines = list(self._lines(period))
        ahead = _periods_ahead([line for line in lines if line.test in loop.ending_tests], mask)
        if (ahead == _NEVER).any():
            if loop in self.machine.left_on_data or self.executed < _LONG_PATIENCE:
                return False
            if self.looked_far:
                raise InputError(
                    f"the loop at {loop.place} never ends with these arguments: nothing that it "
                    "changes brings it nearer to an exit."
                )
            self.looked_far, ahead = True, np.minimum(ahead, _FAR)
        ahead = np.minimum(ahead, _periods_ahead(lines, mask))
        samples = self._samples(period)
        if ahead.max() <= max(samples, _LONG_PATIENCE // period * bool(stale)):
            return False
        for name in stale:
            self.machine.unknown[name] = Unknown(EVERY_LANE, frozenset([Doubt("loop", loop.place)]))
        self._sample(period, steps, lines, compact(np.maximum(ahead, samples)), samples)
        return True

    def _samples(self, period: int) -> int:
        """The periods to run of a stretch. An outermost loop takes as many as its work allows."""
        around = len(self.outer[1])
        if around:
            return 2 if around + self.loop.height == 2 and self.skips < 2 and period == 1 else 1
        affordable = int(_SAMPLE_WORK / 4 ** max(0, self.skips - 1) / self.pass_work / period)
        return min(_MOST_SAMPLES, 1 << max(affordable, 2 if self.skips < 2 else 1).bit_length() - 1)

    def _period(self) -> tuple[int, dict[str, Array], list[str]] | None:
        """The shortest period, each register's step in it, and the registers that have none."""
        machine, history = self.machine, self.history
        now, mask, _ = history[-1]
        known = [name for name in now if not machine.doubts([name], mask)]
        # After long enough, a loop with a count is taken to run to it, whatever else could end it.
        patient = self.executed < _LONG_PATIENCE or not self.counted
        ending = [name for name in known if name in self.loop.ending and patient]
        best = None
        for period in _PERIODS:
            if 2 * period >= len(history):
                break
            steps = {}
            first, second = history[-1 - 2 * period].registers, history[-1 - period].registers
            for name in known:
                machine.work += 3
                step = _step(second[name], now[name])
                even = _agree(step, _step(first[name], second[name]), mask)
                if even and (self.loop, name) not in self.lore.irregular:
                    steps[name] = compact(step)
            if len(steps) == len(known):
                return period, steps, []
            if all(name in steps for name in ending) and len(steps) > len(best[1] if best else ()):
                best = period, steps, [name for name in known if name not in steps]
        return best if len(history) == _PATIENCE else None

    def _lines(self, period: int) -> Iterable[_Line]:
        for phase in range(period):
            earlier = self.history[phase - 2 * period].gaps
            for test, (gap, lanes) in self.history[phase - period].gaps.items():
                if test not in earlier or test in self.lore.irregular:
                    continue
                # Others only choose among equal passes, which the samples cover anyway.
                if self.skips < 3 or test in self.loop.steering_tests:
                    before, lanes_before = earlier[test]
                    lanes = lanes & lanes_before & self.history[-1].mask
                    yield _Line(test, phase, gap, gap - before, lanes)

    def _sample(
        self, period: int, steps: dict[str, Array], lines: list[_Line], ahead: Array, samples: int
    ) -> None:
        """Run `samples` periods for the `ahead` that each warp has, and move past them all."""
        machine, loop = self.machine, self.loop
        skipping = self.history[-1].mask & (ahead > samples)[..., None]
        machine.weight = self.outer[0] * ahead / samples
        done = 0 * ahead
        machine.trace.extrapolated += 1
        for chosen in _spread(
            ahead, samples, len(machine.trace.blocks), machine.trace.extrapolated
        ):
            self._advance(steps, chosen - done, period, skipping)
            before = self._state()
            for phase in range(period):
                self._pass()
                self._check_tests([x for x in lines if x.phase == phase], chosen + 1, skipping)
            remaining = machine.waiting.get(loop.head, ~EVERY_LANE)
            if loop not in machine.left_on_data and (skipping & ~remaining).any():
                self.lore.irregular.add(loop)
                raise WrongGuessError
            skipping = skipping & remaining
            after = self._state()
            for name, step in steps.items():
                moved = _step(before[name], after[name])
                if not _agree(step, moved, skipping) and not machine.doubts([name], skipping):
                    self.lore.irregular.add((loop, name))
                    raise WrongGuessError
            done = chosen + 1
        self._advance(steps, ahead - done, period, skipping)
        machine.weight = self.outer[0]
        self.skips += 1
        self.history.clear()

    def _check_tests(self, lines: list[_Line], periods: Array, skipping: Array) -> None:
        for line in lines:
            if line.test not in self.machine.gaps:
                continue
            gap, lanes = self.machine.gaps[line.test]
            expected = line.gap + line.slope * periods[..., None]
            if not _agree(gap, expected, lanes & line.lanes & skipping):
                self.lore.irregular.add(line.test)
                if line.test in self.loop.ending_tests:
                    self.lore.irregular.add(self.loop)
                    raise WrongGuessError

    def _advance(self, steps: dict[str, Array], periods: Array, period: int, mask: Array) -> None:
        registers, state = self.machine.registers, self._state()
        times = compact(np.where(mask, periods[..., None], 0))
        for name, step in steps.items():
            if not step.any():
                continue
            if step.dtype == np.bool_:
                registers[name] = state[name] ^ (step & (times % 2 == 1))
                continue
            value = state[name] + step * times.astype(step.dtype)
            if name in self.loop.pairs and value.dtype == U64:
                registers[name], registers[self.loop.pairs[name]] = bits.halves(value)
            else:
                registers[name] = value
        self.position = self.position + period * periods


def _step(before: Array, after: Array) -> Array:
    if after.dtype == np.bool_:
        return after ^ before.astype(np.bool_)
    return after - before.astype(after.dtype, copy=False)


def _agree(a: Array, b: Array, mask: Array) -> bool:
    differ = a != b
    return not differ.any() or not (differ & mask).any()


def _periods_ahead(lines: list[_Line], mask: Array) -> Array:
    """For each warp, the coming periods in which no comparison turns. 0 if it has left."""
    ahead = np.where(mask.any(axis=2), _NEVER, 0)
    for line in lines:
        if not line.slope.any():
            continue
        left = -(line.gap + line.slope) * np.sign(line.slope)
        nearing = line.lanes & (line.slope != 0) & (left >= 0)
        periods = -(-left // np.maximum(np.abs(line.slope), 1))
        ahead = np.minimum(ahead, np.where(nearing, periods, _NEVER).min(axis=2))
    return ahead


def _spread(ahead: Array, samples: int, blocks: int, turn: int) -> Iterable[Array]:
    """One period from each of `samples` equal parts, in a different place for each block.

    Neighbours mirror each other, which is exact for work that grows evenly. Remainders take turns,
    which is exact for alignments that repeat every eight passes.
    """
    block = np.arange(blocks)[:, None]
    for sample in range(samples):
        start, end = ahead * sample // samples, ahead * (sample + 1) // samples
        share = ((block // 2 + sample // 2 * 3 + turn) * _GOLDEN + 0.5) % 1
        share = np.where((block + sample) % 2, 1 - share, share)
        chosen = np.minimum(start + ((end - start) * share).astype(I64), end - 1)
        yield with_remainder(chosen, start, end, block * samples + sample + turn)


def with_remainder(chosen: Array, start: Array, end: Array, remainder: Array) -> Array:
    """The nearest number to `chosen` with this remainder by 8, if the range holds one."""
    near = chosen + (remainder - chosen + 4) % 8 - 4
    near = np.where(near < start, near + 8, np.where(near >= end, near - 8, near))
    return np.where((start <= near) & (near < end), near, chosen)
