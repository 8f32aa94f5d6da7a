"""Libraries come and go as they do without shunt, and need only what they call."""

import sys


def test_a_caller_is_unloaded_and_the_next_one_in_its_place_keeps_its_own_blas(shunt):
    script = f"""
import _ctypes, ctypes
for name in ["plain", "plain_wide"] * 3:
    path = f"{shunt.tree}/tests/libcheck_{{name}}.so"
    library = ctypes.CDLL(path)
    assert library.check_gemm(5, 6, 7, 1, ctypes.c_double(2), ctypes.c_double(3), 1) == 6
    library.make_invalid_calls()
    _ctypes.dlclose(library._handle)
    print(f"libcheck_{{name}}.so" in open("/proc/self/maps").read())
"""
    plain = shunt.execute(sys.executable, "-c", script)
    found = shunt("run", "--", sys.executable, "-c", script)
    assert (found.stdout, found.stderr) == (plain.stdout, plain.stderr)
    assert found.stdout.count("False") == 6


def test_a_constructor_or_destructor_waits_for_no_other_thread(shunt):
    script = f"""
import _ctypes, ctypes
library = ctypes.CDLL("{shunt.tree}/tests/libearly_caller.so")
library.print_largest_eigenvalue()
_ctypes.dlclose(library._handle)
"""
    report = shunt.python(script, "--force", "cpu", timeout=60)
    assert report.stdout == "201\n" * 3
    assert report.calls("cpu") == 1


def test_lapacke_needs_no_fortran_routine_beside_it(shunt):
    assert shunt("run", "--", shunt.tree / "tests/only_lapacke_caller").stdout == "0 3\n"


def test_timing_a_corner_reads_no_array_that_a_wide_svd_does_without(shunt):
    script = """
import ctypes, numpy as np
ctypes.CDLL("liblapack.so.3", ctypes.RTLD_GLOBAL)
a = np.random.default_rng(0).random((600, 500))
norm = np.sqrt((a * a).sum())
s, u, work, info = np.empty(500), np.empty(500**2), np.empty(2**21), np.int32([1])
m, n, one, length, integers = *np.int32([[500], [600], [1], [work.size]]), np.empty(4000, np.int32)
arguments = m, n, a, m, s, u, m, None, one, work, length, integers, info
ctypes.CDLL(None).dgesdd_(b"O", *(each if each is None else each.ctypes for each in arguments))
print(info, np.isclose(np.sqrt((s * s).sum()), norm))
"""
    shunt.use_mock()
    report = shunt.python(script)
    assert (report.stdout, report.calls()) == ("[0] True\n", 1)
