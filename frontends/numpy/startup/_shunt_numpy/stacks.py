"""`numpy.linalg` on stacks of small matrices, on a device. The threads take them inside NumPy's own calls."""

from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, require, require_ignored_underflow, require_plain

# Each of a device's threads keeps a whole matrix.
LONGEST_SIDE = 16


def on_a_device(function: Function, a: Array, /, *sides: Array, **options: Any) -> Array:
    arrays = a, *sides
    require_plain(*arrays)
    require_ignored_underflow()
    require(not options and len(sides) == (function.__name__ == "solve"))
    require(a.dtype.char in "fd" and a.shape[-1] == a.shape[-2] and a.size > a.shape[-1] ** 2)
    for each in arrays:
        require(each.dtype == a.dtype and each.flags.c_contiguous)
        require(each.shape[:-1] == a.shape[:-1] and each.shape[-1] <= LONGEST_SIDE)
    result = np.empty(arrays[-1].shape, a.dtype)
    require(_native.offload(function.__name__, list(arrays), result, 0, [], []))
    return result
