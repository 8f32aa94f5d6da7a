"""Random numbers, whose bits are the same on every device. They are not NumPy's."""

from __future__ import annotations

from . import _native
from ._array import Array, Shape
from ._types import DType, float64, int64


class Generator:
    """Each element follows from the seed, the number of earlier draws and its own position."""

    def __init__(self, seed: int) -> None:
        self._generator = _native.generator(seed)

    def uniform(self, shape: Shape, *, dtype: DType = float64) -> Array:
        """From 0 up to, but without, 1."""
        return _native.uniform(self._generator, shape, dtype)

    def normal(self, shape: Shape, *, dtype: DType = float64) -> Array:
        """With mean 0 and variance 1."""
        return _native.normal(self._generator, shape, dtype)

    def integers(self, low: int, high: int, shape: Shape, *, dtype: DType = int64) -> Array:
        """From `low` up to, but without, `high`."""
        return _native.integers(self._generator, low, high, shape, dtype)
