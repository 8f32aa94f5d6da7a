"""When and where work runs, files, and the operations of plugins."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import _native
from ._array import Array

__all__ = [
    "async_eval",
    "call",
    "configure",
    "devices",
    "eval",
    "explain",
    "load",
    "placement",
    "plugin_operations",
    "report",
    "save",
    "settings",
]


class Device(NamedTuple):
    id: str
    name: str
    memory_bytes: int
    compute_units: int
    driver: str
    why_unused: str


class Report(dict[str, Any]):
    """What ran where, and why. It has the keys of the report's JSON, and prints as a table."""

    table = ""

    def __str__(self) -> str:
        return self.table


def _parsed(text: str) -> Any:
    import json  # it takes longer to import than all of shunt's own modules

    return json.loads(text)


def eval(*arrays: Array) -> None:
    """Computes the arrays, and waits. Each stays on the device that computed it."""
    _native.eval(arrays)


def async_eval(*arrays: Array) -> None:
    """Begins to compute the arrays. This thread's next read or `eval` waits for that."""
    _native.async_eval(arrays)


def explain(x: Array, /) -> str:
    """How the array would be computed now, with the times of the choices that lost. It runs nothing."""
    return _native.explain(x)


@contextlib.contextmanager
def placement(devices: str, /) -> Iterator[None]:
    """What this thread reads or evaluates in the block runs on these devices, such as "cpu" or "cuda:0"."""
    outer = _native.replace_placement(devices)
    try:
        yield
    finally:
        _native.replace_placement(outer)


def devices() -> list[Device]:
    """Every device of every plugin. This starts the drivers."""
    return [Device(**each) for each in _parsed(_native.devices())]


def settings() -> dict[str, str]:
    """The settings in force. `force` is SHUNT_FORCE, and so on; an empty one has its default."""
    return dict(_native.settings())


def configure(**changes: str | float | os.PathLike[str] | None) -> None:
    """Changes those settings for the whole process, or raises and changes nothing. None is the default."""
    _native.configure([(name, "" if value is None else str(value)) for name, value in changes.items()])


def report() -> Report:
    """This process's report so far."""
    text, table = _native.report()
    made = Report(_parsed(text))
    made.table = table
    return made


def load(path: str | os.PathLike[str], /, *, mapped: bool = False) -> Array:
    """Reads a .npy file. A mapped one is read only as it is used, and is borrowed until then."""
    return _native.load(path, mapped)


def save(path: str | os.PathLike[str], x: Array, /) -> None:
    """Writes a .npy file at exactly this path. If that fails, a file that was there stays as it was."""
    _native.save(path, x)


def plugin_operations() -> list[str]:
    """The names that `call` takes."""
    return list(_native.plugin_operations())


def call(operation: str, /, *inputs: Array, **attributes: float) -> Any:
    """Records an operation that a plugin brings. Gives an array, or a tuple if it has several outputs."""
    outputs = _native.call(operation, inputs, attributes.items())
    return outputs[0] if len(outputs) == 1 else outputs
