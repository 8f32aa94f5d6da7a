"""The filters of scipy.signal."""

from functools import partial
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, axis_in, ranges, require, require_plain, run, run_in_place, slabs


def recursive(function: Function, b: Array, a: Array, x: Array, axis: Any, /, *initial: Array) -> Any:
    """`lfilter`, which gives the final states too if it is given initial ones."""
    require_plain(b, a, x, *initial)
    axis = axis_in(axis, x.ndim)
    others = [each for each in range(x.ndim) if each != axis]
    require(all(zi.ndim == x.ndim and all(zi.shape[n] == x.shape[n] for n in others) for zi in initial))
    parts = slabs(x, but=[axis])
    # One sample shows the type of the results.
    first_line = tuple(slice(None if each == axis else 1) for each in range(x.ndim))
    sample = function(b, a, x[(slice(1),) * x.ndim], axis, *(zi[first_line] for zi in initial))
    dtype = (sample[0] if initial else sample).dtype
    require(_native.has_room_for(x.size * dtype.itemsize))
    results = [np.empty(like.shape, dtype) for like in (x, *initial)]

    def fill(slab: Any) -> None:
        found = function(b, a, x[slab], axis, *(zi[slab] for zi in initial))
        for result, part in zip(results, found if initial else [found], strict=True):
            result[slab] = part

    run(fill, parts)
    return tuple(results) if initial else results[0]


def in_sections(function: Function, _: Any, sos: Array, x: Array, zi: Array, /) -> None:
    """`sosfilt`, which has copied the signals and their states, each into a row that is overwritten here."""
    require_plain(sos, x, zi)
    require(len(x) > 1)
    run_in_place([partial(function, sos, x[rows], zi[rows]) for rows in ranges(len(x))])


def median(function: Function, image: Array, window: Array, /) -> Array:
    """Each band is filtered with the rows around it, whose results are dropped."""
    require_plain(image, window)
    require(image.ndim == 2 and window.shape == (2,) and window.dtype.kind == "i" and window.min() > 0)
    reach = int(window[0]) // 2
    result = np.empty(image.shape, image.dtype)

    def fill(rows: slice) -> None:
        first = max(rows.start - reach, 0)
        result[rows] = function(image[first : rows.stop + reach], window)[
            rows.start - first : rows.stop - first
        ]

    run(fill, ranges(len(image), max(1, min(_native.split()[1], len(image) // (8 * reach + 1)))))
    return result
