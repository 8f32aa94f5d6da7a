"""Every routine against the program's own library. The checks are in `programs/`."""

import ctypes.util
import glob
import json
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
LEVEL3 = {"gemm", "symm", "hemm", "syrk", "herk", "syr2k", "her2k", "trmm", "trsm"}
REAL_LAPACK = {"orgqr", "ormqr", "syev", "syevd", "syevr", "syevx", "sygv", "sygvd", "sygvx"}
COMPLEX_LAPACK = {{"sy": "he", "or": "un"}[name[:2]] + name[2:] for name in REAL_LAPACK}
LAPACK = {"getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv", "potri", "trtrs", "trtri"}
LAPACK |= (
    {"sytrf", "sytrs", "sytrs2", "geev", "geqrf", "gesdd", "gesvd", "gelsd"} | REAL_LAPACK | COMPLEX_LAPACK
)


def run(shunt, device, program, *words, **variables):
    if device.startswith("mock"):
        shunt.use_mock()
    command = [sys.executable, "-B", PROGRAMS / f"{program}.py", *words]
    report = shunt.report("--force", device, "--", *command, **variables)
    assert report.calls() == int(report.stdout.split()[-1]) > 0
    return report


def is_all_on(report, device):
    return [row for row in report["operations"] if row["device"] != device] == []


@pytest.mark.parametrize("letter", "sdcz")
def test_level3_in_every_mode_and_layout(shunt, device, letter):
    shunt.spare_pocl(device, letter)
    report = run(shunt, device, "level3", "every_mode", "scipy", letter)
    assert is_all_on(report, device)
    assert report.names(device) == {name for name in LEVEL3 if letter in "cz" or not name.startswith("he")}


@pytest.mark.parametrize("letter", "dc")
def test_level3_with_odd_sizes_that_cross_tile_borders(shunt, device, letter):
    assert is_all_on(run(shunt, device, "level3", "across_tiles", "numpy", letter), device)


def test_a_solve_leaves_the_panels_beside_it_alone(shunt, device):
    assert is_all_on(run(shunt, device, "level3", "interleaved_panels", "scipy", "d"), device)


def test_a_product_begins_with_slabs_if_the_devices_arithmetic_is_slow(shunt):
    shunt.use_mock()
    script = """
import numpy as np
def whole(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(float)
a, b, x = whole(1101, 2110)[:, :2103], whole(1033, 2103).T, whole(1033)
print(np.array_equal((a @ b) @ x, a @ (b @ x)))
"""

    def tiles_at(flops):
        shunt.invent_profile(start_seconds=0, link_rate=1e9, flops=flops)
        report = shunt.python(script, "--force", "mock", "--trace", "trace.json")
        assert (report.stdout, report.calls("mock:0")) == ("True\n", 1)
        assert report["devices"][0]["bytes_in"] == 8 * 2103 * (1101 + 1033)
        events = json.loads((shunt.folder / "trace.json").read_text())["traceEvents"]
        (lane,) = (event["tid"] for event in events if event["args"].get("name") == "mock:0 compute")
        return sum(event["ph"] == "X" and event["tid"] == lane for event in events)

    assert tiles_at(1e10) == tiles_at(1e13) + 2


def test_level3_waits_for_each_transfer(shunt):
    assert is_all_on(run(shunt, "mock:0", "level3", "across_tiles", "numpy", "z"), "mock:0")


def test_level3_streams_through_a_device_that_is_too_small(shunt, device):
    small = "mock:0" if device == "cpu" else device
    report = run(shunt, small, "level3", "long_panels", "numpy", "d", SHUNT_MEMORY_LIMIT="300K")
    assert is_all_on(report, small)
    assert 0 < report["devices"][0]["peak_bytes"] <= 300 << 10


def test_lapack_in_every_mode(shunt, lapack_device):
    report = run(shunt, lapack_device, "lapack", "everything", "scipy", "sdcz", 1, 2, 37, 140)
    assert is_all_on(report, lapack_device)
    assert report.names(lapack_device) == LAPACK


def test_lapack_with_matrices_larger_than_a_transfer(shunt, lapack_device):
    assert is_all_on(run(shunt, lapack_device, "lapack", "everything", "numpy", "d", 1101), lapack_device)


def test_singular_indefinite_and_non_finite_matrices_give_the_originals_bits(shunt, lapack_device):
    report = run(shunt, lapack_device, "lapack", "troubled", "scipy", "sdz", 9, 150, OPENBLAS_NUM_THREADS=1)
    assert is_all_on(report, "original")
    for cause in ("singular", "positive definite", "full rank", "not finite", "pivots"):
        assert report.calls("original", cause) > 0


@pytest.mark.parametrize("kind", ["system", "wide", "reference", "numpy"])
def test_each_kind_of_library(shunt, kind):
    present = {
        "wide": ctypes.util.find_library("openblas64"),
        "reference": glob.glob("/usr/lib/*/lapack/liblapack.so.3"),
    }
    shunt.needs(kind, present.get(kind, True))
    assert is_all_on(run(shunt, "cpu", "level3", "every_mode", kind, "sz"), "cpu")
    assert is_all_on(run(shunt, "cpu", "lapack", "everything", kind, "sz", 37), "cpu")


@pytest.mark.parametrize("kind", ["lapacke", "scipy", "numpy"])
def test_callers_through_lapacke(shunt, kind):
    shunt.needs("LAPACKE", kind != "lapacke" or ctypes.util.find_library("lapacke"))
    report = run(shunt, "cpu", "lapacke", kind)
    assert is_all_on(report, "cpu")
    assert report.names("cpu") == {"getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv"}


def test_the_preload_has_every_spelling_and_no_error_handler(shunt):
    expected = set()
    for name in LEVEL3 | LAPACK | {"qrdc2", "qrls"}:
        letters = "cz" if name[:2] in ("he", "un") else "sd" if name in REAL_LAPACK else "sdcz"
        letters = "d" if name.startswith("qr") else letters
        forms = ["{}{}_", "cblas_{}{}"] if name in LEVEL3 else ["{}{}_"]
        forms += ["LAPACKE_{}{}", "LAPACKE_{}{}_work"] if name in ("getrf", "getrs", "gesv", "potrf") else []
        plain = [form.format(letter, name) for form in forms for letter in letters]
        expected |= {
            prefix + each + suffix for each in plain for prefix in ("", "scipy_") for suffix in ("", "64_")
        }
    listing = shunt.execute("nm", "-D", "--defined-only", shunt.tree / "lib/libshunt_preload.so").stdout
    exported = {line.split()[-1] for line in listing.splitlines()}
    others = {"SHUNT", "dlclose", "dlsym", "__gmon_start__"}
    others |= {"shunt_attach", "shunt_note_omission", "shunt_preload_9"}
    assert exported == {f"{name}@SHUNT" for name in expected} | others


@pytest.mark.parametrize(
    "words", [("level3", "failing_devices", "scipy", "d"), ("lapack", "failing_devices", "scipy", "d", 1101)]
)
def test_an_update_in_place_is_right_wherever_the_device_fails(shunt, words):
    report = run(shunt, "mock:0", *words, SHUNT_LOG="off")
    assert report.calls("original", "could not finish") > 10
    assert report.calls("mock:0") > 0, "the failures must go on to the last command"


def test_lapack_stays_with_the_original_on_a_device_without_it(shunt):
    report = run(shunt, "mock:0", "lapack", "cholesky", "scipy", "d", 20, MOCK_DEVICES="gemm")
    assert report.calls("original", "none of the devices named can run it") == report.calls()
