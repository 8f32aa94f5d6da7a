"""Running sums and histograms."""

from functools import partial
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, axis_in, enlarged, miniature, require, require_plain, run, slabs

# NumPy's histogram adds the weights of so many values at a time.
BLOCK = 65536


def accumulate(
    function: Function, ufunc: Any, array: Array, /, axis: Any = 0, dtype: Any = None, out: None = None
) -> Array:
    require_plain(array)
    require(out is None and ufunc in (np.add, np.multiply, np.maximum, np.minimum))
    require(dtype is None or np.can_cast(array.dtype, dtype))
    axis = axis_in(axis, array.ndim)
    result = enlarged(function(ufunc, miniature(array), axis, dtype), array.shape)
    require_plain(result)
    if array.ndim > 1:
        run(lambda slab: function(ufunc, array[slab], axis, dtype, result[slab]), slabs(array, but=[axis]))
        return result
    require(ufunc is np.add)
    if array.dtype != result.dtype or not array.flags.c_contiguous:
        with Strictly():
            result[...] = array
        array = result
    require(_native.running_sum(array, result))
    return result


def _totals(values: Array, weights: Array | None, edges: Array | None, bins: int, block: int) -> Array:
    blocks = -(-values.size // block)
    require(_native.is_forced or blocks * bins <= values.size // 2)
    tables = np.empty((blocks, bins))
    require(_native.count_in_bins(values, weights, edges, tables, block))
    if weights is None:
        return np.add.reduce(tables).astype(np.intp)  # type: ignore[no-any-return]
    with Strictly():
        return np.add.accumulate(tables)[-1].copy()  # type: ignore[no-any-return]


def _block_for_each_thread(size: int) -> int:
    return -(-size // max(2, _native.split()[0]))


def _count_on_threads(values: Array, weights: Array | None, edges: Array) -> Array:
    block = _block_for_each_thread(values.size) if weights is None else BLOCK
    return _totals(np.ascontiguousarray(values), weights, edges, edges.size - 1, block)


def _count_on_a_device(values: Array, _: None, edges: Array) -> Array:
    counts = np.empty(edges.size - 1, np.intp)
    require(_native.offload("histogram", [values, edges], counts, 0, [], []))
    return counts


def _histogram(
    count: Function,
    _: Function,
    a: Array,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Any = None,
) -> tuple[Array, Array]:
    require_plain(a)
    require(range is None or type(range) in (tuple, list, np.ndarray))  # an iterator would be used up
    are_even = type(bins) is int
    require(a.dtype.kind in "fiu" and (are_even or (_native.is_plain(bins) and weights is None)))
    if weights is not None:
        require_plain(weights)
        require(weights.shape == a.shape and weights.dtype == np.float64)
        weights = weights.ravel()
    values = a.reshape(-1)
    with Strictly():
        edges = np.histogram_bin_edges(values, bins, range)
        wide = edges.astype(np.float64, casting="safe")
        widths = np.diff(edges)
        # Otherwise NumPy's rounding decides, and not the edges.
        largest = np.abs(wide).max()
        require(largest < 2**52 and edges.size > 1 and widths.min() > np.finfo(wide.dtype).tiny)
        require(not are_even or widths.min() > 16 * np.finfo(edges.dtype).eps * largest)
        require(not are_even or range is None or edges.dtype == np.float64 or values.dtype == np.float32)
        # Ends of a narrower type give edges that are rounded to it.
        require(not are_even or range is None or np.result_type(*range, 1.0).itemsize >= edges.itemsize)
        totals = count(values, weights, wide)
        return (totals / widths.astype(float) / totals.sum() if density else totals), edges


histogram = partial(_histogram, _count_on_threads)


def histogram_on_a_device(function: Function, *arguments: Any, weights: Any = None, **options: Any) -> Any:
    # A device would add the weights less accurately than NumPy's blocks do.
    require(weights is None and all(each is None for each in arguments[4:]))
    return _histogram(_count_on_a_device, function, *arguments, **options)


def _bins_and_weights(x: Array, weights: Any, minlength: Any) -> tuple[int, Array | None]:
    require_plain(x)
    require(x.ndim == 1 and x.dtype.kind in "iu" and np.can_cast(x.dtype, np.intp))
    require(type(minlength) is int and minlength >= 0)
    if weights is not None:
        require_plain(weights)
        require(weights.shape == x.shape and _native.outermost_name() == "bincount")
        weights = np.ascontiguousarray(weights.astype(np.float64, casting="safe", copy=False))
    # Without its sign, a negative number is greater than all others.
    greatest = int(x.view(f"u{x.itemsize}").max())
    bins = max(greatest + 1, minlength)
    require(greatest <= np.iinfo(x.dtype).max and bins <= max(x.size, BLOCK))
    return bins, weights


def bincount(_: Function, x: Array, /, weights: Any = None, minlength: Any = 0) -> Array:
    bins, weights = _bins_and_weights(x, weights, minlength)
    # The order of the weights' sums must not depend on the machine.
    block = _block_for_each_thread(x.size) if weights is None else -(-x.size // 16)
    return _totals(np.ascontiguousarray(x), weights, None, bins, block)


def bincount_on_a_device(_: Function, x: Array, /, weights: Any = None, minlength: Any = 0) -> Array:
    bins, weights = _bins_and_weights(x, weights, minlength)
    totals = np.empty(bins, np.intp if weights is None else np.float64)
    inputs = [x] if weights is None else [x, weights]
    require(_native.offload("bincount_of_known_length", inputs, totals, 0, [bins], []))
    return totals
