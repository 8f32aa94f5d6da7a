"""Whatever a device makes of a matrix, the caller gets an answer as accurate as its own library's."""

import sys

import pytest

PREAMBLE = """
import hashlib, numpy as np, scipy.linalg as sl
random = np.random.default_rng(0)
def show(*results):
    print(hashlib.sha1(b"".join(np.asarray(each).tobytes() for each in results)).hexdigest())
def times(a, b):
    return np.einsum("ik,kj->ij", a, b)
def orthogonal(n):
    v = random.standard_normal((n, 1))
    return np.eye(n) - 2 * v * v.T / (v * v).sum()
"""


def with_the_originals_bits(shunt, script, device, **variables):
    variables["OPENBLAS_NUM_THREADS"] = 1
    report = shunt.python(PREAMBLE + script, "--force", device, **variables)
    assert report.stdout == shunt.execute(sys.executable, "-c", PREAMBLE + script, **variables).stdout != ""
    return report


EIGENVECTORS = """
for dtype in "fdFD":
    a = random.standard_normal((90, 90)) + (1j * random.standard_normal((90, 90)) if dtype in "FD" else 0)
    for lower in (True, False):
        show(*sl.eigh((a + a.conj().T).astype(dtype), driver="evd", lower=lower))
a = a.real + a.real.T
show(*np.linalg.eigh(a), *sl.eigh(a, driver="evr"), *sl.eigh(a, driver="ev"))
b = np.eye(90) + a / 100
show(*sl.eigh(a, subset_by_index=[70, 89]), *sl.eigh(a, b))
show(*sl.eigh(a, b, type=2), *sl.eigh(a.astype("F"), b.astype("F"), type=3))
show(sl.eigvalsh(a, b), *sl.eigh(a.astype("F"), b.astype("F"), subset_by_index=[3, 9]))
"""
SINGULAR_VECTORS = """
for dtype in "fdD":
    for shape in ((60, 60), (130, 60), (60, 130)):
        a = random.standard_normal(shape).astype(dtype)
        show(*sl.svd(a), *sl.svd(a, full_matrices=False), *sl.svd(a, lapack_driver="gesvd"))
"""
FITS = """
for dtype in "fdF":
    for shape in ((130, 60), (60, 130)):
        b = random.standard_normal((shape[0], 3)) * [1, 1, 1e9]
        show(*sl.lstsq(random.standard_normal(shape).astype(dtype), b.astype(dtype)))
"""
GENERAL_EIGENVECTORS = """
for dtype in "fdFD":
    a = (random.standard_normal((90, 90)) * (1 + 2j if dtype in "FD" else 1)).astype(dtype)
    show(*sl.eig(a), sl.eigvals(a.T), *sl.eig(2 * a, left=True))
"""
VALUES = """
a = random.standard_normal((130, 60))
show(np.linalg.eigvalsh(a[:60]), sl.svdvals(a), sl.svdvals(a.T.astype("f")))
"""


@pytest.mark.parametrize("flaw", ["swapped", "twin", "element", "order", "value"])
def test_a_plausible_but_wrong_result_never_reaches_the_caller(shunt, flaw):
    shunt.use_mock()
    script = (
        EIGENVECTORS
        + GENERAL_EIGENVECTORS
        + SINGULAR_VECTORS
        + FITS
        + (VALUES if flaw in ("order", "value") else "")
    )
    report = with_the_originals_bits(shunt, script, "mock", MOCK_WRONG=flaw)
    assert report.calls("original", "failed its check") == report.calls() >= 60
    assert report["devices"][0]["check_seconds"] > 0


def test_right_results_pass_the_same_checks(shunt, lapack_device):
    script = PREAMBLE + EIGENVECTORS + GENERAL_EIGENVECTORS + SINGULAR_VECTORS + FITS + VALUES
    report = shunt.python(script, "--force", lapack_device)
    assert report.calls(lapack_device) == report.calls() == 65


def test_each_type_of_generalised_problem_is_as_accurate_as_lapacks(shunt, lapack_device):
    script = """
n = 150
for dtype, lower in (("d", True), ("D", False), ("f", False), ("F", True)):
    a = random.standard_normal((n, n)) + (1j * random.standard_normal((n, n)) if dtype in "FD" else 0)
    q, a = orthogonal(n), a + a.conj().T
    b = times(q * np.logspace(0, 1.2, n), q) + a / (8 * n)
    for type, left, right in ((1, a, b), (2, times(a, b), np.eye(n)), (3, times(b, a), np.eye(n))):
        values, vectors = sl.eigh(a.astype(dtype), b.astype(dtype), type=type, lower=lower)
        residual = times(left, vectors) - times(right, vectors) * values
        assert abs(residual).max() < n * np.finfo(dtype).eps * abs(left).max() * abs(vectors).max()
"""
    report = shunt.python(PREAMBLE + script, "--force", lapack_device)
    assert report.calls(lapack_device) == report.calls() == 12


ILL_CONDITIONED = """
n = 200
a, q = random.standard_normal((n, n)), np.eye(n)
for _ in range(30):
    q = times(q, orthogonal(n))
for dtype, digits in (("f", 3), ("d", 10)):
    b = times(q * np.logspace(0, -digits, n), q.T)
    for type in (1, 2, 3):
        show(*sl.eigh((a + a.T).astype(dtype), b.astype(dtype), type=type))
"""


def test_an_ill_conditioned_metric_hides_no_wrong_eigenvalue(shunt):
    shunt.use_mock()
    report = with_the_originals_bits(shunt, ILL_CONDITIONED, "mock", MOCK_WRONG="value")
    assert report.calls("original", "failed its check") == 6


def test_right_results_pass_with_such_a_metric(shunt, lapack_device):
    assert shunt.python(PREAMBLE + ILL_CONDITIONED, "--force", lapack_device).calls(lapack_device) == 6


def test_eigenvalues_between_two_bounds_move_unless_one_lies_at_a_bound(shunt, lapack_device):
    script = """
n = 90
for dtype in "fD":
    q = orthogonal(n)
    a = times(q * np.arange(1, n + 1), q).astype(dtype)
    for driver, b in (("evr", None), ("evx", None), ("gvx", np.eye(n, dtype=dtype))):
        for low, high in ((3.5, 7.5), (-np.inf, 2.5), (0.5, np.inf), (1.2, 1.8)):
            values, vectors = sl.eigh(a, b, subset_by_value=[low, high], driver=driver)
            inside = np.array([i for i in range(n) if low < i + 1 < high], int)
            assert values.shape == inside.shape and np.allclose(values, inside + 1, 0, 1e-3)
            assert np.allclose(abs(vectors), abs(q[:, inside]), 0, 1e-3)
        show(*sl.eigh(a, b, subset_by_value=[3.5, 7], driver=driver))
"""
    report = with_the_originals_bits(shunt, script, lapack_device)
    assert (report.calls(lapack_device), report.calls("original", "an end of the range")) == (24, 6)


def test_an_eigenvalue_that_stands_apart_comes_first_as_it_does_in_lapack(shunt, lapack_device):
    script = """
n = 300
rates = random.random((n, n))
assert abs(np.linalg.eigvals(rates / rates.sum(0))[0] - 1) < 1e-12
assert abs(np.linalg.eigvals(rates - np.diag(rates.sum(0)))[0]) < 1e-10
t = np.linspace(0, 9, n)
values = np.linalg.eigvals(np.exp(-abs(t - t[:, None])))
assert np.array_equal(values[:20], np.sort(values)[:-21:-1])
assert np.array_equal(np.linalg.eigvals(np.triu(rates + 1)), np.diag(rates + 1))
"""
    assert shunt.python(PREAMBLE + script, "--force", lapack_device).calls(lapack_device) == 4


def test_small_eigenvalues_of_generalised_problems_and_of_bisection_keep_their_digits(shunt, lapack_device):
    script = """
d, e = np.logspace(0, -8, 90), random.standard_normal((90, 90)) / 100
show(sl.eigvalsh(d[:, None] * (np.eye(90) + e + e.T) * d, np.eye(90)))
beside = np.diag(np.where(np.arange(199) % 2, 1, 0.5), 1)
a, wanted = beside + beside.T, {"range": "I", "il": 100, "iu": 101, "abstol": 2 * np.finfo(float).tiny}
show(*(driver(a, **wanted)[0][:2] for driver in (sl.lapack.dsyevx, sl.lapack.dsyevr)))
show(sl.lapack.dsygvx(a, np.eye(200), **wanted)[0][:2])
"""
    assert with_the_originals_bits(shunt, script, lapack_device).calls("original", "less accurate") == 4


def test_one_repeated_vector_of_a_large_eigenspace_is_noticed(shunt):
    shunt.use_mock()
    script = 'show(*sl.eigh(np.ones((1100, 1100), "f"), driver="evd"))'
    assert with_the_originals_bits(shunt, script, "mock", MOCK_WRONG="twin").calls(reason="its check") == 1


def test_eigenvectors_of_low_rank_and_clustered_matrices_are_orthogonal_and_in_order(shunt, lapack_device):
    script = """
n = 600
for dtype in "fd" * 3:
    uneven = random.standard_normal(n) * 10 ** random.uniform(-6, 0, n) * random.integers(0, 2, n)
    even = random.uniform(1, 2, n)
    part = random.integers(0, 9, n)
    links = np.triu((part == part[:, None]) & (random.random((n, n)) < 0.06), 1)
    links = links | links.T
    degrees = np.maximum(links.sum(0), 1)
    laplacian = np.eye(n) - links / np.sqrt(degrees * degrees[:, None])
    for a in (uneven * uneven[:, None], even * even[:, None], laplacian):
        values, vectors = sl.eigh(a.astype(dtype), driver="evd")
        x = random.standard_normal((n, 1))
        assert (np.diff(values) >= 0).all()
        assert np.abs(times(vectors.T, times(vectors, x)) - x).max() < n * np.finfo(dtype).eps
"""
    report = shunt.python(PREAMBLE + script, "--force", lapack_device)
    assert report.calls(lapack_device) >= 12


def test_the_small_values_of_graded_matrices_keep_their_digits(shunt, lapack_device):
    script = """
n = 120
grades = np.logspace(0, -30, n)
columns = orthogonal(n) * grades
for a in (columns, np.vstack([columns, 0 * columns])):
    assert np.allclose(sl.svd(a, lapack_driver="gesvd")[1], grades, 1e-10, 0)
    assert np.allclose(np.linalg.svd(a, compute_uv=False), grades, 1e-10, 0)
bidiagonal = np.eye(n) + 2 * np.eye(n, k=1)
banded = bidiagonal.copy()
banded[0, 2:4] = 0.5
beside = sl.block_diag(np.eye(12) + 30 * np.eye(12, k=1), 30 * orthogonal(n) + random.random((n, n)))
for a in (bidiagonal, banded):  # whose determinant is 1
    assert abs(np.log(sl.svd(a, lapack_driver="gesvd")[1]).sum()) < 1e-9
    assert abs(np.log(sl.svdvals(a)).sum()) < 1e-9
show(*sl.svd(beside, lapack_driver="gesvd"))
# Each block has the eigenvalues 1 and 3, times its grade.
blocks = np.kron(np.diag(grades[::2]), [[2, 1], [1, 2]])
assert np.allclose(sl.eigh(blocks, driver="ev")[0], np.sort(np.outer(grades[::2], [1, 3]), None), 1e-10, 0)
for a in (columns.T, columns[::-1, ::-1]):
    show(*sl.svd(a, lapack_driver="gesvd"))
for driver in ("ev", "evr"):
    show(*sl.eigh((np.eye(n) + 0.01) * np.sqrt(grades * grades[:, None]), driver=driver))
"""
    report = with_the_originals_bits(shunt, script, lapack_device)
    # The CPU backend has LAPACK's own gesdd.
    stayed = sum(report.calls("original", why) for why in ("less accurate elsewhere", "declined"))
    assert stayed == (10 if lapack_device == "cpu" else 14)


def test_lines_of_zeros_a_few_small_rows_and_ordinary_units_are_no_grading(shunt):
    shunt.use_mock()
    script = """
a = random.standard_normal((200, 40))
a[:30] *= 1e-20
a[:, 7] = 0
sl.svd(a)
square = random.random((90, 90))
square[3, 3] = 1e-9
sl.eigh(square)
scales = np.linspace(1, 100, 90)
np.linalg.eigh((np.eye(90) + 0.01) * scales * scales[:, None])
"""
    assert shunt.python(PREAMBLE + script, "--force", "mock").calls("mock:0") == 3


def test_a_triangular_solve_has_a_small_residual_however_ill_conditioned(shunt, device):
    script = """
n = 150
x = np.linspace(0, 12, n)
lower = np.exp(-0.5 * (x - x[:, None]) ** 2) + 1e-11 * np.eye(n)
for j in range(n):
    lower[j:, j] -= (lower[j:, :j] * lower[j, :j]).sum(1)
    lower[j:, j] /= np.sqrt(lower[j, j])
lower = np.tril(lower)
b = times(lower, np.ones((n, 5)))
for found in (sl.blas.dtrsm(1, lower, b, lower=1), sl.blas.dtrsm(1, lower.T, b.T, side=1).T):
    residual = times(lower.astype(np.longdouble), found) - b
    norm = lambda a: np.abs(a).sum(0).max()
    assert norm(residual) < 30 * np.finfo(float).eps * norm(lower) * norm(found)
"""
    assert shunt.python(PREAMBLE + script, "--force", device).calls(device) == 2


@pytest.mark.parametrize(("dtype", "error"), [("f", 1e-6), ("d", 1e-14)])
def test_large_singular_value_decompositions_run_once(shunt, cuda_is_present, dtype, error):
    if not cuda_is_present:
        pytest.skip("there is no CUDA device")
    script = f"""
a = random.standard_normal((3000, 3000)).astype("{dtype}")
low = times(a[:, :5], a[:5])
for each in (a, a - a.mean(0), low, low[:, :700], low[:700]):
    u, s, vt = sl.svd(each, full_matrices=False)
    assert np.abs(times(u[:3] * s.astype(float), vt) - each[:3]).max() < {error} * s[0]
"""
    report = shunt.python(PREAMBLE + script, "--force", "cuda")
    assert report.calls("cuda:0") == report.calls() == 5


@pytest.mark.parametrize(
    "variables",
    [
        {"NVIDIA_TF32_OVERRIDE": 1},
        {"CUBLAS_EMULATE_DOUBLE_PRECISION": 1, "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": 20},
        {"CUBLAS_EMULATE_SINGLE_PRECISION": 1},
    ],
)
def test_nvidias_variables_do_not_lower_the_precision(shunt, cuda_is_present, variables):
    if not cuda_is_present:
        pytest.skip("there is no CUDA device")
    script = """
n = 2048
for dtype in "fdF":
    def assert_product(found, a, b, epsilons=40):
        exact = times(a[-2:].astype(np.clongdouble), b)
        assert np.abs(found[-2:] - exact).max() < epsilons * np.finfo(dtype).eps * np.abs(exact).max()
    a, b = random.standard_normal((2, n, n)).astype(dtype)
    assert_product(a @ b, a, b)
    gram = a @ a.T
    assert_product(gram, a, a.T)
    factor = sl.cholesky(gram + 100 * np.eye(n, dtype=dtype), lower=True)
    assert_product(gram + 100 * np.eye(n), factor, factor.T)
    rows, lower, upper = sl.lu(a, p_indices=True)
    assert_product(a, lower[rows], upper, 1000)
"""
    variables |= {"CUBLAS_EMULATION_STRATEGY": "eager"}
    report = shunt.python(PREAMBLE + script, "--force", "cuda", **variables)
    assert report.names("cuda:0") == {"gemm", "syrk", "potrf", "getrf"}


def test_products_that_are_rounded_down_and_up_enclose_the_exact_one(shunt, device):
    script = """
import ctypes, platform
downward, upward = (0x400, 0x800) if platform.machine() == "x86_64" else (0x800000, 0x400000)
set_rounding = ctypes.CDLL("libm.so.6").fesetround
a, b = random.random((2, 200, 200))
exact = times(a.astype(np.longdouble), b)
a @ b
set_rounding(downward)
low = a @ b
set_rounding(upward)
high = a @ b
set_rounding(0)
assert ((low < exact) & (exact < high)).all()
a @ b
"""
    report = shunt.python(PREAMBLE + script, "--force", device, OPENBLAS_NUM_THREADS=1)
    assert (report.calls(device), report.calls("original", "rounding mode")) == (2, 2)


OVERFLOWS = """
import warnings
n = 1100
a = np.ones((n, n))
a[-1] = 1e200
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    show(a @ a.T.copy(), a @ a.T)
    a[-1, :2] = np.inf, -np.inf
    show(a @ np.ones((n, n)))
    a[-1] = np.nan
    show(a @ np.ones((n, n)))
print([str(each.message) for each in caught])
"""


def test_numpy_warns_of_overflow_and_invalid_values_as_it_does_alone(shunt, device):
    report = with_the_originals_bits(shunt, OVERFLOWS, device)
    assert (report.stdout.count("overflow"), report.stdout.count("invalid")) == (2, 1)
    assert report.calls("original", "not finite") == report.calls() == 4
    assert report["failovers"] == []


@pytest.mark.parametrize("devices", ["cpu", "mock:0", "cpu,mock"])
@pytest.mark.parametrize("limit", ["1G", "3M"])
def test_an_update_that_overflows_half_way_is_finished_by_the_original(shunt, devices, limit):
    shunt.use_mock()
    script = """
import ctypes, platform
libm, overflow = ctypes.CDLL("libm.so.6"), 8 if platform.machine() == "x86_64" else 4
def watch(routine, *arguments, **modes):
    libm.feclearexcept(overflow)
    result = routine(*arguments, **modes)
    print(libm.fetestexcept(overflow) != 0)
    show(result)
a = random.integers(1, 5, (1500, 8)).astype(float)
c = np.asfortranarray(random.integers(1, 5, (1500, 1500)), float)
c[700, 1100] = c[1100, 700] = 1e308
watch(sl.blas.dgemm, 1, a, a.T, 2, c)
watch(sl.blas.dsyrk, 1, a, 2, c)
watch(sl.blas.dtrsm, 1, np.eye(720) / 4, c[:720])
c[700, 1100] = 1e140
watch(lambda: sl.lapack.dpotrs(np.eye(720) * 2.0**-400, c[:720])[0])
"""
    variables = {"SHUNT_DEVICES": "cpu,mock", "SHUNT_MEMORY_LIMIT": limit}
    assert with_the_originals_bits(shunt, script, devices, **variables).stdout.count("True") == 4
