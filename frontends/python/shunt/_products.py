"""Sums of products: over axes, neighbourhoods and pairs of points."""

from __future__ import annotations

from collections.abc import Sequence

from . import _native
from ._array import Array, Operand
from ._creation import asarray
from ._errors import choice
from ._manipulation import PAD_MODES

__all__ = [
    "cdist",
    "correlate",
    "decode_attention",
    "einsum",
    "matmul",
    "matrix_transpose",
    "pdist",
    "tensordot",
    "vecdot",
]

_METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")


def matmul(x1: Array, x2: Array, /) -> Array:
    """`x1 @ x2`"""
    return _native.matmul(x1, x2)


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    return asarray(x).mT


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """Sums over the last axes of `x1` and as many first ones of `x2`, or over those that are named."""
    return (
        _native.tensordot_over(x1, x2, *axes)
        if isinstance(axes, Sequence)
        else _native.tensordot(x1, x2, axes)
    )


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The sum of conj(x1) * x2 along the axis."""
    return _native.vecdot(x1, x2, axis)


def einsum(subscripts: str, /, *operands: Array) -> Array:
    """As NumPy's: `einsum("ij,jk->ik", a, b)`. It chooses the order of the products itself."""
    return _native.einsum(subscripts, operands)


def correlate(x: Array, weights: Array, /, mode: str = "valid", *, edges: str | None = None) -> Array:
    """The sum of each neighbourhood times the conjugate weights, which have 1 to 3 axes.

    The mode is "valid", "same" or "full". Beyond its edges `x` is 0, unless `edges` is a mode of `pad`.
    """
    coverage = choice("correlate: the mode", mode, ("valid", "same", "full"))
    return _native.correlate(x, weights, coverage, edges and choice("correlate: edges", edges, PAD_MODES))


def cdist(x1: Array, x2: Array, /, metric: str = "euclidean") -> Array:
    """The distance from each row of `x1` to each row of `x2`, as in SciPy."""
    return _native.cdist(x1, x2, choice("cdist: the metric", metric, _METRICS))


def pdist(x: Array, /, metric: str = "euclidean") -> Array:
    """The distances between the rows, for the pairs above the diagonal."""
    return _native.pdist(x, choice("pdist: the metric", metric, _METRICS))


def decode_attention(
    q: Array,
    sinks: Operand,
    /,
    *,
    window: Array | None = None,
    start: Operand = 0,
    length: Operand | None = None,
    compressed: Array | None = None,
    compressed_length: Operand | None = None,
    mask: Array | None = None,
) -> Array:
    """One step of attention over a ring of recent rows and a list of compressed ones."""
    return _native.decode_attention(q, sinks, window, start, length, compressed, compressed_length, mask)
