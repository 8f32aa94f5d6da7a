"""Fourier transforms of any length. `norm` says which direction is divided by the number of points."""

from __future__ import annotations

from collections.abc import Sequence

from . import _native
from ._array import Array, Axes
from ._errors import choice
from ._types import DType, check_device, float64


def _norm(norm: str) -> int:
    return choice("norm", norm, ("backward", "ortho", "forward"))


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The transform along one axis, which is cropped or padded to `n`."""
    return _native.fft(x, n, axis, _norm(norm))


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The inverse of `fft`."""
    return _native.ifft(x, n, axis, _norm(norm))


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The first n // 2 + 1 of the transform of real numbers."""
    return _native.rfft(x, n, axis, _norm(norm))


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The inverse of `rfft`. `n` is the length of the result."""
    return _native.irfft(x, n, axis, _norm(norm))


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The real transform of a signal with conjugate symmetry, given by its first half."""
    return _native.hfft(x, n, axis, _norm(norm))


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
    """The inverse of `hfft`."""
    return _native.ihfft(x, n, axis, _norm(norm))


def _lengths(x: Array, s: Sequence[int] | None, axes: Sequence[int] | None) -> list[int]:
    """-1 leaves an axis as it is."""
    named = range(-len(s or ()), 0) if axes is None else axes
    return [x.shape[named[at]] if length == -1 else length for at, length in enumerate(s or ())]


def fftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str = "backward"
) -> Array:
    """The transform over several axes, which are cropped or padded to `s`."""
    return _native.fftn(x, _lengths(x, s, axes), axes, _norm(norm))


def ifftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str = "backward"
) -> Array:
    """The inverse of `fftn`."""
    return _native.ifftn(x, _lengths(x, s, axes), axes, _norm(norm))


def rfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str = "backward"
) -> Array:
    """`fftn` of real numbers, with half of the last axis."""
    return _native.rfftn(x, _lengths(x, s, axes), axes, _norm(norm))


def irfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: str = "backward"
) -> Array:
    """The inverse of `rfftn`. `s` is the shape of the result."""
    return _native.irfftn(x, _lengths(x, s, axes), axes, _norm(norm))


def fftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: str | None = None) -> Array:
    """The frequency of each element of `fft`, for samples that lie `d` apart."""
    check_device(device)
    return _native.fftfreq(n, d, dtype or float64)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: str | None = None) -> Array:
    """The frequency of each element of `rfft`, for samples that lie `d` apart."""
    check_device(device)
    return _native.rfftfreq(n, d, dtype or float64)


def fftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """With the frequency 0 in the middle."""
    return _native.fftshift(x, axes)


def ifftshift(x: Array, /, *, axes: Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _native.ifftshift(x, axes)
