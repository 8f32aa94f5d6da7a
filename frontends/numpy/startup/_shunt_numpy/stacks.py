"""`numpy.linalg` on stacks of small matrices, on a device. The threads take them inside NumPy's own calls."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, require, require_ignored_underflow, require_plain

# Each of a device's threads keeps a whole matrix.
LONGEST_SIDE = 16
LONGEST_SIDE_FOR_SVD = 8


def _offload(operation: str, arrays: list[Array], *shapes: tuple[int, ...], mode: int = 0) -> list[Array]:
    """Gives a result of each shape."""
    a = arrays[0]
    require_ignored_underflow()
    require(a.dtype.char in "fd" and a.shape[-1] == a.shape[-2] and a.size > a.shape[-1] ** 2)
    for each in arrays:
        require(each.dtype == a.dtype and each.flags.c_contiguous)
        require(each.shape[:-1] == a.shape[:-1] and each.shape[-1] <= LONGEST_SIDE)
    ends = list(accumulate(map(prod, shapes)))
    require(len(shapes) == 1 or _native.has_room_for(ends[-1] * a.itemsize))
    joined = np.empty(shapes[0] if len(shapes) == 1 else ends[-1], a.dtype)
    require(_native.offload(operation, arrays, joined, mode, [], []))
    if len(shapes) == 1:
        return [joined]
    return [
        part.reshape(shape).copy() for part, shape in zip(np.split(joined, ends[:-1]), shapes, strict=True)
    ]


def _named_like(function: Function, a: Array, results: list[Array]) -> Any:
    """NumPy does not export the types of its tuples."""
    return type(function(np.eye(1, dtype=a.dtype)))(*results)


def solutions_or_factors(function: Function, a: Array, /, *sides: Array) -> Array:
    arrays = [a, *sides]
    require_plain(*arrays)
    require(len(sides) == (function.__name__ == "solve"))
    return _offload(function.__name__, arrays, arrays[-1].shape)[0]


def determinants(function: Function, a: Array, /) -> Any:
    require_plain(a)
    if function.__name__ == "det":
        return _offload("det", [a], a.shape[:-2])[0]
    return _named_like(function, a, _offload("slogdet", [a], a.shape[:-2], a.shape[:-2]))


def eigenvalues(function: Function, a: Array, /, UPLO: str = "L") -> Any:
    require_plain(a)
    require(type(UPLO) is str)
    mode = ["L", "U"].index(UPLO)
    if function.__name__ == "eigvalsh":
        return _offload("eigvalsh", [a], a.shape[:-1], mode=mode)[0]
    return _named_like(function, a, _offload("eigh", [a], a.shape[:-1], a.shape, mode=mode))


def svd(function: Function, a: Array, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    require_plain(a)
    require(type(full_matrices) is type(compute_uv) is bool and a.shape[-1] <= LONGEST_SIDE_FOR_SVD)
    if not compute_uv:
        return _offload("svdvals", [a], a.shape[:-1])[0]
    return _named_like(function, a, _offload("svd", [a], a.shape, a.shape[:-1], a.shape))
