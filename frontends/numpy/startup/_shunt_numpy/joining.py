"""`concatenate` and `repeat`, as assignments that the threads share."""

from typing import Any

import numpy as np

from .parts import Array, Function, Strictly, along, axis_in, enlarged, miniature, require, require_plain


def concatenate(function: Function, arrays: Any, /, axis: Any = 0, out: None = None, **options: Any) -> Array:
    require(type(arrays) in (list, tuple) and out is None and options.get("dtype") is None)
    require_plain(*arrays)
    first = arrays[0]
    axis = axis_in(axis, first.ndim)
    require(len({(each.shape[:axis], each.shape[axis + 1 :], each.ndim) for each in arrays}) == 1)
    shape = (*first.shape[:axis], sum(each.shape[axis] for each in arrays), *first.shape[axis + 1 :])
    result = enlarged(function([miniature(each) for each in arrays], axis, **options), shape)
    begin = 0
    with Strictly():
        for each in arrays:
            result[along(axis, slice(begin, begin := begin + each.shape[axis]))] = each
    return result


def repeat(_: Function, array: Array, /, repeats: Any, axis: Any = None) -> Array:
    require_plain(array)
    require(type(repeats) is int and repeats > 0)
    source = array.reshape(-1) if axis is None else array
    axis = axis_in(0 if axis is None else axis, source.ndim)
    before, length, after = source.shape[:axis], source.shape[axis], source.shape[axis + 1 :]
    result = np.empty((*before, length * repeats, *after), array.dtype)
    result.reshape(*before, length, repeats, *after)[...] = np.expand_dims(source, axis + 1)
    return result
