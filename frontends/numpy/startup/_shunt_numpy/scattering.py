"""`np.add.at` and its like. NumPy's quick loop takes only a vector, one array of indices, and no cast."""

from math import prod
from typing import Any

import numpy as np

from . import _native
from .parts import Array, Function, Strictly, ranges, require, require_plain, run

# Each place in a row is a task of its own if rows are so short, and otherwise each element gets an index.
LONGEST_ROW_TO_SPLIT = 8
INDICES_AT_A_TIME = 2**15
MOST_AXES_TO_BROADCAST = 32  # `np.broadcast` refuses more, though an array may have 64


def _rows_named_by(indices: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    require(all(each.dtype.kind in "iu" and np.can_cast(each.dtype, np.intp) for each in indices))
    lengths = shape[: len(indices)]
    require(all(-n <= int(i.min()) and int(i.max()) < n for i, n in zip(indices, lengths, strict=True)))
    if len(indices) == 1:
        return indices[0].astype(np.intp, copy=False)  # a negative one counts from the end there too
    return np.asarray(np.ravel_multi_index(indices, lengths, "wrap"))


def at(function: Function, ufunc: Any, a: Array, key: Any, b: Any, /) -> None:
    """Each element meets its values in the same order. The work is on a copy, in case NumPy must warn."""
    require_plain(a)
    require(ufunc in (np.add, np.subtract, np.maximum, np.minimum) and a.dtype.char in "fdil")
    require(_native.can_be_shared_out(a) and a.flags.c_contiguous)
    require(type(b) in (int, float) or _native.is_plain(b))
    indices = key if type(key) is tuple else (key,)
    require_plain(*indices)
    require(all(each.ndim <= MOST_AXES_TO_BROADCAST for each in indices))
    values = np.asarray(b)
    require(np.can_cast(values.dtype, a.dtype) and (a.ndim > 1 or values.dtype != a.dtype))
    require(not any(np.may_share_memory(a, each) for each in (values, *indices)))
    row_shape = a.shape[len(indices) :]
    width = prod(row_shape)
    terms = np.broadcast(*indices).size * width
    # With fewer terms, the copy would cost more than is gained.
    require(terms >= 2 * a.size and _native.has_room_for(24 * terms))
    rows = _rows_named_by(indices, a.shape)
    with Strictly():
        values = values.astype(a.dtype, copy=False)
    values = np.broadcast_to(values, (*rows.shape, *row_shape)).reshape(-1, width)
    rows = rows.reshape(-1)
    table = a.reshape(-1, width)
    if width <= LONGEST_ROW_TO_SPLIT:
        updated = table.T.copy().T
        run(lambda place: function(ufunc, updated[:, place], rows, values[:, place]), range(width))
    else:
        updated = table.copy()
        with Strictly():
            for part in ranges(rows.size, 1 + terms // INDICES_AT_A_TIME):
                places = rows[part, None] * width + np.arange(width)
                function(ufunc, updated.reshape(-1), places.reshape(-1), values[part].reshape(-1))
    # NumPy's loops differ in which of two NaNs they keep.
    require((updated == updated).all())
    # Another thread or process may be writing the other rows.
    is_named = np.zeros(len(table), bool)
    is_named[rows] = True
    np.copyto(table, updated, where=is_named[:, None])
