"""The measurement record: what `validate` saves. Format 1 must open in every later release."""

import json
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from perfmodel._errors import InputError, quote
from perfmodel._files import PathLike, read_text, write_text
from perfmodel._kernels.catalog import make_case
from perfmodel._kernels.kernel import Case
from perfmodel._result import Result

FORMAT_VERSION = 1
MAX_BYTES = 8 * 2**20
MAX_MEASUREMENTS = 5000

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Measurement(Result):
    """One timed launch. `settings` is whole, so a later change of default cannot alter it."""

    kernel: str
    dtype: str
    sizes: dict[Literal["m", "n", "k"], int]
    settings: dict[str, int]
    seconds: Annotated[float, Field(ge=1e-9, le=1e6, allow_inf_nan=False)]
    spread: _Amount
    """The range of the launches' times, as a fraction of their median."""
    launches: int
    clock_hz: _Amount
    registers: int | None = None
    counters: dict[str, _Amount] = Field(default_factory=dict)
    stalls: dict[str, _Amount] = Field(default_factory=dict)

    def case(self) -> Case:
        """What was launched."""
        m, n, k = (self.sizes.get(name) for name in ("m", "n", "k"))
        case = make_case(self.kernel, self.dtype, None, m, n, k, self.settings)
        if missing := [*case.sizes.keys() - self.sizes, *case.settings.keys() - self.settings]:
            raise InputError(f"it does not give {', '.join(sorted(missing))}.")
        return case


class Card(Result):
    """The card as its driver describes it."""

    name: str
    compute_capability: str
    sm_count: int
    rated_clock_hz: _Amount
    memory_clock_hz: _Amount


class Record(Result):
    """Measurements from one run on one card."""

    format_version: Literal[1]
    gpu: str | None
    """The listed card that this is, if any."""
    card: Card
    software: dict[str, str]
    date: str
    method: str
    fitted: bool = False
    """Whether any of the model's constants were fitted to these measurements."""
    measurements: Annotated[
        tuple[Measurement, ...], Field(min_length=1, max_length=MAX_MEASUREMENTS)
    ]


def parse_record(text: str, name: str) -> Record:
    """A record from JSON text. `name` is for messages."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a record.") from None
    except ValueError as error:
        raise InputError(f"{name} is not JSON: {error}.") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if type(version) is not int:
        raise InputError(f"{name} has no whole format_version. Give a file that `validate` saved.")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{name} has format_version {quote(version)}, and this perfmodel reads "
            f"{FORMAT_VERSION}. Upgrade perfmodel."
        )
    try:
        return Record.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = quote(".".join(map(str, first["loc"])))
        raise InputError(f"{name}: {place}: {first['msg'].lower()}.") from None


def read_record(path: PathLike) -> Record:
    """A record that a user saved."""
    return parse_record(read_text(path, MAX_BYTES), str(path))


def write_record(path: PathLike, record: Record) -> None:
    """Save a record, with one measurement on each line."""
    head = record.model_dump(mode="json", exclude={"measurements"})
    lines = (
        json.dumps(m.model_dump(mode="json", exclude_defaults=True)) for m in record.measurements
    )
    opening = json.dumps(head, indent=1).removesuffix("\n}")
    write_text(path, opening + ',\n "measurements": [\n' + ",\n".join(lines) + "\n ]\n}\n")


def shipped_records() -> Iterator[tuple[str, Record]]:
    """Our own records, each with its set: the part of its file name after the card."""
    folder = files("perfmodel.validation") / "records"
    for file in sorted(folder.iterdir(), key=lambda entry: entry.name):
        card, _, name = file.name.removesuffix(".json").rpartition("-")
        if card and file.name.endswith(".json"):
            yield name, parse_record(file.read_text("utf-8"), file.name)


def recorded_seconds(cases: Iterable[Case], gpu_key: str | None) -> dict[Case, float]:
    """Our own time for each of these cases that we have measured on a listed card."""
    ours = [m for _, r in shipped_records() if r.gpu and r.gpu == gpu_key for m in r.measurements]
    times = {_key(m.kernel, m.dtype, m.sizes, m.settings): m.seconds for m in reversed(ours)}
    keys = {case: _key(case.kernel.name, case.dtype, case.sizes, case.settings) for case in cases}
    return {case: times[key] for case, key in keys.items() if key in times}


def _key(kernel: str, dtype: str, *values: Mapping[Any, int]) -> tuple[object, ...]:
    return kernel, dtype, *(frozenset(each.items()) for each in values)
