"""The filters of scipy.ndimage."""

from functools import partial
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, ranges, require, require_plain, run, run_in_place, slabs

# SciPy's numbers for the ways to go on beyond an edge, and those of shunt::PadMode. -1 pads with zeros.
PAD_MODES = {0: 0, 1: 1, 2: 3, 3: 2, 4: -1, 5: 1, 6: -1}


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
