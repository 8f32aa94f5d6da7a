"""Sorting and selecting. Many lines are shared out, and one long line is first moved into buckets."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Index, axis_in, ranges, require, require_plain, run, run_in_place, slabs

SAMPLES_FOR_EACH_BUCKET = 64
# These use only the values that `partition` has put in place, and not the order of the rest.
SELECTIONS = "median", "percentile", "quantile", "nanmedian", "nanpercentile", "nanquantile"


def _is_stable(options: dict[str, Any]) -> bool:
    require(options.keys() <= {"kind", "order", "stable"} and options.get("order") is None)
    np.zeros(0).sort(**options)
    return options.get("stable") is True or options.get("kind") in ("stable", "mergesort")


def _sample_of(values: Array, count: int, is_stable: bool = False) -> Array:
    require(values.dtype.kind in "fiu" and values.itemsize >= 4 and values.size > 1)
    # One from each stretch. Multiples of the golden ratio fall in with no period of the data.
    stretches = np.arange(min(count, values.size))
    length = values.size // stretches.size
    sample = values[stretches * length + (stretches * 0.6180339887498949 % 1 * length).astype(np.intp)]
    # A stable sort takes one pass over values that are nearly in order, either way.
    rises = np.count_nonzero(sample[1:] >= sample[:-1])
    require(not is_stable or _native.is_forced or 0.05 * sample.size < rises < 0.95 * sample.size)
    sample.sort()
    return sample


def _buckets(values: Array, origins: Array | None, is_stable: bool) -> tuple[Array, list[slice]]:
    """The values in a new array, where none of a bucket is less than any of the bucket before."""
    count = min(256, 1 << (4 * _native.split()[0] - 1).bit_length())
    sample = _sample_of(values, SAMPLES_FOR_EACH_BUCKET * count, is_stable)
    require(_native.has_room_for(values.nbytes * (1 if origins is None else 2)))
    splitters = sample[np.arange(1, count) * sample.size // count]
    # Most of the values are equal, and would be left to one thread.
    require(_native.is_forced or splitters[count // 4] != splitters[3 * count // 4])
    if values.dtype.kind == "f":
        splitters[np.isnan(splitters)] = np.inf
    moved = np.empty(values.size, values.dtype)
    found = _native.distribute(
        np.ascontiguousarray(values), splitters, moved, origins, np.empty(values.size, np.uint8)
    )
    if found is None:
        raise ValueError
    ends, has_negative_zero = found
    # Where an unstable sort leaves 0 and -0 depends on all of its input.
    require(is_stable or origins is not None or not has_negative_zero)
    return moved, [slice(begin, end) for begin, end in pairwise([0, *ends]) if end > begin]


def _sorted_line(line: Array, options: dict[str, Any]) -> Array:
    moved, buckets = _buckets(line, None, _is_stable(options))
    run(lambda bucket: moved[bucket].sort(**options), buckets)
    return moved


def _options(kind: Any, order: Any, others: dict[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "order": order} | others


def sorted_copy(
    _: Function, a: Array, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> Array:
    require_plain(a)
    options = _options(kind, order, others)
    if axis is None or (a.ndim == 1 and axis_in(axis, 1) == 0):
        return _sorted_line(a.reshape(-1), options)
    copy = a.copy(order="K")
    copy.sort(axis, **options)
    return copy


def sort(
    _: Function, a: Array, /, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> None:
    require(_native.can_be_shared_out(a))
    options = _options(kind, order, others)
    axis = axis_in(axis, a.ndim)
    if a.ndim == 1:
        a[...] = _sorted_line(a, options)
    else:
        _is_stable(options)
        run_in_place([partial(a[slab].sort, axis, **options) for slab in slabs(a, but=[axis])])


def _has_ties(ordered: Array) -> bool:
    return bool((ordered[1:] == ordered[:-1]).any() or (ordered.size > 1 and ordered[-2] != ordered[-2]))


def argsort(
    _: Function, a: Array, /, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> Array:
    require_plain(a)
    options = _options(kind, order, others)
    is_stable = _is_stable(options)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis_in(axis, a.ndim))
    result = np.empty(a.shape, np.intp)
    if a.ndim > 1:
        run(lambda slab: np.copyto(result[slab], a[slab].argsort(axis, **options)), slabs(a, but=[axis]))
        return result

    # The order in which an unstable sort leaves equal keys is the original's own. `unique` ignores it.
    allows_ties = is_stable or (_native.outermost_name() == "unique" and a.dtype.kind in "iu")
    require(allows_ties or not _has_ties(_sample_of(a, 1 << 13)))
    keys, buckets = _buckets(a, result, is_stable)

    def sort_bucket(bucket: slice) -> None:
        places = keys[bucket].argsort(**options)
        require(allows_ties or not _has_ties(keys[bucket].take(places)))
        result[bucket] = result[bucket].take(places)

    run(sort_bucket, buckets)
    return result


def lexsort(_: Function, keys: Any, axis: Any = -1) -> Array:
    require(type(keys) in (list, tuple) or (_native.is_plain(keys) and keys.ndim == 2))
    require_plain(*keys)
    require(all(key.shape == (keys[0].size,) for key in keys) and axis_in(axis, 1) == 0)
    require(_native.has_room_for(2 * keys[0].size * np.dtype(np.intp).itemsize))
    order: Array = keys[0].argsort(kind="stable")
    for key in keys[1:]:
        order = order[key[order].argsort(kind="stable")]
    return order


def unique(function: Function, ar: Array, *flags: Any, **options: Any) -> Any:
    """The calls that it makes are shared out. Its `argsort` may leave equal keys in any order."""
    require_plain(ar)
    require(ar.dtype.kind in "iu" and all(type(each) is bool for each in (*flags, *options.values())))
    if flags or options:
        return function(ar, *flags, **options)
    require(_native.has_room_for(2 * ar.nbytes))
    # For the values alone, NumPy 2.3 and later would use a hash table, on one thread.
    return function(ar, return_counts=True)[0]


def _places_of(kth: Any, length: int) -> Array:
    places = np.asarray(kth)
    require(places.dtype == np.intp and places.ndim <= 1 and places.size > 0)
    require(-length <= places.min() and places.max() < length)
    from_the_start: Array = places.reshape(-1) % length
    return from_the_start


def partition(
    _: Function, a: Array, /, kth: Any, axis: Any = -1, kind: str = "introselect", order: None = None
) -> None:
    require(_native.can_be_shared_out(a) and kind == "introselect" and order is None)
    axis = axis_in(axis, a.ndim)
    places = _places_of(kth, a.shape[axis])
    if a.ndim > 1:
        run_in_place([partial(a[slab].partition, kth, axis) for slab in slabs(a, but=[axis])])
        return
    require(_native.outermost_name() in SELECTIONS)
    moved, buckets = _buckets(a, None, False)
    wanted = [(each, places[(places >= each.start) & (places < each.stop)] - each.start) for each in buckets]
    run(lambda each: moved[each[0]].partition(each[1]), [each for each in wanted if each[1].size > 0])
    a[...] = moved


def argpartition(
    function: Function, a: Array, /, kth: Any, axis: Any = -1, kind: str = "introselect", order: None = None
) -> Array:
    require_plain(a)
    require(kind == "introselect" and order is None)
    axis = axis_in(axis, a.ndim)
    _places_of(kth, a.shape[axis])
    result = np.empty(a.shape, np.intp)
    run(lambda slab: np.copyto(result[slab], function(a[slab], kth, axis)), slabs(a, but=[axis]))
    return result


def _sorted_on_a_device(a: Array, axis: int) -> Array:
    require(a.dtype.kind in "fiu" and _native.has_room_for(a.nbytes))
    result = np.empty_like(a)
    require(_native.offload("sort", [a], result, 0, [], [axis]))
    return result


def sorted_copy_on_a_device(
    _: Function, a: Array, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> Array:
    require_plain(a)
    _is_stable(_options(kind, order, others))
    return (
        _sorted_on_a_device(a.reshape(-1), 0)
        if axis is None
        else _sorted_on_a_device(a, axis_in(axis, a.ndim))
    )


def sort_on_a_device(
    _: Function, a: Array, /, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> None:
    require(_native.can_be_shared_out(a))
    _is_stable(_options(kind, order, others))
    a[...] = _sorted_on_a_device(a, axis_in(axis, a.ndim))


def argsort_on_a_device(
    _: Function, a: Array, /, axis: Any = -1, kind: Any = None, order: Any = None, **others: Any
) -> Array:
    require_plain(a)
    require(a.dtype.kind in "fiu")
    is_stable = _is_stable(_options(kind, order, others))
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis_in(axis, a.ndim))
    # The device would find any ties too, but only after its work.
    first_line = np.moveaxis(a, axis, -1)[(0,) * (a.ndim - 1)]
    require(is_stable or not _has_ties(_sample_of(first_line, 1 << 13)))
    result = np.empty(a.shape, np.intp)
    require(_native.offload("argsort", [a], result, int(is_stable), [], [axis]))
    return result


def partition_on_a_device(
    _: Function, a: Array, /, kth: Any, axis: Any = -1, kind: str = "introselect", order: None = None
) -> None:
    require(_native.can_be_shared_out(a) and kind == "introselect" and order is None)
    require(_native.outermost_name() in SELECTIONS)
    axis = axis_in(axis, a.ndim)
    _places_of(kth, a.shape[axis])
    a[...] = _sorted_on_a_device(a, axis)


def place_of_extreme(function: Function, a: Array, /, axis: Any = None, out: None = None) -> Any:
    require_plain(a)
    require(out is None)
    if axis is None or (a.ndim == 1 and axis_in(axis, 1) == 0):
        require(a.dtype.kind != "b")  # NumPy stops at the first that settles it
        flat = a.reshape(-1)
        parts = ranges(flat.size)
        places = np.empty(len(parts), np.intp)
        run(lambda n: places.put(n, parts[n].start + function(flat[parts[n]])), range(len(parts)))
        return places[function(flat[places])]
    axis = axis_in(axis, a.ndim)
    result = np.empty(a.shape[:axis] + a.shape[axis + 1 :], np.intp)

    def find(slab: Index) -> None:
        np.expand_dims(result, axis)[slab] = np.expand_dims(function(a[slab], axis), axis)

    run(find, slabs(a, but=[axis]))
    return result
