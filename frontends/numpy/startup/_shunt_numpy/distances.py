"""`cdist` and `pdist`."""

import sys
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, ranges, require, require_plain, run

# By the numbers of shunt::Metric.
METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev")
# The distances of a part of `pdist` wait in an array of their own until they are moved to their places.
MOST_PAIRS_IN_A_PART = 1 << 19


def _points(sets: tuple[Array, ...], options: dict[str, Any]) -> list[Array]:
    require_plain(*sets)
    require(options.pop("out", None) is None and options.get("w") is None)
    require(all(each.ndim == 2 and each.dtype.kind != "c" for each in sets))
    require(sets[0].shape[1] == sets[-1].shape[1])
    return [np.asarray(each, np.float64) for each in sets]


def _pairs_among(count: int) -> int:
    return count * (count - 1) // 2


def on_a_device(function: Function, /, *sets: Array, **options: Any) -> Array:
    kind, metric = function.__name__.split("_")
    mode = METRICS.index(metric)
    points = _points(sets, options)
    require(len(points) == (2 if kind == "cdist" else 1) and options.keys() <= {"w"})
    result = np.empty([len(each) for each in points] if kind == "cdist" else _pairs_among(len(points[0])))
    require(result.size > 0 and _native.offload(kind, points, result, mode, [], []))
    return result


def cdist(function: Function, x: Array, y: Array, /, **options: Any) -> Array:
    x, y = _points((x, y), options)
    result = np.empty((len(x), len(y)))
    run(lambda rows: function(x[rows], y, out=result[rows], **options), ranges(len(x)))
    return result


def into_a_matrix(function: Function, x: Array, y: Array, result: Array, /, **options: Any) -> Any:
    require_plain(x, y, result)
    require(x.flags.c_contiguous and result.flags.c_contiguous and result.shape == (len(x), len(y)))
    require(not np.may_share_memory(result, x) and not np.may_share_memory(result, y))
    run(lambda rows: function(x[rows], y, result[rows], **options), ranges(len(x)))
    return 0.0


def pdist(function: Function, x: Array, /, **options: Any) -> Array:
    (x,) = _points((x,), options)
    across = getattr(sys.modules[function.__module__], function.__name__.replace("pdist", "cdist"))
    count = len(x)
    result = np.empty(_pairs_among(count))

    def fill(rows: slice) -> None:
        block = across(x[rows], x[rows.start + 1 :], **options)
        for number, distances in enumerate(block):
            later = count - rows.start - number - 1
            end = result.size - _pairs_among(later)
            result[end - later : end] = distances[number:]

    require(count > 1)
    height = max(1, min(MOST_PAIRS_IN_A_PART // count, count // (2 * _native.split()[1])))
    run(fill, ranges(count - 1, -(-(count - 1) // height)))
    return result
