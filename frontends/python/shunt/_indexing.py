"""Indexing by masks and by arrays of indices, with NumPy's rules for where the axes go."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from . import _native, _types

if TYPE_CHECKING:
    from ._array import Array, Operand


def _normalised(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, (slice, _native.Operators)):
        return item
    if (
        isinstance(item, (bool, list, tuple, range))
        or getattr(item, "ndim", 0) > 0
        or not hasattr(item, "__index__")
    ):
        if isinstance(item, (str, float, complex)):
            raise IndexError(
                f"an index must be an integer, a slice, None, ... or an array, but one is {item!r}"
            )
        array = _native.copy(item)
        return _native.astype(array, _types.int64) if array.size == 0 and array.dtype.kind == "f" else array
    return operator.index(item)


def _axes_used_by(item: Any) -> int:
    if isinstance(item, _native.Operators) and item.dtype is _types.bool:
        return len(item.shape)
    return 0 if item is None or item is ... else 1


def _moved(x: Array, first: int, count: int, to: int) -> Array:
    """With a run of its axes elsewhere."""
    rest = [axis for axis in range(x.ndim) if not first <= axis < first + count]
    return _native.permute_dims(x, [*rest[:to], *range(first, first + count), *rest[to:]])


class _Selection:
    """A view whose leading axes are those that the arrays index."""

    def __init__(self, x: Array, items: list[Any]) -> None:
        self.indices: list[Array] = []
        basic: list[Any] = []
        indexed: list[int] = []
        places: list[int] = []
        axis = 0
        for place, item in enumerate(items):
            if isinstance(item, (int, _native.Operators)):
                self.indices.append(_native.copy(item))
                if not places:
                    self.place = axis
                places.append(place)
                indexed += range(axis, axis + _axes_used_by(item))
                basic += [slice(None)] * _axes_used_by(item)
                axis += _axes_used_by(item)
            else:
                basic.append(item)
                axis += x.ndim - sum(map(_axes_used_by, items)) if item is ... else 1
        # The new axes stand where the indices do, unless something stands between those.
        if places[-1] - places[0] >= len(places):
            self.place = 0
        view = x[tuple(basic if ... in basic else [*basic, ...])]
        self.view = _native.permute_dims(
            view, indexed + [each for each in range(view.ndim) if each not in indexed]
        )
        self.has_masks = any(each.dtype is _types.bool for each in self.indices)
        self.take_from = _native.take_at_masks if self.has_masks else _native.take_at
        self.indexed_shape = self.view.shape[: len(indexed)]
        self.new_axes = max(1 if each.dtype is _types.bool else each.ndim for each in self.indices)
        self.ndim = view.ndim - len(indexed) + self.new_axes


def _items_in(key: object) -> tuple[list[Any], bool]:
    items = [_normalised(item) for item in (key if isinstance(key, tuple) else (key,))]
    return items, any(isinstance(item, _native.Operators) for item in items)


def take(x: Array, key: object) -> Array:
    items, has_arrays = _items_in(key)
    if not has_arrays:
        return x[tuple(items)]
    arrays = [item for item in items if isinstance(item, _native.Operators)]
    are_integers = all(each._is_an_element and each.dtype.kind in "iu" for each in arrays)
    # Such as `argmax` gives. As in NumPy, a row at one is a view, so that a write to it is not lost.
    if are_integers and sum(isinstance(item, (int, _native.Operators)) for item in items) < x.ndim:
        return x[tuple(operator.index(item) if hasattr(item, "__index__") else item for item in items)]
    chosen = _Selection(x, items)
    found = chosen.take_from(chosen.view, chosen.indices)
    return _moved(found, 0, chosen.new_axes, chosen.place) if chosen.place > 0 else found


def put(x: Array, key: object, value: Operand) -> None:
    items, has_arrays = _items_in(key)
    if not has_arrays:
        x[tuple(items)] = value
        return
    chosen = _Selection(x, items)
    is_a_number = _types.type_of_number(value) is not None
    if chosen.place > 0 and not is_a_number:
        given = _native.copy(value)
        extra = max(0, given.ndim - chosen.ndim)
        given = given[(None,) * (chosen.ndim - given.ndim + extra) + (...,)]
        value = _moved(given, extra + chosen.place, chosen.new_axes, extra)
    if any(each.dtype is not _types.bool for each in chosen.indices):
        # A bad index must raise now. Otherwise each later read would, and the old values would be lost.
        _native.eval([chosen.take_from(_native.full(chosen.indexed_shape, 0, _types.int8), chosen.indices)])
    waits = chosen.has_masks and not (is_a_number and len(chosen.indices) == 1)
    _native.update_at(chosen.view, chosen.indices, value, waits)
