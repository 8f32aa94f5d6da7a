"""Sparse matrices."""

from __future__ import annotations

from typing import Any

from . import _native
from ._array import Array, Operand
from ._creation import asarray


class Csr:
    """A matrix in compressed sparse rows, for `matrix @ x`. It stays on the device that uses it.

    Row i has the entries from `starts[i]` up to `starts[i + 1]`. The arrays are copied, and checked at once.
    """

    def __init__(self, values: Operand, columns: Operand, starts: Operand, shape: tuple[int, int]) -> None:
        entries = asarray(values)
        self._matrix = _native.csr(entries, columns, starts, shape)
        self.shape = tuple(shape)
        self.dtype = entries.dtype

    @classmethod
    def from_scipy(cls, matrix: Any) -> Csr:
        """From any of SciPy's sparse matrices."""
        rows = matrix.tocsr()
        return cls(rows.data, rows.indices, rows.indptr, rows.shape)

    def __matmul__(self, x: Operand) -> Array:
        return _native.csr_product(self._matrix, x)
