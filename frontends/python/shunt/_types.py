"""The types of elements, and what can be asked about them."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._errors import choice

if TYPE_CHECKING:
    from ._array import Array

DEVICE = "auto"


class DType:
    """A type of elements, such as `shunt.float32`. There is one object for each."""

    __slots__ = ("format", "itemsize", "kind", "name")

    def __init__(self, name: str, kind: str, itemsize: int, format: str) -> None:
        self.name = name
        self.kind = kind  # NumPy's letter
        self.itemsize = itemsize
        self.format = format  # of the struct module

    def __repr__(self) -> str:
        return f"shunt.{self.name}"

    def __reduce__(self) -> str:
        return self.name


# In the order of their numbers in <shunt/kernel.h>.
ALL = (
    bool := DType("bool", "b", 1, "?"),
    int32 := DType("int32", "i", 4, "i"),
    int64 := DType("int64", "i", 8, "q"),
    float32 := DType("float32", "f", 4, "f"),
    float64 := DType("float64", "f", 8, "d"),
    complex64 := DType("complex64", "c", 8, "f"),
    complex128 := DType("complex128", "c", 16, "d"),
    float16 := DType("float16", "f", 2, "e"),
    bfloat16 := DType("bfloat16", "f", 2, ""),
    int8 := DType("int8", "i", 1, "b"),
    uint8 := DType("uint8", "u", 1, "B"),
    int16 := DType("int16", "i", 2, "h"),
    uint16 := DType("uint16", "u", 2, "H"),
    uint32 := DType("uint32", "u", 4, "I"),
    uint64 := DType("uint64", "u", 8, "Q"),
)
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def check_device(device: object) -> None:
    """An array belongs to no device: shunt moves it to where its work is."""
    if device is not None and device != DEVICE:
        raise ValueError(
            f"the device is {device!r}, but must be {DEVICE!r}. To choose one, use shunt.placement"
        )


def type_of_number(number: object) -> DType | None:
    for kind, dtype in ((builtins.bool, bool), (int, int64), (float, float64), (complex, complex128)):
        if isinstance(number, kind):
            return dtype
    return None


def _dtype_of(x: object) -> DType:
    dtype = getattr(x, "dtype", x)
    if not isinstance(dtype, DType):
        raise TypeError(f"expected an array or a type of shunt's, but got {x!r}")
    return dtype


def result_type(*arrays_and_dtypes: Array | DType | complex) -> DType:
    """The type of the sum of such arrays and Python numbers."""
    typed = [_dtype_of(each) for each in arrays_and_dtypes if type_of_number(each) is None]
    if not typed:
        raise ValueError("result_type: needs at least one array or type")
    result = bool
    for dtype in typed:
        result = _native.result_type(result, dtype)
    for own in filter(None, map(type_of_number, arrays_and_dtypes)):
        if _RANKS[own.kind] > _RANKS[result.kind]:
            result = _native.result_type(result, complex64) if result.kind == "f" else own
    return result


def can_cast(from_: DType | Array, to: DType, /) -> builtins.bool:
    """Whether promotion turns the one type into the other."""
    return _native.result_type(_dtype_of(from_), to) is to


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether it is that type, or of that kind, such as "real floating", or any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, DType):
        return dtype is kind
    choice("isdtype: the kind", kind, tuple(_KINDS))
    return _dtype_of(dtype).kind in _KINDS[kind]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating-point type, or of the parts of a complex one."""
    given = _dtype_of(type)
    dtype = {complex64: float32, complex128: float64}.get(given, given)
    layouts = {float16: (10, 15), bfloat16: (7, 127), float32: (23, 127), float64: (52, 1023)}
    if dtype not in layouts:
        raise ValueError(f"finfo: needs a floating-point type, but got {dtype.name}")
    digits, exponent = layouts[dtype]
    eps = math.ldexp(1, -digits)
    largest = math.ldexp(2 - eps, exponent)
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, math.ldexp(1, 1 - exponent), dtype)


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer type."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: needs an integer type, but got {dtype.name}")
    bits = 8 * dtype.itemsize
    lowest = -(1 << (bits - 1)) if dtype.kind == "i" else 0
    return IntegerInfo(bits, lowest + (1 << bits) - 1, lowest, dtype)


class __array_namespace_info__:
    """What this namespace offers, as the array API standard asks it."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 8}

    def default_device(self) -> str:
        return DEVICE

    def devices(self) -> list[str]:
        return [DEVICE]

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        check_device(device)
        return {
            "real floating": float64,
            "complex floating": complex128,
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        check_device(device)
        standard = (each for each in ALL if each not in (float16, bfloat16))
        return {each.name: each for each in standard if kind is None or isdtype(each, kind)}
