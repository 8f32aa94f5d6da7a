"""Shares a call out, by running the original on parts of its arrays. So the results have its bits."""

import _thread
import gc
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from operator import index
from typing import Any, TypeVar

import numpy as np

from . import _native

Array = np.ndarray[Any, Any]
Function = Callable[..., Any]
Index = tuple[slice, ...]
Part = TypeVar("Part")
Task = Callable[[], object]


class Mismatch(ValueError):
    """The original is to make the call."""


def require(condition: object) -> None:
    if not condition:
        raise Mismatch


def require_plain(*arrays: Any) -> None:
    require(all(_native.is_plain(each) and each.size > 0 for each in arrays))


def require_ignored_underflow() -> None:
    """For a way on a device, whose result shows every other floating-point error."""
    require(np.geterr()["under"] == "ignore")


def axis_in(axis: Any, rank: int) -> int:
    require(not isinstance(axis, bool))
    return range(rank)[index(axis)]


class Strictly:
    """What would warn in its scope is a mismatch, so that the original runs and warns at the caller's line.

    It raises only at the end, because a signal handler may be what is running.
    """

    def __init__(self) -> None:
        self.errors: dict[str, int] = {}
        actions: dict[str, Any] = {k: "ignore" if v == "ignore" else "call" for k, v in np.geterr().items()}
        self.state = np.errstate(call=self.errors.__setitem__, **actions)

    def __enter__(self) -> None:
        self.state.__enter__()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.state.__exit__(kind, error, traceback)
        require(error is not None or not self.errors)


def _share_out(tasks: list[Task]) -> None:
    # A program with one thread may have finalisers that must run on it, as Tk's do.
    pauses_collector = _thread._count() == 0 and gc.isenabled()
    try:
        if pauses_collector:
            gc.disable()
        _native.run_tasks(tasks)
    finally:
        if pauses_collector:
            gc.enable()


def run(task: Callable[[Part], object], parts: Sequence[Part]) -> None:
    """The tasks gain only while they are without the GIL."""

    def run_one(state: Strictly, part: Part) -> None:
        with state:
            task(part)

    _share_out([partial(run_one, Strictly(), part) for part in parts])


def run_in_place(tasks: list[Task]) -> None:
    """A failure is final.

    Signal handlers run only in Python code. So where the program would see a half-written array, each task is
    a `partial` of a compiled function.
    """
    try:
        _share_out(tasks)
    except BaseException:
        _native.commit()
        raise


def ranges(length: int, count: int = 0) -> list[slice]:
    count = min(length, count or _native.split()[1])
    return [slice(*ends) for ends in pairwise(length * each // count for each in range(count + 1))]


def along(axis: int, part: slice) -> Index:
    return (*[slice(None)] * axis, part)


def slabs(array: Array, but: Iterable[int]) -> list[Index]:
    """Cuts it along an axis that is not among those given: the outermost, if that is long enough."""
    tasks = _native.split()[1]
    axes = sorted(set(range(array.ndim)) - set(but))
    axis = max(axes, key=lambda each: (min(array.shape[each], tasks), abs(array.strides[each])))
    require(array.shape[axis] > 1)
    return [along(axis, part) for part in ranges(array.shape[axis])]


def miniature(array: Array) -> Array:
    """Zeros that lie like the array, with at most two along each axis.

    The original's answer for them has the type and layout of its true one, and shows that a call is valid.
    """
    require(all(stride != 0 for stride, length in zip(array.strides, array.shape, strict=True) if length > 1))
    return np.zeros_like(array[(slice(2),) * array.ndim])


def enlarged(answer: Array, shape: Sequence[int]) -> Array:
    """An empty array that lies like the answer for a miniature."""
    lengths = list(zip(answer.strides, shape, strict=True))
    strides = [answer.itemsize * prod(n for other, n in lengths if other < own) for own in answer.strides]
    return np.ndarray(tuple(shape), answer.dtype, strides=strides)
