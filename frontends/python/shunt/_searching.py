"""Sorting, finding and counting. A shape that depends on the data is computed at once."""

from __future__ import annotations

from typing import NamedTuple

from . import _native
from ._array import Array, Operand
from ._errors import choice

__all__ = [
    "argsort",
    "bincount",
    "histogram",
    "interp",
    "nonzero",
    "searchsorted",
    "sort",
    "topk",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class TopK(NamedTuple):
    values: Array
    indices: Array


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


class Histogram(NamedTuple):
    counts: Array
    edges: Array


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Sorted along the axis, with NaN greatest. It is always stable."""
    return _native.sort(x, axis, descending, stable)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The indices that sort it."""
    return _native.argsort(x, axis, descending, stable)


def topk(x: Array, k: int, /, *, axis: int = -1) -> TopK:
    """The `k` greatest along the axis, descending, and their indices."""
    return TopK(*_native.topk(x, k, axis))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not 0."""
    return _native.nonzero(x)


def searchsorted(x1: Array, x2: Operand, /, *, side: str = "left", sorter: Array | None = None) -> Array:
    """Where each of `x2` would go in `x1`, which ascends, or does in the order of `sorter`."""
    ascending = x1 if sorter is None else _native.take(x1, sorter, 0)
    return _native.searchsorted(ascending, x2, choice("searchsorted: the side", side, ("left", "right")))


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements, where each first occurs, which each element is, and their counts."""
    return UniqueAll(*_native.unique_all(x))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct elements. Each NaN is one of its own."""
    return unique_all(x).values


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2, ... occurs, or the sum of its weights."""
    return _native.bincount(x, weights, minlength)


def histogram(
    x: Array,
    /,
    bins: int | Operand = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Array | None = None,
) -> Histogram:
    """How many elements lie in each bin. `bins` is their number, or their edges."""
    if hasattr(bins, "__index__") and not getattr(bins, "shape", ()):
        return Histogram(*_native.histogram(x, bins, range, weights))
    return Histogram(*_native.histogram_between(x, bins, weights))


def interp(
    x: Operand, xp: Operand, fp: Operand, /, left: complex | None = None, right: complex | None = None
) -> Array:
    """Linear between the points (`xp`, `fp`), whose `xp` ascends."""
    return _native.interp(x, xp, fp, left, right)
