"""sgemm and dgemm under every spelling, called from C."""

import glob
import sys

import pytest

SPELLINGS = ["plain", "plain_wide", "suffixed", "scipy", "scipy_suffixed"]

PREAMBLE = """
import ctypes, os
class Blas:
    def __init__(self, name):
        self.library = ctypes.CDLL(f"{tests}/libcheck_{name}.so")
    def check(self, m, n, k, padding=3, alpha=2, beta=-3, modes=3):
        scalars = map(ctypes.c_double, (alpha, beta))
        assert self.library.check_gemm(m, n, k, padding, *scalars, modes) == 6 * modes * modes
    def multiply(self, size):
        self.library.multiply(size)
    def __getattr__(self, counter):
        return ctypes.c_long.in_dll(self.library, "toy_" + counter).value
"""


def run(shunt, script, *flags, **variables):
    return shunt.python(f"tests = {str(shunt.tree / 'tests')!r}{PREAMBLE}{script}", *flags, **variables)


def test_every_spelling_leaves_the_original_when_forced(shunt, device):
    script = f"""
for blas in map(Blas, {SPELLINGS}):
    blas.check(37, 29, 41)
    assert blas.calls == 0
"""
    report = run(shunt, script, "--force", device)
    assert report.calls(device) == report.calls() == 54 * len(SPELLINGS)


def test_every_shape_padding_alpha_and_beta(shunt, device):
    script = """
for shape in [(1, 1, 1), (1, 7, 5), (7, 1, 5), (7, 5, 1), (33, 65, 17)]:
    for padding in (0, 3):
        for alpha, beta in [(1, 0), (-0.5, 1), (2, 0.25)]:
            Blas("plain").check(*shape, padding, alpha, beta)
"""
    report = run(shunt, script, "--force", device)
    assert report.calls(device) == report.calls() == 5 * 2 * 3 * 54


def test_odd_sizes_that_cross_tile_borders(shunt, device):
    script = """
Blas("plain").check(1601, 1543, 3, modes=2)
Blas("plain").check(1543, 1601, 2, beta=0, modes=1)
Blas("plain").check(5, 3, 300007, modes=2)
"""
    report = run(shunt, script, "--force", device)
    assert report.calls(device) == report.calls() == 54


def test_a_product_larger_than_the_memory_limit_streams(shunt, device):
    script = 'Blas("plain").check(391, 401, 300, modes=2)'
    report = run(shunt, script, "--force", device, SHUNT_MEMORY_LIMIT="1M")
    assert report.calls(device) == report.calls() == 24
    assert all(each["peak_bytes"] <= 2**20 for each in report["devices"])


def test_calls_with_nothing_to_multiply_stay_with_the_original(shunt):
    script = """
for shape in [(0, 5, 5), (5, 0, 5), (5, 5, 0)]:
    Blas("plain").check(*shape)
Blas("plain").check(5, 5, 5, alpha=0)
"""
    report = run(shunt, script, "--force", "cpu")
    assert report.calls("original", "a size or alpha is 0") == report.calls() == 4 * 54


def test_each_caller_keeps_its_own_library_and_gets_the_hidden_lengths(shunt):
    script = f"""
libraries = list(map(Blas, {SPELLINGS}))
for number, blas in enumerate(libraries):
    blas.check(4, 5, 6)
    blas.check(170, 171, 172, modes=1)
    assert [each.calls for each in libraries] == [60] * (number + 1) + [0] * (len(libraries) - number - 1)
    assert blas.calls_without_lengths == 0
"""
    report = run(
        shunt, script, SHUNT_DEVICES="mock", SHUNT_PLUGIN_PATH=shunt.tree / "tests/mock", MOCK_DEVICES="fused"
    )
    # A CBLAS call that the library turns into a Fortran one is still one call.
    assert report.calls("original") == report.calls() == 60 * len(SPELLINGS)


def test_a_library_made_global_later_does_not_take_over_an_earlier_caller(shunt):
    script = """
blas = Blas("plain_wide")
ctypes.CDLL(f"{tests}/libtoy_plain.so", ctypes.RTLD_GLOBAL)
blas.check(4, 5, 6)
assert blas.calls >= 54
"""
    assert run(shunt, script).calls() == 54


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_invalid_calls_reach_the_originals_error_handling(shunt, spelling):
    script = f"""
blas = Blas({spelling!r})
blas.library.make_invalid_calls()
assert blas.invalid_calls == 5
"""
    report = run(shunt, script, "--force", "cpu")
    assert report.calls("original", "invalid arguments") == report.calls() > 0


def test_the_reference_blas_is_counted_once_for_each_call(shunt):
    folders = glob.glob("/usr/lib/*/blas/libblas.so.3")
    shunt.needs("libblas3", folders)
    report = run(shunt, "Blas('system').check(9, 8, 7)", LD_LIBRARY_PATH=folders[0].rsplit("/", 1)[0])
    assert report.calls("original", "too small") == report.calls() == 54


def test_a_device_that_fails_half_way_costs_one_warning_and_no_answer(shunt):
    shunt.use_mock()
    script = f"tests = {str(shunt.tree / 'tests')!r}{PREAMBLE}Blas('plain').check(1601, 1543, 3, modes=1)"
    done = shunt("run", "--force", "mock", "--", sys.executable, "-c", script, MOCK_FAIL_AT=30)
    assert done.stderr == "shunt: mock:0: the mock was told to fail. All its work runs on the CPU instead.\n"


def test_a_fixed_delay_in_small_timings_is_not_taken_for_the_originals_rate(shunt):
    shunt.use_mock()
    shunt.invent_profile(start_seconds=1e-9)
    script = """
blas = Blas("plain")
ctypes.c_long.in_dll(blas.library, "toy_delay_microseconds").value = 300_000
blas.multiply(1000)
"""
    assert run(shunt, script).calls("original", "to learn its speed") == 1


def test_fork_waits_for_a_product_on_the_cpu_backend(shunt):
    script = """
import threading
blas = Blas("plain")
blas.multiply(8)
worker = threading.Thread(target=lambda: [blas.multiply(700) for _ in range(20)])
worker.start()
while worker.is_alive():
    if os.fork() == 0:
        os._exit(0)
    os.wait()
"""
    assert run(shunt, script, "--force", "cpu").calls("cpu") == 21


def test_the_cpu_backends_threads_do_not_take_the_programs_signals(shunt):
    script = """
import signal
Blas("plain").multiply(300)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
assert signal.SIGUSR1 in signal.sigpending()
"""
    assert run(shunt, script, "--force", "cpu").calls("cpu") == 1


def test_the_original_takes_over_if_openblas_would_not_fit_the_address_space(shunt):
    script = """
import resource
ctypes.CDLL(f"{tests}/../lib/libshunt.so")  # so that it has asked for shunt, which then does its best
resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))
Blas("plain").check(200, 200, 200, modes=1)
"""
    report = run(shunt, script, "--force", "cpu")
    assert report.calls("original") == 6
    assert "Raise `ulimit -v`" in report["failovers"][0]["reason"]


def test_small_calls_pass_through_when_nothing_is_counted(shunt):
    script = f"""tests = {str(shunt.tree / "tests")!r}{PREAMBLE}
for blas in map(Blas, {SPELLINGS}):
    blas.check(4, 5, 6)
    print(blas.calls, blas.calls_without_lengths)
"""
    assert shunt("run", "--", sys.executable, "-c", script).stdout == "54 0\n" * len(SPELLINGS)


def test_no_call_is_missed_from_more_threads_and_children_than_there_are_rows(shunt):
    script = """
import threading
blas = Blas("plain")
blas.check(2, 2, 2)
child = os.fork()
threads = [threading.Thread(target=blas.check, args=(2, 2, 2)) for _ in range(300)]
for thread in threads:
    thread.start()
for thread in threads:
    blas.check(2, 2, 2)
    thread.join()
os._exit(0) if child == 0 else os.wait()
"""
    assert run(shunt, script).calls() == 54 * (1 + 2 * 600)


ROUNDED_PRODUCTS = """
import sys
import numpy as np
side = int(sys.argv[1])
generator = np.random.default_rng(0)
a, b = (generator.standard_normal((side, 300), np.float32) for _ in range(2))
for other in (b, a):
    exact = np.einsum("ik,jk", a[::50].astype(float), other.astype(float))
    print(np.linalg.norm((a @ other.T)[::50] - exact) / np.linalg.norm(exact))
"""


@pytest.mark.parametrize(("precision", "bound"), [("exact", 2e-6), ("tf32", 1e-3), ("bf16", 5e-3)])
def test_float32_factors_are_rounded_only_as_far_as_allowed(shunt, device, precision, bound):
    rounds = device.startswith("cuda") and precision != "exact"
    words = ("--force", device, "--", sys.executable, "-c", ROUNDED_PRODUCTS, 2048 if rounds else 200)
    report = shunt.report(*words, SHUNT_PRECISION=precision)
    assert report.names(device) == {"gemm", "syrk"}
    of_gemm, of_syrk = map(float, report.stdout.split())
    assert max(of_gemm, of_syrk) < bound
    assert not rounds or of_gemm > 1e-4


LONG_SUMS = """
import numpy as np, scipy.linalg.blas as blas
a = np.full((3, 150_001), 0.1, "f") * np.float32([[1], [2], [3]])
a[:, 70_000:] *= 2
old = np.full((3, 3), 1000, "f")
exact = 2 * np.einsum("ik,jk", a.astype(float), a.astype(float)) + 3 * old
for x, trans in ((np.asfortranarray(a), 0), (a.T, 1)):
    for found in (blas.sgemm(2, x, x, 3, old, trans, 1 - trans), blas.ssyrk(2, x, 3, old, trans)):
        print(np.triu(abs(found / exact - 1)).max())
"""


def test_a_long_sum_in_single_precision_keeps_its_digits(shunt, device):
    report = shunt.python(LONG_SUMS, "--force", device, SHUNT_DISABLE="python")
    assert report.names(device) == {"gemm", "syrk"}
    errors = [float(each) for each in report.stdout.split()]
    assert len(errors) == 4
    assert max(errors) < 1e-4
