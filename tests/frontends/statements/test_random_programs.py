"""Seeded random programs leave the same arrays, exceptions and warnings as they do in plain NumPy.

SHUNT_TEST_SEEDS=FIRST:END runs other ones.
"""

import os
import pickle
import sys

import numpy as np
import pytest
import random_programs
from comparing import steps_on, use_mock


def assert_same(found, expected, is_exact, where):
    assert type(found) is type(expected), where
    if isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, is_exact, f"{where}[{index}]")
    elif type(expected) is float:
        assert repr(found) == repr(expected), where
    elif not isinstance(expected, np.ndarray | np.generic):
        assert found == expected, where
    elif is_exact or expected.dtype.kind not in "fc":
        assert found.dtype == expected.dtype, where
        for part in (np.real, np.imag):
            np.testing.assert_array_equal(part(found), part(expected), where, strict=True)
    else:
        tolerance = 200 * np.finfo(expected.dtype).eps
        largest = np.max(abs(expected), initial=0, where=np.isfinite(expected))
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), where
        np.testing.assert_allclose(found, expected, tolerance, tolerance * largest, err_msg=where)


def run_both_ways(shunt, seeds, device, **variables):
    if "SHUNT_TEST_SEEDS" in os.environ:
        seeds = range(*map(int, os.environ["SHUNT_TEST_SEEDS"].split(":")))
    for seed in seeds:
        (shunt.folder / f"program_{seed}.py").write_text(random_programs.Writer(seed).program())
    start = sys.executable, random_programs.__file__, shunt.folder
    shunt.execute(*start, "plain")
    report = shunt.report("--force", device, "--", *start, "recorded", **variables)
    plain, recorded = (pickle.loads((shunt.folder / each).read_bytes()) for each in ("plain", "recorded"))
    failures = []
    for name, expected in plain.items():
        try:
            for kind in expected:
                assert_same(recorded[name][kind], expected[kind], kind != "close", f"{name} {kind}")
        except AssertionError as failure:
            failures.append(str(failure)[:600])
    assert not failures, "\n\n".join(failures)
    assert steps_on(report) > 50 * len(seeds)
    return report


def test_on_each_device(shunt, device):
    compiles_slowly = device != "cpu"
    seeds = range(2, 4) if device.startswith("opencl") else range(30 if compiles_slowly else 150)
    assert steps_on(run_both_ways(shunt, seeds, device, SHUNT_TEST_PROTECT_PAGES=1), device) > 50


# Only without the protection are parts of arrays brought back by themselves.
@pytest.mark.parametrize("protects_pages", [0, 1])
def test_on_a_device_with_memory_of_its_own(shunt, protects_pages):
    use_mock(shunt)
    seeds = range(1000 + 60 * protects_pages, 1060 + 60 * protects_pages)
    assert (
        steps_on(run_both_ways(shunt, seeds, "mock", SHUNT_TEST_PROTECT_PAGES=protects_pages), "mock") > 2000
    )
