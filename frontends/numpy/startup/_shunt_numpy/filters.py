"""The filters and interpolation of scipy.ndimage, and `np.convolve`."""

from functools import partial
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, ranges, require, require_plain, run, run_in_place, slabs

# SciPy's numbers for the ways to go on beyond an edge, and those of shunt::PadMode. -1 pads with zeros.
PAD_MODES = {0: 0, 1: 1, 2: 3, 3: 2, 4: -1, 5: 1, 6: -1}
# OpenBLAS has threads of its own for a longer dot product.
LONGEST_WINDOW = 10_000
FEWEST_COORDINATES = 8192


def _require_images(source: Array, target: Array) -> None:
    require_plain(source)
    require(_native.can_be_shared_out(target) and source.shape == target.shape)


def _in_bands(source: Array, target: Array, reach: int, mode: int, apply: Function) -> None:
    """Each band along the first axis is filtered with the rows around it, whose results are dropped."""
    length = len(source)
    bands = ranges(length, max(1, min(_native.split()[1], length // (4 * reach))))
    require(len(bands) > 1 and not np.may_share_memory(source, target))

    def filter_band(rows: slice) -> None:
        first, end = rows.start - reach, rows.stop + reach
        if PAD_MODES[mode] == 1:
            wider = source.take(np.arange(first, end), 0, mode="wrap")
        else:
            wider = source[(first := max(first, 0)) : end]
        filtered = np.empty(wider.shape, target.dtype)
        apply(wider, filtered)
        target[rows] = filtered[rows.start - first : rows.stop - first]

    run(filter_band, bands)


def along_an_axis(
    function: Function, source: Array, window: Any, axis: int, target: Array, *rest: Any
) -> None:
    _require_images(source, target)
    if source.ndim == 1:
        # The others keep a running sum or extreme, which a band would begin anew.
        require(function.__name__ == "correlate1d")
        _in_bands(source, target, len(window), rest[0], lambda x, y: function(x, window, axis, y, *rest))
        return
    in_place = np.may_share_memory(source, target)
    require(not in_place or source.__array_interface__ == target.__array_interface__)
    parts = slabs(source, but=[axis])
    if in_place:
        run_in_place([partial(function, source[slab], window, axis, target[slab], *rest) for slab in parts])
    else:
        run(lambda slab: function(source[slab], window, axis, target[slab], *rest), parts)


def correlate(
    function: Function, source: Array, weights: Array, target: Array, mode: int, *rest: Any
) -> None:
    _require_images(source, target)
    require_plain(weights)
    _in_bands(source, target, len(weights), mode, lambda x, y: function(x, weights, y, mode, *rest))


def extreme(
    function: Function, source: Array, footprint: Array, heights: Any, target: Array, mode: int, *rest: Any
) -> None:
    _require_images(source, target)
    require_plain(footprint, *([] if heights is None else [heights]))
    _in_bands(
        source, target, len(footprint), mode, lambda x, y: function(x, footprint, heights, y, mode, *rest)
    )


def of_a_rank(
    function: Function, source: Array, rank: int, footprint: Array, target: Array, mode: int, *rest: Any
) -> None:
    _require_images(source, target)
    require_plain(footprint)
    _in_bands(source, target, len(footprint), mode, lambda x, y: function(x, rank, footprint, y, mode, *rest))


def at_coordinates(
    function: Function,
    source: Array,
    mapping: Any,
    places: Array,
    matrix: Any,
    shift: Any,
    target: Array,
    *rest: Any,
) -> None:
    """A part of an affine transform would need another shift, which would round its coordinates otherwise."""
    require(mapping is None and matrix is None and shift is None)
    require_plain(source, places)
    require(_native.can_be_shared_out(target) and places.shape[1:] == target.shape)
    require(not np.may_share_memory(source, target) and not np.may_share_memory(places, target))
    # The call counts as large for the size of its image too.
    require(_native.is_forced or target.size >= FEWEST_COORDINATES)
    parts = slabs(target, but=[])
    run(lambda slab: function(source, None, places[:, *slab], None, None, target[slab], *rest), parts)


def of_a_vector(function: Function, source: Array, weights: Array, /, mode: Any = 0) -> Array:
    require_plain(source, weights)
    require(source.ndim == weights.ndim == 1 and source.dtype == weights.dtype and source.flags.c_contiguous)
    require(type(mode) in (int, str) and mode in (0, 1, 2, "valid", "same", "full"))
    width = len(weights)
    require(width <= min(len(source) // 4, LONGEST_WINDOW))
    # The sums that hang over an end are those of any vector with the same ends.
    with Strictly():
        ends = function(np.concatenate([source[:width], source[-width:]]), weights, mode)
    before, after = (len(ends) - width) // 2, (len(ends) - width - 1) // 2
    result = np.empty(before + len(source) - width + 1 + after, ends.dtype)
    result[:before], result[len(result) - after :] = ends[:before], ends[len(ends) - after :]
    inner = result[before : len(result) - after]

    def fill(part: slice) -> None:
        inner[part] = function(source[part.start : part.stop + width - 1], weights, 0)

    run(fill, ranges(len(inner)))
    return result


def _correlate_on_a_device(source: Array, weights: Array, target: Array, mode: int, outside: float) -> None:
    require(target.flags.c_contiguous and (PAD_MODES[mode] >= 0 or outside == 0))
    require(source.dtype.kind == target.dtype.kind == "f")
    require(all(own <= length for own, length in zip(weights.shape, source.shape, strict=True)))
    # If the device's result is of no use, the original needs its input.
    in_place = np.may_share_memory(source, target)
    require(not in_place or _native.has_room_for(target.nbytes))
    result = np.empty_like(target) if in_place else target
    require(_native.offload("correlate", [source, weights], result, PAD_MODES[mode], [], []))
    if in_place:
        target[...] = result


def along_an_axis_on_a_device(
    _: Function,
    source: Array,
    weights: Array,
    axis: int,
    target: Array,
    mode: int,
    outside: float,
    origin: int,
) -> None:
    _require_images(source, target)
    require_plain(weights)
    require(origin == 0 and weights.ndim == 1)
    # SciPy pairs the terms of weights that are within this of being odd or even. Odd ones then cancel exactly
    # where the data is flat, and programs test for that.
    if weights.size % 2 == 1:
        with Strictly():
            left, right = weights[: weights.size // 2], weights[: weights.size // 2 : -1]
            odd, even = (np.abs(left + sign * right).max(initial=0) for sign in (1, -1))
        require(even == 0 or min(odd, even) > np.finfo(float).eps)
    shape = [1] * source.ndim
    shape[axis] = weights.size
    _correlate_on_a_device(source, weights.reshape(shape), target, mode, outside)


def correlate_on_a_device(
    _: Function, source: Array, weights: Array, target: Array, mode: int, outside: float, origins: Any
) -> None:
    _require_images(source, target)
    require_plain(weights)
    require(not np.may_share_memory(source, target) and not any(origins))
    # SciPy leaves such weights out.
    used = np.where(np.abs(weights) > np.finfo(float).eps, weights, 0.0)
    _correlate_on_a_device(source, used, target, mode, outside)
