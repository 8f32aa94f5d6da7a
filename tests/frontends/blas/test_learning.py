"""What shunt learns of a program's own library, and what the report says."""

import glob
import json
import sys

import pytest

FACTOR = """
import ctypes, sys, numpy as np
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
n, info = ctypes.byref(ctypes.c_int(1001)), ctypes.c_int()
for diagonal in sys.argv[2:]:
    a = np.ones((1001, 1001)) + float(diagonal) * np.eye(1001)
    ctypes.CDLL(None).dpotrf_(b"L", n, ctypes.c_void_p(a.ctypes.data), n, ctypes.byref(info))
    print(info.value)
"""
OPENBLAS = "libopenblas.so.0"


def factor(shunt, library, *diagonals, **variables):
    return shunt.report("--", sys.executable, "-c", FACTOR, library, *diagonals, **variables)


def timings_files(shunt):
    return sorted(shunt.cache.glob("timings/original-*.json"))


def teach_seconds(shunt, seconds):
    """Has shunt time OpenBLAS, and puts another time in what it remembers."""
    factor(shunt, OPENBLAS, *[1] * 60, SHUNT_DEVICES="cpu")
    (file,) = timings_files(shunt)
    timings = json.loads(file.read_text())
    for point in timings["timings"][0]["points"]:
        point["seconds"] = seconds
    file.write_text(json.dumps(timings))


@pytest.fixture
def fast_mock(shunt):
    shunt.use_mock()
    shunt.invent_profile(start_seconds=1e-9)


@pytest.mark.usefixtures("fast_mock")
def test_a_librarys_speed_is_remembered_for_that_library_and_thread_count(shunt):
    reference = glob.glob("/usr/lib/*/lapack/liblapack.so.3")
    shunt.needs("liblapack3", reference)
    teach_seconds(shunt, 1000)

    def saved(library, **variables):
        return factor(shunt, library, 1, **variables)["most_saved_seconds"]

    assert saved(OPENBLAS) == pytest.approx(1000, rel=0.1)
    assert saved(OPENBLAS, OPENBLAS_NUM_THREADS=77) < 500
    assert saved(reference[0]) < 500
    shunt("tune", "--quick")
    assert not timings_files(shunt)


def test_a_call_that_fails_at_once_is_not_taken_for_a_fast_one(shunt):
    report = factor(shunt, OPENBLAS, -2, -2, -2, SHUNT_DEVICES="cpu")
    assert report.stdout == "1\n1\n1\n"
    assert report.calls("original", "to learn its speed") == 2
    assert report.calls("original", "earlier matrices") == 1


@pytest.mark.usefixtures("fast_mock")
def test_a_device_is_spared_after_results_that_were_of_no_use(shunt):
    teach_seconds(shunt, 1000)
    report = factor(shunt, OPENBLAS, *[-2] * 15, 1, 1)
    assert report.stdout == "1\n" * 15 + "0\n0\n"
    assert report.calls("original", "not positive definite") == 4
    assert report.calls("original", "earlier matrices") == 11
    assert report.calls("mock:0") == 2


def test_a_routine_that_was_quick_once_is_planned_again_when_it_is_slow(shunt):
    script = f"""
import ctypes
blas = ctypes.CDLL("{shunt.tree}/tests/libcheck_plain.so")
ctypes.c_long.in_dll(blas, "toy_skips_work").value = 1
for size in (1000, 200, 200, 200):
    blas.multiply(size)
ctypes.c_long.in_dll(blas, "toy_delay_microseconds").value = 20_000
for _ in range(5):
    blas.multiply(300)
for _ in range(5):
    blas.multiply(200)
"""
    report = shunt.python(script, SHUNT_DEVICES="cpu")
    assert 0 < report.calls(reason="too small") <= 6


@pytest.mark.parametrize("call", ["lstsq(np.eye(50), np.ones((50, 9999)))", "svd(np.eye(999, 6))"])
def test_work_is_judged_by_all_that_a_call_asks_for(shunt, call):
    report = shunt.python(f"import numpy as np; np.linalg.{call}", SHUNT_DEVICES="cpu")
    assert (report.calls(), report.calls(reason="too small")) == (1, 0)


def test_a_mode_that_no_device_has_is_timed_and_keeps_its_bits(shunt):
    script = """
import ctypes, numpy as np
ctypes.CDLL("libopenblas.so.0", ctypes.RTLD_GLOBAL)
a, b, work, n = np.random.default_rng(0).random((200, 200)), np.eye(200), np.zeros(999), np.intc([200, 0])
arguments = [np.intc([4]), b"V", b"L", n, a, n, b, n, work, work, np.intc([999]), n[1:]]
ctypes.CDLL(None).dsygv_(*(getattr(each, "ctypes", each) for each in arguments))
print(n, a.tobytes())
"""
    report = shunt.python(script, "--force", "cpu")
    assert report.stdout == shunt.execute(sys.executable, "-c", script).stdout
    (row,) = (row for row in report["operations"] if row["name"] == "sygv")
    assert "for its mode" in row["reason"]
    assert row["seconds"] > 0


def test_callers_on_the_cpu_are_not_queued_behind_one_another(shunt):
    script = f"""
import ctypes, threading, time
blas = ctypes.CDLL("{shunt.tree}/tests/libcheck_plain.so")
delay = ctypes.c_long.in_dll(blas, "toy_delay_microseconds")
blas.multiply(1000)
delay.value = 500_000_000
for _ in range(4):
    threading.Thread(target=blas.multiply, args=[300], daemon=True).start()
deadline = time.monotonic() + 100
while ctypes.c_long.in_dll(blas, "toy_calls_waiting").value < 4:
    assert time.monotonic() < deadline
__import__("os")._exit(0)
"""
    assert shunt.python(script, SHUNT_DEVICES="cpu").calls() == 1


def test_the_report_has_a_row_for_each_routine_and_size_class(shunt):
    script = """
import numpy as np
for size, count in ((16, 1000), (17, 3), (64, 4), (65, 5), (300, 1)):
    for _ in range(count):
        np.linalg.eigvalsh(np.eye(size, dtype=complex))
np.linalg.solve(np.eye(3), np.ones((3, 20000)))
"""
    report = shunt.python(script, SHUNT_DEVICES="cpu")
    calls = {}
    for row in report["operations"]:
        key = (row["name"], row["dtype"], row["size"])
        calls[key] = calls.get(key, 0) + row["calls"]
        assert row["seconds"] > 0
    expected = {"1-16": 1000, "17-64": 7, "65-256": 5, "257-1024": 1}
    assert calls == {("heevd", "complex128", size): count for size, count in expected.items()} | {
        ("gesv", "float64", "16385+"): 1
    }


def test_the_share_within_reach_is_that_of_the_time_without_shunt(shunt):
    report = shunt.python("import numpy as np; np.linalg.inv(np.eye(700))", SHUNT_DEVICES="cpu")
    reached = sum(row["seconds"] for row in report["operations"] if "too small" not in row["reason"])
    assert 0 < reached < report["wall_seconds"]
    assert report["reachable_share"] == pytest.approx(
        reached / (report["wall_seconds"] - report["overhead_seconds"])
    )


@pytest.mark.parametrize(
    ("script", "finding"),
    [("np.exp(np.ones(99))", "saw no level-3 BLAS"), ("np.linalg.inv(np.eye(2))", "time went elsewhere")],
)
def test_a_program_with_little_or_no_blas_is_told_what_to_do(shunt, script, finding):
    table = shunt("run", "--report", "--", sys.executable, "-c", f"import numpy as np; {script}").stderr
    assert finding in table
    assert "Eigen" not in table
    assert finding in shunt.python(f"import numpy as np; {script}")["advice"]


PARTS = """
import numpy as np
random = np.random.default_rng(0)
for a in random.standard_normal((2, 300, 300)) * {factor}:
    s = np.linalg.svd(a)[1]
    for _ in range(8):
        u, vt = np.linalg.svd(a)[0], np.linalg.svd(a)[2]
        assert np.allclose(np.einsum("ik,k,kj->ij", u, s, vt[:, :3]), a[:, :3])
"""


@pytest.mark.usefixtures("fast_mock")
@pytest.mark.parametrize("factor", ["1", "(1 + 2j)"])
def test_parts_of_a_decomposition_that_come_from_several_calls_fit_together(shunt, factor):
    report = shunt.python(PARTS.format(factor=factor), MOCK_WRONG="signs")
    assert report.calls("original", name="gesdd") >= 1
    assert report.calls("mock:0", name="gesdd") > 17


@pytest.mark.usefixtures("fast_mock")
def test_they_fit_although_many_similar_matrices_come_in_between(shunt):
    script = """
import numpy as np
first = np.random.default_rng(0).standard_normal((130, 260)).view(complex)
matrices = [first, first.conj(), *(first.copy() for _ in range(150))]
for index, a in enumerate(matrices[2:]):
    a[5, 9] = index
lefts = [np.linalg.svd(a)[0] for a in matrices]
for _ in range(2):
    for a, u in zip(matrices, lefts):
        _, s, vt = np.linalg.svd(a)
        assert np.allclose(np.einsum("ik,k,k->i", u, s, vt[:, 0]), a[:, 0])
"""
    report = shunt.python(script, MOCK_WRONG="signs")
    assert report.calls("original", name="gesdd") > 0
    assert report.calls("mock:0", name="gesdd") > 0


@pytest.mark.usefixtures("fast_mock")
def test_left_eigenvectors_fit_the_eigenvalues_of_another_call(shunt):
    script = """
import numpy as np, scipy.linalg as sl
for a in np.random.default_rng(0).standard_normal((6, 200, 200)):
    values, rows = sl.eig(a)[0], sl.eig(a, left=True, right=False)[1].conj().T
    assert np.allclose(np.einsum("ik,kj->ij", rows, a), values[:, None] * rows)
"""
    assert shunt.python(script).calls("mock:0", name="geev") > 0


@pytest.mark.parametrize("factor", ["1", "(1 + 2j)"])
def test_they_fit_although_the_device_declines_to_find_them(shunt, factor):
    script = f"""
import numpy as np, scipy.linalg as sl
a = np.random.default_rng(0).standard_normal((200, 200)) * {factor}
values = np.linalg.eig(a)[0]
for _ in range(2):
    again, left, right = sl.eig(a, left=True)
    assert np.allclose(again, values) and np.allclose(sl.eigvals(a), values)
    assert np.allclose(np.einsum("ki,kj->ij", left.conj(), a), values[:, None] * left.conj().T)
    assert np.allclose(np.einsum("ik,kj->ij", a, right), right * values)
"""
    shunt.use_mock()
    report = shunt.python(script, "--force", "mock", MOCK_WRONG="rotated")
    assert (report.calls("mock:0", name="geev"), report.calls("original", "declined")) == (3, 2)
