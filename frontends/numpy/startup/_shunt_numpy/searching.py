"""Functions that look each of many values up in a table or a tree."""

from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, ranges, require, require_plain, run

NUMBERS = type(None), bool, int, float, np.int32, np.int64, np.float32, np.float64


def _in_parts(find: Function, values: Array, table: Array) -> Array:
    require(values.ndim > 0 and values.flags.c_contiguous)
    # NumPy begins each search near the last one's end. Only in a sorted table does that leave no trace. The
    # test also turns away a NaN.
    require((_native.is_forced or table.size <= 4 * values.size) and (table[:-1] <= table[1:]).all())
    flat = values.reshape(-1)
    with Strictly():
        result = np.empty(values.shape, find(flat[:1]).dtype)
    run(lambda part: np.copyto(result.reshape(-1)[part], find(flat[part])), ranges(flat.size))
    return result


def searchsorted(
    function: Function, table: Array, values: Array, /, side: Any = "left", sorter: None = None
) -> Array:
    require_plain(table, values)
    require(table.ndim == 1 and table.dtype == values.dtype and table.dtype.kind in "fiu")
    require(sorter is None and type(side) is str and side in ("left", "right"))
    table = np.ascontiguousarray(table)
    return _in_parts(lambda part: function(table, part, side), values, table)


def take_on_a_device(_: Function, table: Array, /, indices: Array, *_axis: Any, **_options: Any) -> Array:
    """The native hook has matched the arguments: the table is flat, or is to be seen so."""
    result = np.empty(indices.shape, table.dtype)
    require(_native.offload("index", [table.reshape(-1), indices], result, 0, [], []))
    return result


def interp(
    function: Function, x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, /
) -> Array:
    require_plain(x, xp, fp)
    require(xp.ndim == fp.ndim == 1 and all(each.dtype.kind in "fiu" for each in (x, xp, fp)))
    require(all(type(each) in (type(None), int, float, np.float64) for each in (left, right)))
    with Strictly():
        xp, fp = (np.ascontiguousarray(each, np.float64) for each in (xp, fp))
    return _in_parts(lambda part: function(part, xp, fp, left, right), x, xp)


def _require_one_worker(rest: tuple[Any, ...], options: dict[str, Any], position: int) -> None:
    # Anything but a number might run the program's code, or have a value for each point.
    require(all(type(each) in NUMBERS for each in (*rest, *options.values())))
    require(options.get("workers", rest[position] if len(rest) > position else 1) == 1)


def _for_each_point(find: Function, points: Array) -> list[Array]:
    """`find` gives a list of arrays, which have a row for each point."""
    require_plain(points)
    require(points.ndim > 1 and points.dtype.kind in "fiu")
    flat = points.reshape(-1, points.shape[-1])
    with Strictly():
        results = [np.empty((len(flat), *each.shape[1:]), each.dtype) for each in find(flat[:1])]

    def fill(rows: slice) -> None:
        for result, found in zip(results, find(flat[rows]), strict=True):
            result[rows] = found

    run(fill, ranges(len(flat)))
    return [each.reshape(points.shape[:-1] + each.shape[1:]) for each in results]


def nearest_neighbours(function: Function, tree: Any, /, x: Array, *rest: Any, **options: Any) -> Any:
    _require_one_worker(rest, options, 4)
    return tuple(_for_each_point(lambda points: function(tree, points, *rest, **options), x))


def neighbours_in_a_ball(function: Function, tree: Any, /, x: Array, *rest: Any, **options: Any) -> Array:
    _require_one_worker(rest, options, 3)
    return _for_each_point(lambda points: [function(tree, points, *rest, **options)], x)[0]
