"""Making arrays, from nothing or from another library's."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from . import _native, _types
from ._array import HOST, Array, Shape
from ._errors import choice
from ._types import DType, check_device, float64, type_of_number

__all__ = [
    "arange",
    "asarray",
    "astype",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "to_dlpack",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

_PINNED = 3  # DLPack's type for host memory that CUDA has pinned
_DEFAULT_STREAMS = {2: 1, 10: 0}  # by DLPack's type of device. Some producers take None to mean no waiting


def _from_numbers(numbers: list[Any], shape: list[int], dtype: DType | None) -> Array:
    kinds = {type_of_number(sample) for sample in {type(each): each for each in numbers}.values()}
    own = _types.result_type(*filter(None, kinds)) if numbers else float64
    if dtype is not None and (dtype.kind in "iu" or (dtype.kind == "f" and own is not _types.complex128)):
        own = dtype if dtype.kind in "iu" else float64
        numbers = list(map(int, numbers)) if dtype.kind in "iu" else numbers
    if own is _types.complex128:
        numbers = [part for each in numbers for part in (each.real, each.imag)]
    try:
        data = struct.pack(f"{len(numbers)}{own.format}", *numbers)
    except struct.error:
        raise OverflowError(f"asarray: {min(numbers)} to {max(numbers)} does not fit in {own.name}") from None
    return _native.astype(_native.from_bytes(data, own, shape), dtype or own)


def _from_lists(items: Sequence[Any], dtype: DType | None) -> Array:
    shape = [len(items)]
    flat = list(items)
    while flat and all(isinstance(each, (list, tuple, range)) for each in flat):
        lengths = {len(each) for each in flat}
        if len(lengths) > 1 or len(shape) == 8:
            raise ValueError(
                f"asarray: lists of the shape {tuple(shape)} hold lists of the lengths {sorted(lengths)}"
            )
        shape.append(lengths.pop())
        flat = [item for each in flat for item in each]
    if all(isinstance(each, (int, float, complex)) for each in flat):
        return _from_numbers(flat, shape, dtype)
    stacked = _native.stack([asarray(each, dtype=dtype) for each in flat], 0)
    return _native.reshape(stacked, (*shape, *stacked.shape[1:]), True)


def _from_memory(obj: Any, borrows: bool) -> Array:
    kind = getattr(getattr(obj, "dtype", None), "kind", "O")
    if isinstance(obj, (str, bytes)) or kind in "mM":
        raise TypeError(f"asarray: cannot make an array of {type(obj).__name__}")
    try:
        return _native.from_buffer(obj, borrows)
    except BufferError as refusal:
        if kind not in "biufc" or obj.dtype.char in "gG":
            raise TypeError(f"asarray: {refusal}") from None
        if borrows:
            raise ValueError(f"asarray: with copy=False, {refusal}") from None
        return _native.from_buffer(obj.astype(obj.dtype.newbyteorder("=")), False)
    except TypeError:
        if hasattr(obj, "__dlpack__"):
            return from_dlpack(obj, copy=not borrows)
        if hasattr(obj, "__array__"):
            return _from_memory(obj.__array__(), borrows)
        raise TypeError(f"asarray: cannot make an array of {type(obj).__name__}") from None


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: str | None = None, copy: bool | None = None
) -> Array:
    """From a number, nested lists, or another library's array, whose memory is copied.

    With `copy=False` the memory is borrowed instead. It must then not change until each array that is made
    from it has been read or evaluated, and a write to the result does not reach it.
    """
    check_device(device)
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"asarray: expected a type of shunt's, such as shunt.float32, but got {dtype!r}")
    if isinstance(obj, Array):
        x = _native.copy(obj) if copy else obj
    elif not isinstance(obj, (int, float, complex, list, tuple, range)):
        x = _from_memory(obj, copy is False)
    elif copy is False:
        raise ValueError(f"asarray: a {type(obj).__name__} has no memory to borrow, but copy is False")
    elif isinstance(obj, (list, tuple, range)):
        x = _from_lists(obj, dtype)
    else:
        x = full(
            (), int(obj) if isinstance(obj, float) and dtype and dtype.kind in "iu" else obj, dtype=dtype
        )
    if dtype is None or dtype is x.dtype:
        return x
    if copy is False:
        raise ValueError(f"asarray: {x.dtype.name} has to be converted to {dtype.name}, but copy is False")
    return _native.astype(x, dtype)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """From any library's array. As in `asarray`, it is copied unless `copy` is False."""
    check_device(device)
    if isinstance(x, Array):
        return asarray(x, copy=copy)
    where = x.__dlpack_device__()
    where = (int(where[0]), int(where[1]))
    if where[0] in (HOST[0], _PINNED):
        return _native.from_capsule(_capsule_of(x), copy is False)
    if copy is False:
        raise BufferError(f"from_dlpack: only the host's memory can be borrowed, not that of {where}")
    if (known := _native.exchanging_devices().get(where)) is not None:
        capsule = _capsule_of(x, stream=_DEFAULT_STREAMS.get(where[0]))
        return _native.from_device_capsule(capsule, where, known)
    return _native.from_capsule(x.__dlpack__(max_version=(1, 0), dl_device=HOST), False)


def _capsule_of(x: Any, **options: Any) -> Any:
    try:
        return x.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # it is from before DLPack 1.0
        return x.__dlpack__(**options)


class _Offer:
    def __init__(self, x: Array, where: tuple[int, int]) -> None:
        self._x, self._where = _native.copy(x), where

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._where

    def __dlpack__(self, *, dl_device: tuple[int, int] | None = None, **options: Any) -> Any:
        return self._x.__dlpack__(dl_device=dl_device or self._where, **options)


def to_dlpack(x: Array, /, *, device: str) -> Any:
    """What another library's `from_dlpack` takes to get a copy of the array on a device, such as "cuda:0"."""
    places = {"cpu": HOST} | {name: where for where, name in _native.exchanging_devices().items()}
    choice("to_dlpack: the device", device, tuple(places))
    return _Offer(x, places[device])


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: str | None = None) -> Array:
    """With each element converted. A complex array becomes only complex or bool."""
    check_device(device)
    return x if not copy and x.dtype is dtype else _native.astype(x, dtype)


def full(
    shape: Shape, fill_value: complex, *, dtype: DType | None = None, device: str | None = None
) -> Array:
    """With one value everywhere. It takes no memory."""
    check_device(device)
    dtype = dtype or type_of_number(fill_value) or asarray(fill_value).dtype
    if isinstance(fill_value, int) and fill_value < -(2**63) and dtype is _types.int64:
        raise OverflowError(f"full: {fill_value} does not fit in int64")  # as a float, it might seem to
    made = _native.full(shape, fill_value, dtype)
    return made if made.shape else made[...]  # unlike a number, a view is changed by `+=`


def full_like(
    x: Array, /, fill_value: complex, *, dtype: DType | None = None, device: str | None = None
) -> Array:
    """`full`, in the shape and type of `x`."""
    return full(x.shape, fill_value, dtype=dtype or x.dtype, device=device)


def zeros(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Array:
    """With 0 everywhere."""
    return full(shape, 0, dtype=dtype or float64, device=device)


def ones(shape: Shape, *, dtype: DType | None = None, device: str | None = None) -> Array:
    """With 1 everywhere."""
    return full(shape, 1, dtype=dtype or float64, device=device)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: str | None = None) -> Array:
    """`zeros`, in the shape and type of `x`."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: str | None = None) -> Array:
    """`ones`, in the shape and type of `x`."""
    return full_like(x, 1, dtype=dtype, device=device)


# Zeros cost nothing.
empty = zeros
empty_like = zeros_like


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    """From `start` up to, but without, `stop`. One bound is the `stop`."""
    check_device(device)
    start, stop = (0, start) if stop is None else (start, stop)
    if dtype is _types.uint64 and isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        values = range(start, stop, step)
        if values and not 0 <= values[-1] < 1 << 64:
            raise OverflowError(f"arange: {values[-1]} does not fit in uint64")
        return _native.astype(arange(len(values)), dtype) * (step % (1 << 64)) + (start if values else 0)
    return _native.arange(start, stop, step, dtype)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers."""
    check_device(device)
    if isinstance(start, complex) or isinstance(stop, complex):
        real = _native.linspace(start.real, stop.real, num, float64, endpoint)
        imaginary = _native.linspace(start.imag, stop.imag, num, float64, endpoint)
        return _native.astype(_native.make_complex(real, imaginary), dtype or _types.complex128)
    return _native.linspace(start, stop, num, dtype or float64, endpoint)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    """Ones on the diagonal `k`, which is above the main one if it is positive."""
    check_device(device)
    n_cols = n_rows if n_cols is None else n_cols
    return _native.eye(n_rows, n_cols, min(max(k, -n_rows), n_cols), dtype or float64)


def meshgrid(*arrays: Array, indexing: str = "xy") -> list[Array]:
    """For each vector, its element at every point of their grid."""
    return list(_native.meshgrid(arrays, choice("meshgrid: indexing", indexing, ("xy", "ij"))))


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal `k`."""
    return _native.tril(x, k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal `k`."""
    return _native.triu(x, k)
