"""Which library runs a call: none that has not been proven, and the program's own if that is tuned."""

import ctypes.util
import glob
import json
import sys
import time
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
PRODUCTS = """
import numpy as np
for _ in range(3):
    assert (np.full((300, 300), 2.0) @ np.full((300, 300), 3.0) == 1800).all()
"""


def put_in_the_place_of_openblas(shunt, library):
    (shunt.folder / "libraries").mkdir()
    link = shunt.folder / "libraries/libopenblas.so.0"
    link.symlink_to(library)
    before = shunt.environment.get("LD_LIBRARY_PATH")
    shunt.environment["LD_LIBRARY_PATH"] = f"{link.parent}:{before}" if before else str(link.parent)
    return link


def measured_operations(shunt, name):
    devices = json.loads(shunt("devices", "--json").stdout)["devices"]
    measured = next(device for device in devices if device["id"] == name).get("measured")
    return {rate["operation"] for rate in measured["rates"]} if measured else set()


def test_an_openblas_with_64_bit_integers_is_called_with_those(shunt):
    shunt.needs("libopenblas64", ctypes.util.find_library("openblas64"))
    put_in_the_place_of_openblas(shunt, glob.glob("/usr/lib/*/libopenblas64.so.0")[0])
    assert shunt.python(PRODUCTS, "--force", "cpu").calls("cpu") == 3
    report = shunt.report(
        "--force",
        "cpu",
        "--",
        sys.executable,
        "-B",
        PROGRAMS / "lapack.py",
        "everything",
        "scipy",
        "sdcz",
        37,
    )
    assert report.calls("cpu") == report.calls() > 100


def test_a_library_that_refuses_its_calls_gets_none_of_the_programs(shunt):
    put_in_the_place_of_openblas(shunt, shunt.tree / "tests/libtoy_plain.so")
    report = shunt.python(PRODUCTS, "--force", "cpu", TOY_REFUSES_FROM=1)
    assert report.calls("original") == 3
    assert "libopenblas.so.0 gives wrong answers" in report["failovers"][0]["reason"]


def test_a_library_that_refuses_only_large_calls_is_not_measured_as_fast(shunt):
    put_in_the_place_of_openblas(shunt, shunt.tree / "tests/libtoy_plain.so")
    done = shunt("tune", "--quick", status=1, TOY_REFUSES_FROM=128, SHUNT_DEVICES="cpu")
    assert "gemm float64 (128, 128, 128) wrong" in done.stderr
    assert measured_operations(shunt, "cpu") == set()


@pytest.mark.parametrize("abilities", ["gemm", "fused"])
def test_nor_is_a_device_that_does_nothing(shunt, abilities):
    shunt.use_mock()
    shunt.environment["MOCK_DEVICES"] = abilities
    assert "wrong while it was being measured" in shunt("tune", "--quick", status=1, MOCK_WRONG="idle").stderr
    assert measured_operations(shunt, "mock:0") == set()


def test_a_library_that_was_missing_is_measured_once_it_is_there(shunt):
    (shunt.folder / "empty").touch()
    link = put_in_the_place_of_openblas(shunt, shunt.folder / "empty")
    shunt.environment["SHUNT_DEVICES"] = "cpu"
    shunt.python(PRODUCTS, SHUNT_REPRODUCIBLE=1)
    assert measured_operations(shunt, "cpu") == {"fused"}
    link.unlink()
    shunt.python(PRODUCTS, SHUNT_REPRODUCIBLE=1)
    assert measured_operations(shunt, "cpu") == {"fused", "gemm"}


@pytest.fixture
def flattering_cpu_profile(shunt):
    """The CPU backend looks a million times as fast as it is, which is more than any load can do."""
    shunt.environment["SHUNT_DEVICES"] = "cpu"
    shunt("tune", "--quick")
    (file,) = shunt.cache.glob("profiles/cpu-*.json")
    profile = json.loads(file.read_text())
    measured = profile["devices"][0]["measured"]
    measured["memory_bytes_per_second"] *= 1e6
    for rate in measured["rates"]:
        rate["seconds"] /= 1e6
    file.write_text(json.dumps(profile))


@pytest.mark.usefixtures("flattering_cpu_profile")
def test_a_tuned_library_keeps_its_calls_bit_for_bit(shunt):
    script = """
import hashlib, numpy as np, scipy.linalg as sl
a = np.random.default_rng(0).random((1100, 1100))
for _ in range(4):
    results = [a @ a, a.T @ a, sl.lu_factor(a[:, :300])[0], sl.eigh(a[:300, :300])[1]]
    results += [np.linalg.lstsq(a[:, :200], a)[0], np.linalg.svd(a[:300, :300])[0]]
    print([hashlib.sha1(each.tobytes()).hexdigest() for each in results])
"""
    report = shunt.python(script)
    assert report.stdout == shunt.execute(sys.executable, "-c", script).stdout
    assert report.calls("original") == report.calls() == 24
    assert report.calls(reason="a tuned BLAS keeps") >= 12


@pytest.mark.parametrize(("work", "disabled"), [("a @ a", "python"), ("np.sin(a + 1).sum()", "blas")])
def test_a_cpu_that_would_get_no_work_is_measured_only_beside_a_device(shunt, work, disabled):
    script = f"""
import glob, sys, time, numpy as np
a = np.ones((1500, 1500))
while time.perf_counter() < float(sys.argv[1]) and not glob.glob("cache/profiles/cpu-*"):
    for _ in range(3): {work}
"""
    shunt.use_mock()
    shunt.environment |= {"SHUNT_DEVICES": "cpu,mock", "SHUNT_DISABLE": disabled}
    for seconds, variables, profiles in ((4.5, {"MOCK_NO_DRIVER": 1}, 0), (100, {}, 1)):
        end = time.perf_counter() + seconds
        shunt("run", "--", sys.executable, "-c", script, end, **variables)
        assert len(list(shunt.cache.glob("profiles/cpu-*.json"))) == profiles


def three_products(shunt):
    return f"""
import ctypes
for _ in range(3):
    ctypes.CDLL("{shunt.tree}/tests/libcheck_system.so").multiply(1000)
"""


@pytest.mark.usefixtures("flattering_cpu_profile")
def test_the_reference_blas_gives_its_calls_up(shunt):
    libraries = glob.glob("/usr/lib/*/blas/libblas.so.3")
    shunt.needs("libblas3", libraries)
    assert shunt.python(three_products(shunt), LD_LIBRARY_PATH=Path(libraries[0]).parent).calls("cpu") >= 2


@pytest.mark.usefixtures("flattering_cpu_profile")
def test_blis_keeps_its_calls_unless_a_device_takes_them(shunt):
    libraries = glob.glob("/usr/lib/*/blis-*/libblas.so.3")
    shunt.needs("libblis4-openmp", libraries)
    script = three_products(shunt) + 'assert "/blis-" in open("/proc/self/maps").read()'
    shunt.environment["LD_LIBRARY_PATH"] = str(Path(libraries[0]).parent)
    report = shunt.python(script)
    assert report.calls("original") == report.calls() == 3
    shunt.use_mock()
    assert shunt.python(script, "--force", "mock").calls("mock:0") == 3


@pytest.mark.parametrize("program", ["prober", "prober_with_blas"])
def test_a_program_finds_the_optional_routines_that_it_would_find_alone(shunt, program):
    command = (program, "libtoy_scipy_suffixed.so", "liblate_prober.so")
    command = [shunt.tree / "tests" / name for name in command]
    alone = shunt.execute(*command).stdout
    found = "found" if program == "prober_with_blas" else "absent"
    assert alone.split() == ["absent", found] * 4 + ["own"]
    report = shunt.report("--force", "cpu", "--", *command)
    assert report.stdout == alone
    # The third call comes from a constructor, and stays.
    assert report.calls("cpu") == (2 if program == "prober_with_blas" else 0)


def test_another_preload_still_sees_the_programs_lookups(shunt):
    hook = shunt.tree / "tests/libdlsym_hook.so"
    script = "import ctypes; print(ctypes.CDLL('libc.so.6').getpid())"
    assert shunt("run", "--", sys.executable, "-c", script, LD_PRELOAD=hook).stdout == "-42\n"


def test_a_program_that_is_linked_to_the_preload_keeps_its_own_blas(shunt):
    file = shunt.folder / "report.json"
    done = shunt.execute(shunt.tree / "tests/linked_to_the_preload", SHUNT_REPORT=file)
    assert done.stdout == "1 call of its own library\n"
    assert [row["calls"] for row in json.loads(file.read_text())["operations"]] == [1]


def test_lu_on_the_cpu_backend_needs_little_of_the_callers_stack(shunt):
    script = """
import threading, numpy as np
threading.stack_size(256 << 10)
a = np.eye(600) + np.eye(600, k=1)
def solve():
    print(np.array_equal(np.linalg.solve(a, a[:, :40]), np.eye(600, 40)), (a @ a).sum())
threading.Thread(target=solve).start()
"""
    report = shunt.python(script, "--force", "cpu")
    assert (report.stdout, report.calls("cpu")) == ("True 2396.0\n", 2)
