"""Statistics along an axis that pass over NaN. NumPy is slow at them, since each line lacks other values."""

import sys
import warnings
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, axis_in, require, require_plain

NUMPYS = sys.modules[np.nanmedian.__wrapped__.__globals__["__name__"]]  # type: ignore[attr-defined]
SHORTEST_LINE_TAKEN_ALONE = 600  # by NumPy's `nanmedian`


def _sorted_lines(array: Array, axis: int) -> tuple[Array, Array]:
    """A row for each line, with its NaN last, and how many other values each has."""
    # For integers, NumPy warns of an overflow in the arithmetic on one line's numbers, but not on arrays.
    require(array.ndim > 1 and array.dtype.char in "fd" and _native.has_room_for(3 * array.nbytes))
    lines = np.moveaxis(array, axis, -1).copy().reshape(-1, array.shape[axis])
    # Which of two equal zeros is chosen would depend on their order.
    require(not np.signbit(lines[lines == 0]).any())
    counts = (lines == lines).sum(1)
    lines.sort()
    return lines, counts


def _medians(lines: Array, overwrite_input: Any) -> Any:
    require(overwrite_input is False)
    return np.median(lines, -1)


def _quantiles(
    lines: Array, q: Array, overwrite_input: Any, method: Any, weights: Any = None, *weak_q: Any
) -> Any:
    require(overwrite_input is False and weights is None and type(method) is str)
    require_plain(q)
    options = {"weak_q": weak_q[0]} if weak_q else {}
    home = NUMPYS.fnb if hasattr(NUMPYS, "fnb") else NUMPYS.function_base
    return np.moveaxis(home._quantile_unchecked(lines, q, axis=1, method=method, **options), -1, 0)


def along_an_axis(_: Function, for_a_line: Any, axis: Any, array: Array, /, *rest: Any) -> Array:
    """Sorted lines with equally many values make a matrix with no gaps, which NumPy takes in one call."""
    require(for_a_line is NUMPYS._nanmedian1d or for_a_line is NUMPYS._nanquantile_1d)
    for_a_matrix: Function = _medians if for_a_line is NUMPYS._nanmedian1d else _quantiles
    require_plain(array)
    axis = axis_in(axis, array.ndim)
    moved = np.moveaxis(array, axis, -1)
    lines, counts = _sorted_lines(array, axis)
    require(counts.any())
    # The first line decides the type of the result, and an empty one has the array's.
    is_first_empty = counts[0] == 0
    order = counts.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(counts[order])) + 1)
    empty = groups.pop(0) if counts[order[0]] == 0 else order[:0]
    with Strictly():
        found = [for_a_matrix(lines[rows, : counts[rows[0]]], *rest) for rows in groups]
        shape = found[0].shape[1:]
        results = np.empty((len(lines), *shape), array.dtype if is_first_empty else found[0].dtype)
        for rows, values in zip(groups, found, strict=True):
            results[rows] = values
    # Each warns. This frame stands where the original's would, so the warning names the same line.
    for row in empty:
        results[row] = for_a_line(moved[np.unravel_index(row, moved.shape[:-1])], *rest)
    own_axes = range(array.ndim - 1, array.ndim - 1 + len(shape))
    return np.moveaxis(results.reshape(*moved.shape[:-1], *shape), own_axes, range(axis, axis + len(shape)))


def median_of_short_lines(_: Function, a: Array, axis: Any = None, *, keepdims: Any = False) -> Array:
    """For these NumPy uses masked arrays, and takes the mean of two values even if they are the same one."""
    require_plain(a)
    axis = axis_in(axis, a.ndim)
    require(a.flags.c_contiguous and a.shape[axis] < SHORTEST_LINE_TAKEN_ALONE and type(keepdims) is bool)
    lines, counts = _sorted_lines(a, axis)
    counts = counts.reshape(a.shape[:axis] + a.shape[axis + 1 :])
    starts = np.arange(0, lines.size, a.shape[axis]).reshape(counts.shape)
    low, high = lines.take(starts + np.maximum(counts - 1, 0) // 2), lines.take(starts + counts // 2)
    with Strictly():
        medians: Array = (low + high) / 2
    is_empty = counts == 0
    medians[is_empty] = np.nan  # with the usual bits, whatever the line had
    for _line in range(np.count_nonzero(is_empty)):
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=2)
    if keepdims:
        return medians[(*[slice(None)] * axis, None)]
    # NumPy's result owns its memory only if it had masked values to fill.
    return medians if is_empty.any() else medians.view()
