"""Reductions, running totals and differences."""

from __future__ import annotations

from . import _native, _types
from ._array import Array, Axes, Operand
from ._creation import asarray
from ._types import DType

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "prod",
    "quantile",
    "softmax",
    "std",
    "sum",
    "var",
]


def _terms(x: Array, dtype: DType | None) -> Array:
    x = asarray(x, dtype=dtype)
    return _native.astype(x, _types.uint64) if x.dtype is _types.uint8 else x


def sum(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The sum. Integers add up in 64 bits, unless a type is given."""
    return asarray(_native.sum(_terms(x, dtype), axis, keepdims), dtype=dtype)


def prod(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """The product. Integers multiply in 64 bits, unless a type is given."""
    return asarray(_native.prod(_terms(x, dtype), axis, keepdims), dtype=dtype)


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """Running sums. `include_initial` puts a 0 in front."""
    return asarray(_native.cumulative_sum(_terms(x, dtype), axis, include_initial), dtype=dtype)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """Running products. `include_initial` puts a 1 in front."""
    return asarray(_native.cumulative_prod(_terms(x, dtype), axis, include_initial), dtype=dtype)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The mean."""
    return _native.mean(x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least, or NaN if an element is."""
    return _native.min(x, axis, keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest, or NaN if an element is."""
    return _native.max(x, axis, keepdims)


def argmin(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The index of the first NaN, or else of the first least."""
    return _native.argmin(x, axis, keepdims)


def argmax(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The index of the first NaN, or else of the first greatest."""
    return _native.argmax(x, axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is true."""
    return _native.any(x, axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element is true."""
    return _native.all(x, axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements are not 0."""
    return _native.count_nonzero(x, axis, keepdims)


def var(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The variance. The sum of squares is divided by the count less `correction`."""
    return _native.var(x, axis, correction, keepdims)


def std(x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    """The square root of `var`."""
    return _native.std(x, axis, correction, keepdims)


def quantile(x: Array, q: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Linear between neighbours, for each `q` from 0 to 1."""
    return _native.quantile(x, q, axis, keepdims)


def softmax(x: Array, /, *, axis: Axes = -1) -> Array:
    """exp(x), scaled to add up to 1 along the axes."""
    return _native.softmax(x, axis)


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """Each element less the one before it, `n` times over."""
    parts = [_native.copy(each) for each in (prepend, x, append) if each is not None]
    if () in (each.shape for each in parts) and x.shape:
        edge = _native.sum(x, axis, True).shape
        parts = [each if each.shape else _native.broadcast_to(each, edge) for each in parts]
    return _native.diff(_native.concat(parts, axis), axis, n)
