"""Rearranging, joining and picking elements."""

from __future__ import annotations

from collections.abc import Sequence

from . import _native
from ._array import Array, Axes, Operand, Shape
from ._creation import asarray
from ._errors import choice

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "moveaxis",
    "pad",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "scatter_add",
    "squeeze",
    "stack",
    "take",
    "take_along_axis",
    "tile",
    "unstack",
]

PAD_MODES = ("edge", "wrap", "reflect", "symmetric")


def _axes_of(function: str, axes: int | Sequence[int], ndim: int) -> list[int]:
    named = list(axes) if isinstance(axes, Sequence) else [axes]
    if not all(-ndim <= axis < ndim for axis in named):
        raise IndexError(f"{function}: {axes} is out of range for {ndim} axes")
    if len({axis % ndim for axis in named}) < len(named):
        raise ValueError(f"{function}: {axes} names an axis twice")
    return [axis % ndim for axis in named]


def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """In another shape, one of whose extents may be -1. It is a view if the strides allow that."""
    found: Array | None = _native.reshape(asarray(x, copy=copy or None), shape, copy is not False)
    if found is None:
        raise ValueError(f"reshape: this view has gaps, so it cannot have the shape {shape} with copy=False")
    return found


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """A view whose axis i is axis `axes[i]` of `x`."""
    return _native.permute_dims(asarray(x), axes)


def moveaxis(x: Array, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    """A view with those axes in other places."""
    sources = _axes_of("moveaxis", source, x.ndim)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(_axes_of("moveaxis", destination, x.ndim), sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


def expand_dims(x: Array, /, axis: int | Sequence[int] = 0) -> Array:
    """A view with new axes of extent 1, which are counted in the result."""
    x = asarray(x)
    ndim = x.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    new = _axes_of("expand_dims", axis, ndim)
    return x[tuple(None if each in new else slice(None) for each in range(ndim))]


def squeeze(x: Array, /, axis: Axes = None) -> Array:
    """A view without those axes of extent 1, or without all of them."""
    _native.squeeze(x, axis)  # for its errors
    dropped = range(x.ndim) if axis is None else _axes_of("squeeze", axis, x.ndim)
    key = (0 if each in dropped and extent == 1 else slice(None) for each, extent in enumerate(x.shape))
    return x[(*key, ...)]


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    """A view that runs backwards along those axes, or along all."""
    flipped = range(x.ndim) if axis is None else _axes_of("flip", axis, x.ndim)
    return x[tuple(slice(None, None, -1 if each in flipped else 1) for each in range(x.ndim))]


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each index along the axis, or each element of a vector."""
    return tuple(moveaxis(x, axis, 0))


def broadcast_to(x: Array, /, shape: Shape) -> Array:
    """Repeated to fill the shape. It takes no memory."""
    return _native.broadcast_to(x, shape)


def broadcast_arrays(*arrays: Array) -> list[Array]:
    """Each in the shape that they all broadcast to."""
    model = asarray(False)
    for x in arrays:
        model = _native.logical_or(model, _native.broadcast_to(False, x.shape))
    return [broadcast_to(x, model.shape) for x in arrays]


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """Joined along an axis that they have. With None, they are flattened first."""
    return _native.concat(arrays, axis)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Joined along a new axis."""
    return _native.stack(arrays, axis)


def tile(x: Array, repetitions: Shape, /) -> Array:
    """The whole array, so many times along each of the last axes."""
    return _native.tile(x, repetitions)


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Each element, so many times. With no axis, `x` is flattened first."""
    return _native.repeat(x, repeats, axis)


def roll(x: Array, /, shift: Shape, *, axis: Axes = None) -> Array:
    """Elements that leave at one end come back at the other."""
    return _native.roll(x, shift, axis)


def pad(
    x: Array,
    /,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: str = "constant",
    *,
    constant_values: complex = False,
) -> Array:
    """As NumPy's, in the modes "constant", "edge", "wrap", "reflect" and "symmetric"."""
    widths = broadcast_to(asarray(pad_width), (x.ndim, 2)).tolist()
    number = choice("pad: the mode", mode, (*PAD_MODES, "constant"))
    return (
        _native.pad(x, widths, constant_values)
        if mode == "constant"
        else _native.pad_by_mode(x, widths, number)
    )


def take(x: Array, indices: Operand, /, *, axis: int | None = None) -> Array:
    """The axes of `indices` take the place of `axis`. With no axis, `x` is flattened first."""
    return _native.take(x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """For each element of `indices`, the one of `x` that lies there along the axis."""
    return _native.take_along_axis(x, indices, axis)


def scatter_add(x: Array, indices: Operand, values: Operand, /, *, axis: int | None = None) -> Array:
    """`x` with each value added where `take` would read it. Indices may repeat."""
    return _native.scatter_add(x, indices, values, axis)
