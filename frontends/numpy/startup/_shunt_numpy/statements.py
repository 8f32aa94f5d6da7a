"""Tells the native module what it must know of this Python and NumPy to record the user's statements."""

import opcode
import os
import sys
import warnings
from types import ModuleType

import numpy as np

from . import _native


def _squares_for_a_real_two() -> bool:
    with np.errstate(all="raise"):
        try:
            np.array([1e300, 1.0]) ** 2.0
        except FloatingPointError as error:
            return "square" in str(error)
    return False


def _fuses_complex_products() -> bool:
    x = np.full(8, 1 + 2.0**-27 + 1j)
    return bool((x * x)[0].real != 2.0**-26)


def install(core: ModuleType) -> None:
    # Which functions read arrays from C changes with NumPy's versions, so a new one must be checked first.
    version = tuple(map(int, np.__version__.split(".")[:2]))
    if version > (2, 6):
        return
    # With this flag the filters of warnings lie where the native module does not look.
    if getattr(sys.flags, "context_aware_warnings", False):
        return
    _native.hook_statements(
        core,
        warnings,
        opcode.opmap,
        opcode.hasjrel,
        os.path.dirname(opcode.__file__) + os.sep,
        os.environ.get("SHUNT_PACKAGES", "").replace(",", " ").split(),
        _squares_for_a_real_two(),
        _fuses_complex_products(),
        version >= (2, 6),
        os.environ.get("SHUNT_TEST_PROTECT_PAGES") == "1",
    )
