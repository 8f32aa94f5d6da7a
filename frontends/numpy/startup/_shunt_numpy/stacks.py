"""`numpy.linalg` on stacks of small matrices, on a device. The threads take them inside NumPy's own calls.

Eigenvectors and singular vectors stay on the host. Programs combine those of separate calls, and a device's
have other signs.
"""

from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, require, require_ignored_underflow, require_plain

# Each of a device's threads keeps a whole matrix.
LONGEST_SIDE = 16
LONGEST_SIDE_FOR_SVD = 8


def _offload(operation: str, arrays: list[Array], shape: tuple[int, ...], mode: int = 0) -> Array:
    a = arrays[0]
    require_ignored_underflow()
    require(a.dtype.char in "fd" and a.shape[-1] == a.shape[-2] and a.size > a.shape[-1] ** 2)
    for each in arrays:
        require(each.dtype == a.dtype and each.flags.c_contiguous)
        require(each.shape[:-1] == a.shape[:-1] and each.shape[-1] <= LONGEST_SIDE)
    result = np.empty(shape, a.dtype)
    require(_native.offload(operation, arrays, result, mode, [], []))
    return result


def solutions_or_factors(function: Function, a: Array, /, *sides: Array) -> Array:
    arrays = [a, *sides]
    require_plain(*arrays)
    require(len(sides) == (function.__name__ == "solve"))
    return _offload(function.__name__, arrays, arrays[-1].shape)


def determinants(function: Function, a: Array, /) -> Any:
    require_plain(a)
    if function.__name__ == "det":
        return _offload("det", [a], a.shape[:-2])
    sign, logarithm = _offload("slogdet", [a], (2, *a.shape[:-2]))
    # NumPy does not export the type of its tuple.
    return type(function(np.eye(1)))(sign.copy(), logarithm.copy())


def eigenvalues(_: Function, a: Array, /, UPLO: str = "L") -> Array:
    require_plain(a)
    require(type(UPLO) is str)
    return _offload("eigvalsh", [a], a.shape[:-1], ["L", "U"].index(UPLO))


def singular_values(_: Function, a: Array, /, full_matrices: bool = True, compute_uv: bool = True) -> Array:
    require_plain(a)
    require(type(full_matrices) is bool and compute_uv is False and a.shape[-1] <= LONGEST_SIDE_FOR_SVD)
    return _offload("svdvals", [a], a.shape[:-1])
