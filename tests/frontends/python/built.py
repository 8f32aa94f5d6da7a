"""The package of the tree under test, in this process, and what its tests share."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

TREE = Path(os.environ["SHUNT_TEST_TREE"]).resolve()
PACKAGES = TREE / "lib/shunt/python"
sys.path.insert(0, str(PACKAGES))
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
xp = importlib.import_module("shunt")
CACHE = tempfile.mkdtemp()
atexit.register(shutil.rmtree, CACHE, ignore_errors=True)
xp.configure(cache_dir=CACHE, plugin_path=TREE / "tests/mock")

UNSIGNED = ["uint16", "uint32", "uint64"]
COMPLEX = ["complex64", "complex128"]


def calls_on(device, name=None):
    rows = xp.report()["operations"]
    return sum(row["calls"] for row in rows if row["device"] == device and name in (None, row["name"]))


@pytest.fixture
def on_device(device):
    """Forces the test's work there. It fails if none ran there, or if the device failed."""
    before = calls_on(device)
    with xp.placement(device):
        yield device
    assert calls_on(device) > before
    assert xp.report()["failovers"] == []


def numbers(dtype, *shape, seed=1):
    """Integers cover their whole range."""
    generator = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind in "iu":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    real = generator.normal(size=shape)
    return np.asarray(
        real > 0 if kind == "b" else real + 1j * generator.normal(size=shape) if kind == "c" else real, dtype
    )


def assert_same(found, expected, epsilons=0):
    """With `epsilons`, each element may be off by so many, of the largest element."""
    found, expected = np.asarray(found), np.asarray(expected)
    if epsilons == 0 or expected.dtype.kind in "biu":
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        bound = epsilons * np.finfo(expected.dtype).eps * largest
        np.testing.assert_allclose(found, expected, rtol=0, atol=bound, strict=True)


def check(formula, *arrays, epsilons=0):
    """`formula` takes the namespace and the arrays, and gives an array or several."""
    with np.errstate(all="ignore"):
        expected = formula(np, *(each.copy() for each in arrays))
    found = formula(xp, *map(xp.asarray, arrays))
    if not isinstance(expected, (tuple, list)):
        found, expected = [found], [expected]
    for each in zip(found, expected, strict=True):
        assert_same(*each, epsilons)
