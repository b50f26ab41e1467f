"""Where nothing in a space can run: why, and the nearest configuration that can."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

from perfmodel._design.tuning_results import Axis, Space
from perfmodel._design.tuning_search import Point, distance, estimate
from perfmodel._design.tuning_space import configured, members, setting_of, usual_values
from perfmodel._errors import InputError
from perfmodel._hardware.spec import Gpu
from perfmodel._kernels.kernel import Case

_MOST_TRIES = 50_000
_MANY_VALUES = 64
# What a doubling costs. Free settings move first, and the problem itself last.
_WEIGHTS = {"every value": 0.01, "powers of two": 0.01, "over": 1, "set": 1, "problem": 10}


def nothing_fits(base: Case, space: Space, gpu: Gpu) -> InputError:
    """The error for a space with no configuration that runs."""
    example = space.refusals[0]
    case = _nearest(base, space.axes, gpu)
    if case is None:
        return InputError(f"no configuration of {base.kernel.name} can run: {example.reason}")
    given = [axis for axis in space.axes if _WEIGHTS[axis.origin] >= 1]
    values = {axis.name: case[members(base.kernel, axis.name)[0]] for axis in given}
    moved = {axis.name: values[axis.name] for axis in given if values[axis.name] not in axis.values}
    whole = f"({_words(dict(case.settings))})"
    return InputError(
        f"no configuration with these settings can run on the {gpu.name}. With "
        f"{_words(example.settings)}, {example.reason} The nearest that works "
        + (f"has {_words(moved)} {whole}." if moved else f"is {whole}.")
    )


def _words(settings: dict[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _nearest(base: Case, axes: Sequence[Axis], gpu: Gpu) -> Case | None:
    for point in islice(_outwards([_priced(base, axis) for axis in axes]), _MOST_TRIES):
        case = configured(base, axes, point)
        try:
            case.kernel.check(case)
            estimate(case, gpu, None)
        except InputError:
            continue
        return case
    return None


def _priced(base: Case, axis: Axis) -> list[tuple[float, int]]:
    """An axis's possible values, each after the cost of moving to it, cheapest first."""
    setting, weight = setting_of(base.kernel, axis.name), _WEIGHTS[axis.origin]
    if weight < 1:
        return sorted((weight * distance(value, setting.default), value) for value in axis.values)
    many = len(setting.allowed) > _MANY_VALUES
    values = {*axis.values, *(usual_values(setting) if many else setting.allowed)}
    return sorted((weight * min(distance(v, given) for given in axis.values), v) for v in values)


def _outwards(axes: Sequence[Sequence[tuple[float, int]]]) -> Iterator[Point]:
    """Every combination, by rising total cost."""
    # Each is reached once, by raising its axes' positions from the first axis to the last.
    heap = [(0.0, (0,) * len(axes), 0)]
    while heap:
        cost, places, first = heapq.heappop(heap)
        yield tuple(axis[place][1] for axis, place in zip(axes, places, strict=True))
        for i in range(first, len(axes)):
            if (place := places[i] + 1) < len(axes[i]):
                step = axes[i][place][0] - axes[i][place - 1][0]
                heapq.heappush(heap, (cost + step, (*places[:i], place, *places[i + 1 :]), i))
