"""The built-in kernels by name and type, and the checks on what a user asks of them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from perfmodel._errors import InputError, choose, fold, quote, whole_number
from perfmodel._kernels.attention import Attention
from perfmodel._kernels.attention_unfused import UnfusedAttention
from perfmodel._kernels.convolutions import Conv2d
from perfmodel._kernels.epilogue import Epilogue
from perfmodel._kernels.kernel import DTYPES, Case, Kernel, Setting
from perfmodel._kernels.library import Cublas
from perfmodel._kernels.matmul import Coalesced, Naive, SharedTiles
from perfmodel._kernels.memory import ArrayOfStructs, SeparateArrays, StridedRead, VectorAdd
from perfmodel._kernels.rows import LayerNorm, RmsNorm, Softmax
from perfmodel._kernels.tensor_direct import TensorCoalesced, TensorNaive
from perfmodel._kernels.thread_tiles import DoubleBuffer, Dp4a, RegisterTiles
from perfmodel._kernels.transposes import TransposeNaive, TransposePadded, TransposeTile
from perfmodel._kernels.warp_tiles import TensorDoubleBuffer, TensorRegister, TensorShared

RUNGS = ("naive", "coalesced", "smem", "register", "double-buffer")
MAX_SIDE = 2**24
MAX_ELEMENTS = 2**40

_ANY_TYPE = (Cublas(), TransposeNaive(), TransposeTile(), TransposePadded())
_FP32 = (Naive(), Coalesced(), SharedTiles(), RegisterTiles(), DoubleBuffer())
_STREAMS = (VectorAdd(), StridedRead(), ArrayOfStructs(), SeparateArrays())
_TENSOR = (TensorNaive(), TensorCoalesced(), TensorShared(), TensorRegister(), TensorDoubleBuffer())
_OPERATORS = (Softmax(), LayerNorm(), RmsNorm(), Conv2d())
_BY_TYPE: dict[str, tuple[Kernel, ...]] = {
    "fp32": (*_FP32, *_ANY_TYPE, *_STREAMS, *_OPERATORS),
    "fp16": (*_TENSOR, *_ANY_TYPE, Epilogue(), Attention(), UnfusedAttention()),
    "int8": (*_TENSOR, Dp4a(), *_ANY_TYPE, Epilogue()),
    "uint8": (*_TENSOR, Dp4a()),
}
KERNELS = {dtype: {kernel.name: kernel for kernel in found} for dtype, found in _BY_TYPE.items()}
NAMES = tuple(dict.fromkeys(name for kernels in KERNELS.values() for name in kernels))
_ALIASES = {
    "colmajor": "coalesced",
    "strided": "strided-read",
    "aos": "aos-read",
    "soa": "soa-read",
}


def find_kernel(name: str, dtype: str | None) -> tuple[Kernel, str]:
    """A kernel and its type. With no type it is fp32, or the first that the kernel has."""
    chosen = _ALIASES.get(fold(str(name))) or choose("kernel", name, NAMES)
    types = [key for key, kernels in KERNELS.items() if chosen in kernels]
    if fold(str(name)) == "colmajor":
        types = ["int8", "uint8", "fp16"]
    dtype = types[0] if dtype is None else choose("type", dtype, DTYPES)
    if dtype not in types:
        raise InputError(f"{quote(name)} has no {dtype} form. Use --dtype {' or '.join(types)}.")
    return KERNELS[dtype][chosen], dtype


def make_case(
    kernel: str,
    dtype: str | None = None,
    size: int | None = None,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    settings: Mapping[str, int] | None = None,
) -> Case:
    """A checked case. `size` stands for each of m, n and k that is not given."""
    case = draft_case(kernel, dtype, size, m, n, k, settings)
    try:
        case.kernel.check(case)
    except InputError as error:
        raise InputError(f"{error} {_remedy(case)}") from None
    return case


def draft_case(
    kernel: str,
    dtype: str | None = None,
    size: int | None = None,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    settings: Mapping[str, int] | None = None,
) -> Case:
    """A case whose settings are each allowed, but may not go together."""
    found, dtype = find_kernel(kernel, dtype)
    largest = MAX_ELEMENTS if found.dimensions == "n" else MAX_SIDE
    side = found.default_size if size is None else whole_number("size", size, 1, largest)
    sizes = {}
    for name, value in (("m", m), ("n", n), ("k", k)):
        if name in found.dimensions:
            sizes[name] = side if value is None else whole_number(name, value, 1, largest)
        elif value is not None:
            has = " and ".join(found.dimensions)
            raise InputError(f"{found.name} has no size {name}. Give {has}, or size.")
    chosen = _settings(found, {} if settings is None else settings)
    return Case(found, dtype, sizes.get("m", 1), sizes["n"], sizes.get("k", 1), chosen)


def _remedy(case: Case) -> str:
    """The smallest change to one setting, or to the whole tile, that passes the checks."""
    settings = case.kernel.settings
    changes = [{name: value} for name, s in settings.items() for value in s.allowed]
    if "tile_m" in settings:
        changes += [{"tile_m": v, "tile_n": v} for v in settings["tile_m"].allowed]
    changes.sort(key=lambda c: max(abs(math.log((v + 1) / (case[n] + 1))) for n, v in c.items()))
    for change in changes:
        with suppress(InputError):
            case.kernel.check(replace(case, settings={**case.settings, **change}))
            words = " with ".join(f"{name}={value}" for name, value in change.items())
            return f"The nearest that works is {words}."
    return "No single change cures that: start from the defaults in `perfmodel kernels`."


def _settings(kernel: Kernel, given: object) -> dict[str, int]:
    if not isinstance(given, Mapping):
        raise InputError(f"settings must be a dict such as {{'tile': 16}}, not {quote(given)}.")
    if given and not kernel.settings:
        raise InputError(f"{kernel.name} has no settings. Leave out {quote(next(iter(given)))}.")
    values = {name: setting.default for name, setting in kernel.settings.items()}
    square = "tile_m" in values
    names = [*values, *(["tile"] if square else [])]
    named = {choose(f"setting of {kernel.name}", name, names): v for name, v in given.items()}
    if len(named) < len(given):
        raise InputError("a setting is given twice, in different spellings. Keep one.")
    if square and "tile" in named:
        side = _value("tile", named.pop("tile"), kernel.settings["tile_m"])
        values.update(tile_m=side, tile_n=side)
    return values | {name: _value(name, v, kernel.settings[name]) for name, v in named.items()}


def _value(name: str, value: object, setting: Setting) -> int:
    allowed = setting.allowed
    number = whole_number(f"{name} ({setting.meaning})", value, allowed[0], allowed[-1])
    if number not in allowed:
        nearest = min(allowed, key=lambda option: abs(option - number))
        raise InputError(
            f"{name} must be {setting.rule}, not {number}. The nearest that works is {nearest}."
        )
    return number
