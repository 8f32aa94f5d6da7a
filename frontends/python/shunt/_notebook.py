"""`%load_ext shunt`, and the magic `%%shunt_report`."""

import ctypes
import importlib
import sys
from typing import Any

from . import _native
from ._command import tree

_PRELOAD = "libshunt_preload.so"


def _switch_on() -> None:
    """Does for this running Python what `shunt run` does for a new one."""
    libraries = tree() / "lib"
    everything = ctypes.CDLL(None)
    if not hasattr(everything, "shunt_attach"):
        ctypes.CDLL(str(libraries / _PRELOAD), ctypes.RTLD_GLOBAL)
    everything.shunt_attach()
    folder = str(libraries / "shunt/startup")
    sys.path.insert(0, folder)
    try:
        hooks = importlib.import_module("_shunt_numpy")
    finally:
        sys.path.remove(folder)
    hooks.begin()


def load(shell: Any) -> None:
    _switch_on()

    def shunt_report(line: str, cell: str) -> None:
        """Runs the cell, and then prints what ran where, and why."""
        _native.mark_report()
        try:
            shell.run_cell(cell).raise_error()
        finally:
            print(_native.table_since_the_mark(), end="")

    shell.register_magic_function(shunt_report, "cell")
