"""MKL's further names for the routines, through a small library that has them."""

import sys

import pytest

# Four times a b, divided by a twice, and LAPACK's `info`; once for each of MKL's two sets of names.
ANSWERS = "4 4 16 16 0\n" * 2


@pytest.mark.parametrize("program", ["mkl_caller", "mkl_wide_caller"])
@pytest.mark.parametrize(("flags", "place"), [([], "original"), (["--force", "cpu"], "cpu")])
def test_each_name_is_seen_once(shunt, program, flags, place):
    report = shunt.report(*flags, "--", shunt.tree / "tests" / program)
    assert report.stdout == ANSWERS
    assert (report.calls(place, name="gemm"), report.calls(place, name="potrs")) == (8, 2)
    assert report.calls() == 10


@pytest.mark.parametrize(("flags", "own_calls"), [([], 10), (["--force", "cpu"], 0)])
def test_callers_that_are_loaded_later_keep_their_own_libraries(shunt, flags, own_calls):
    script = f"""
import ctypes
callers = [ctypes.CDLL(f"{shunt.tree}/tests/lib{{name}}_late_caller.so") for name in ("mkl", "mkl_wide")]
for caller in callers:
    caller.main()
print(*(ctypes.c_long.in_dll(caller, "toy_calls").value for caller in callers))
"""
    report = shunt.python(script, *flags)
    assert report.stdout == f"{ANSWERS}{ANSWERS}{own_calls} {own_calls}\n"
    assert report.calls() == 20


def test_a_caller_that_was_loaded_before_the_preload_is_seen(shunt):
    script = f"""
import ctypes, os
caller = ctypes.CDLL("{shunt.tree}/tests/libmkl_late_caller.so")
ctypes.CDLL("{shunt.tree}/lib/libshunt_preload.so", os.RTLD_GLOBAL).shunt_attach()
caller.main()
print(ctypes.c_long.in_dll(caller, "toy_calls").value)
"""
    assert shunt.execute(sys.executable, "-c", script, SHUNT_FORCE="cpu").stdout == f"{ANSWERS}0\n"


def test_another_function_by_such_a_name_is_left_alone(shunt):
    report = shunt.report("--force", "cpu", "--", shunt.tree / "tests/namesake_caller")
    assert (report.stdout, report.calls()) == ("1.5\n", 0)
