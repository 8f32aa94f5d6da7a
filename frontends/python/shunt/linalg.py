"""Linear algebra. Matrices lie in the last two axes, and any others are a batch.

A matrix that has no answer raises `LinAlgError` when the result is read or evaluated.
"""

from __future__ import annotations

from typing import NamedTuple

from . import _native, _statistics
from ._array import Array, Axes, Operand
from ._errors import LinAlgError as LinAlgError
from ._errors import choice
from ._products import matmul as matmul
from ._products import matrix_transpose as matrix_transpose
from ._products import tensordot as tensordot
from ._products import vecdot as vecdot
from ._types import DType


class Eigh(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class Qr(NamedTuple):
    Q: Array
    R: Array


class Slogdet(NamedTuple):
    sign: Array
    logabsdet: Array


class Svd(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class Lstsq(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower triangular L of x = L L^H, or its adjoint."""
    return _native.cholesky(x, upper)


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of 3 elements."""
    return _native.cross(x1, x2, axis)


def det(x: Array, /) -> Array:
    """The determinant."""
    return _native.det(x)


def slogdet(x: Array, /) -> Slogdet:
    """The sign of the determinant, and the logarithm of its size."""
    return Slogdet(*_native.slogdet(x))


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """The offset is positive above the main diagonal."""
    return _native.diagonal(x, offset)


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of a diagonal."""
    return _statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def eigh(x: Array, /) -> Eigh:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors in columns."""
    return Eigh(*_native.eigh(x))


def eigvalsh(x: Array, /) -> Array:
    """The ascending eigenvalues of a Hermitian matrix."""
    return _native.eigvalsh(x)


def inv(x: Array, /) -> Array:
    """The inverse."""
    return _native.inv(x)


def pinv(x: Array, /, *, rtol: Operand | None = None) -> Array:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0."""
    return _native.pinv(x, rtol)


def matrix_rank(x: Array, /, *, rtol: Operand | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest."""
    return _native.matrix_rank(x, rtol)


def matrix_power(x: Array, n: int, /) -> Array:
    """The product of `n` of it, or of its inverse."""
    return _native.matrix_power(x, n)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str = "fro") -> Array:
    """The order is "fro", "nuc", or 1, 2 or infinity with either sign."""
    if isinstance(ord, str):
        return _native.named_matrix_norm(x, choice("matrix_norm: the order", ord, ("fro", "nuc")), keepdims)
    return _native.matrix_norm(x, ord, keepdims)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """The norm of that order over those axes, or over all."""
    return _native.vector_norm(x, axis, keepdims, ord)


def outer(x1: Array, x2: Array, /) -> Array:
    """Each element of one vector times each of the other."""
    return _native.outer(x1, x2)


def qr(x: Array, /, *, mode: str = "reduced") -> Qr:
    """Orthonormal columns and an upper triangle. In the mode "complete", Q is square."""
    return Qr(*_native.qr(x, choice("qr: the mode", mode, ("reduced", "complete"))))


def svd(x: Array, /, *, full_matrices: bool = True) -> Svd:
    """The singular value decomposition, with descending values."""
    return Svd(*_native.svd(x, full_matrices))


def svdvals(x: Array, /) -> Array:
    """The singular values, descending."""
    return _native.svdvals(x)


def solve(x1: Array, x2: Array, /) -> Array:
    """The x of x1 @ x = x2, where x2 is one vector or has one in each column."""
    return _native.solve(x1, x2)


def solve_triangular(x1: Array, x2: Array, /, *, lower: bool = False, unit_diagonal: bool = False) -> Array:
    """`solve`, reading only one triangle of x1."""
    return _native.solve_triangular(x1, x2, lower, unit_diagonal)


def lstsq(x1: Array, x2: Array, /, *, rtol: Operand | None = None) -> Lstsq:
    """The shortest x that brings x1 @ x nearest to x2. Unlike NumPy, it always gives the residuals."""
    return Lstsq(*_native.lstsq(x1, x2, rtol))
