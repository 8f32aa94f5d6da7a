"""Each hooked function against the original, over types, layouts, overlaps and special values."""

import os
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).with_name("seeded_calls.py")
SEED = os.environ.get("SHUNT_TEST_SEED", "1")
# NumPy has several loops for these, which it chooses by the strides, and which differ in their last bits.
ROUNDED = re.compile(r"\*\*|np\.(a|arc)?(sin|cos|tan)|np\.(exp|log[^i]|log\(|power|cbrt|abs)")
# Which of two equal zeros these give depends on the place in a vector.
EITHER_ZERO = re.compile(r"max|min|clip")
# For each family, how many calls, and the rows that the report must have for shunt's threads.
FAMILIES = {
    "ufuncs": (4000, "add divide power less sqrt divmod clip where subtract"),
    "numbers_beside_arrays": (6000, "add remainder less ldexp xlogy"),
    "special_functions": (1200, "erf expit ndtr xlogy jv wofz sici"),
    "reductions": (2000, "sum maximum logical_and logical_or bitwise_xor argmax argmin"),
    "short_reductions": (600, "sum maximum logical_or"),
    "copies": (2500, "copy astype repeat roll concatenate"),
    "everyday_functions": (2400, "copy rint"),
    "indexing": (1000, "mask take"),
    "sorting": (1000, "sort argsort partition argpartition median percentile"),
    "searching": (400, "searchsorted interp"),
    "counting": (600, "cumsum histogram bincount"),
    "linear_algebra": (500, "inv cholesky det slogdet solve eigh eigvalsh svd qr lstsq matmul tensordot cov"),
    "stacks": (300, "det slogdet eigh eigvalsh svd matmul"),
    "einsums": (300, "einsum"),
    "transforms": (400, "fft"),
    "distances": (200, "cdist pdist"),
    "sparse_products": (200, "csr_product csc_product"),
    "filters": (200, "correlate correlate1d uniform_filter1d min_or_max_filter1d"),
    "windows": (600, "rank_filter min_or_max_filter spline_filter1d map_coordinates convolve"),
    "neighbours": (200, "nearest_neighbours neighbours_in_ball"),
    "draws": (400, "random standard_normal normal uniform integers"),
    "legacy_draws": (600, "random standard_normal normal uniform integers exponential lognormal"),
    "distributions": (900, "beta binomial gamma poisson standard_t exponential normal uniform"),
    "elements": (800, "take"),
    "scatters": (2000, "at"),
    "missing_values": (800, "nanmedian nanpercentile nanquantile"),
    "distinct_values": (300, "unique lexsort"),
    "signals": (400, "lfilter sosfilt medfilt2d"),
}
ON_DEVICES = {
    "transforms": "fft",
    "distances": "cdist pdist",
    "filters": "correlate correlate1d",
    "sorting": "sort argsort median",
    "counting": "histogram bincount",
    "indexing": "take",
    "stacks": "det slogdet eigvalsh svd matmul",
    "einsums": "einsum",
    "sparse_products": "csr_product csc_product",
}


def rounding_on_threads(family):
    """The ends of the statements that may differ in their last bits."""
    is_in_another_order = family in ("counting", "einsums", "sparse_products")
    return ("# rounds",) if is_in_another_order else ("# rounds if tiny",)


def numbers_in(stored):
    dtype, data = stored
    values = np.frombuffer(data, dtype)
    values = values.astype(values.dtype.newbyteorder("="))
    return values.view(values.real.dtype) if values.dtype.kind == "c" else values


def compare_values(found, expected, statement, rounds):
    found, expected = numbers_in(found), numbers_in(expected)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected)
    elif statement.endswith(rounds):
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(
            found, expected, rtol=0, atol=2000 * np.finfo(found.dtype).eps * max(largest, 1)
        )
    elif ROUNDED.search(statement):
        limits = np.finfo(expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=4 * limits.eps, atol=limits.tiny)
    else:
        np.testing.assert_array_equal(found, expected)
        is_signed = ~np.isnan(expected) & ((expected != 0) | (EITHER_ZERO.search(statement) is None))
        np.testing.assert_array_equal(np.signbit(found[is_signed]), np.signbit(expected[is_signed]))


def compare_family(shunt, family, count, device, rounds):
    shunt.execute(sys.executable, PROGRAM, family, SEED, count, "plain")
    report = shunt.report("--force", device, "--", sys.executable, PROGRAM, family, SEED, count, "hooked")
    hooked, plain = (pickle.loads((shunt.folder / name).read_bytes()) for name in ("hooked", "plain"))
    faults = []
    for case, (found, expected) in enumerate(zip(hooked, plain, strict=True)):
        try:
            assert found[:2] == expected[:2]
            assert [facts for facts, _ in found[2]] == [facts for facts, _ in expected[2]]
            # That error leaves what was in NumPy's buffers.
            has_garbage = "negative integer powers" in str(expected[1])
            for (_, own), (_, original) in zip(found[2], expected[2], strict=True):
                if own != original and not has_garbage:
                    compare_values(own, original, expected[0], rounds)
        except AssertionError as fault:
            faults.append(
                f"case {case}: {expected[0]}\n{[facts for facts, _ in expected[2]]}\n{str(fault)[:700]}"
            )
    assert not faults, f"{len(faults)} of {count}:\n" + "\n\n".join(faults[:8])
    assert report["failovers"] == []
    return report


@pytest.mark.parametrize("family", FAMILIES)
def test_on_threads_each_call_does_what_the_original_does(shunt, family):
    count, names = FAMILIES[family]
    # With the BLAS left alone, even linear algebra has the original's bits.
    shunt.environment["SHUNT_DISABLE"] = "blas,statements"
    report = compare_family(shunt, family, count, "cpu", rounding_on_threads(family))
    for name in names.split():
        # Calls that shunt cannot match prove only that they are passed on.
        assert report.calls("cpu", name=name) > min(200, report.calls("original", name=name) / 4), name


@pytest.mark.parametrize("family", FAMILIES)
def test_as_recorded_statements_they_do_so_too(shunt, family):
    shunt.environment |= {"SHUNT_DISABLE": "blas", "SHUNT_TEST_PROTECT_PAGES": "1"}
    compare_family(shunt, family, FAMILIES[family][0] // 2, "cpu", rounding_on_threads(family))


@pytest.mark.parametrize("family", ON_DEVICES)
def test_on_a_device_each_call_does_so_but_for_rounding(shunt, family, device):
    if device == "cpu":
        pytest.skip("the threads stand for the CPU")
    # OpenCL takes long to compile each kernel.
    count = FAMILIES[family][0] // (8 if device.startswith("opencl") else 1)
    report = compare_family(
        shunt, family, count, device, ("# rounds", "# rounds if tiny", "# rounds on a device")
    )
    assert set(ON_DEVICES[family].split()) <= report.names(device)


def on_the_mock(shunt, script, *flags):
    shunt.use_mock()
    return shunt.python(script, *flags, MOCK_VERSION=3, SHUNT_DISABLE="statements")


def test_a_gradient_is_exactly_zero_where_the_data_is_flat(shunt):
    script = """
import numpy as np, scipy.ndimage as nd
assert not nd.gaussian_gradient_magnitude(np.full((99, 99), 200.0), 3).any()
x, tiny = np.arange(9999.0), np.array([1, 2, 5]) * 1e-19
print(nd.correlate1d(x, tiny).tobytes())
"""
    report = on_the_mock(shunt, script, "--force", "mock")
    assert report.stdout == shunt.execute(sys.executable, "-c", script).stdout
    assert "correlate1d" in report.names("mock:0")


@pytest.mark.parametrize(("special", "is_left_to_the_host"), [("-np.inf", False), ("-0.0", True)])
def test_a_device_sorts_an_array_only_once(shunt, special, is_left_to_the_host):
    script = f"import numpy as np; np.sort(np.append(np.arange(99999.0), {special}))"
    report = on_the_mock(shunt, script, "--force", "mock")
    assert 800_000 <= report["devices"][0]["bytes_out"] < 1_600_000
    assert (report.calls(name="sort") > report.calls("mock:0", name="sort")) == is_left_to_the_host


def test_a_device_multiplies_sparse_matrices_as_scipy_stores_them(shunt):
    script = """
import numpy as np, scipy.sparse as sparse
for kind in (sparse.csr_array, sparse.csc_array):
    # Lines without entries, indices that repeat or are out of order, and room for more.
    a = kind((np.arange(1.0, 6), [3, 0, 3, 1, 0], [0, 0, 3, 3, 5, 5]), (5, 5))
    a.indices, a.data = np.append(a.indices, a.indices[:1] + 99), np.append(a.data, np.nan)
    print(a @ np.arange(5.0), a @ np.arange(15.0).reshape(5, 3), a @ np.array([1, np.inf, 0, 2, 3]))
"""
    report = on_the_mock(shunt, script, "--force", "mock")
    assert report.stdout == shunt.execute(sys.executable, "-c", script).stdout
    assert {"csr_product", "csc_product"} <= report.names("mock:0")


def test_a_device_takes_stacks_of_matrices_unless_one_is_nearly_singular(shunt, device):
    if device == "cpu":
        pytest.skip("the threads stand for the CPU")
    script = """
import sys, numpy as np
random = np.random.default_rng(0)
for dtype in "fd":
    a = random.normal(size=(4, 50, 3, 3)).astype(dtype) + 5 * np.eye(3, dtype=dtype)
    squares, b = (a[..., None, :] * a[..., None, :, :]).sum(-1), a[..., :2] + 1
    if sys.argv[1] == "nearly":
        # Whether its last pivot is 0, or just above, depends on how its terms are rounded.
        a[1, 7] = squares[1, 7] = np.outer([0.1, 0.7, 0.3], [0.1, 0.7, 0.3]) + np.diag([0, 1, 0])
    for name, given in (("inv", [a]), ("solve", [a, b]), ("cholesky", [squares])):
        try:
            found = getattr(np.linalg, name)(*given)
            print(found.dtype, found.strides, np.round(found.astype(float), 4).tolist())
        except np.linalg.LinAlgError as failure:
            print(failure)
"""
    shunt.environment["SHUNT_DISABLE"] = "blas,statements"
    for kind in ("sound", "nearly"):
        words = sys.executable, "-c", script, kind
        report = shunt.report("--force", device, "--", *words)
        assert report.stdout == shunt.execute(*words).stdout
        assert {"inv", "solve", "cholesky"} <= report.names(device)


@pytest.mark.parametrize(
    "statement",
    [
        'np.linalg.solve(np.tile(np.eye(2, dtype="f") * 1e10, (20, 1, 1)), np.full((20, 2, 1), 1e-30, "f"))',
        'np.fft.fft(np.arange(99, dtype="f") * np.float32(2e-38), norm="forward")',
        "np.linalg.cholesky(np.ldexp([[[162.0, -135, 81], [-135, 117, -75], [81, -75, 53]]] * 2, -1074))",
    ],
)
def test_tiny_numbers_raise_what_they_raise_without_a_device(shunt, statement):
    script = f"""
import numpy as np
np.seterr(under="ignore" if "cholesky" in {statement!r} else "raise")
try:
    {statement}
except (FloatingPointError, np.linalg.LinAlgError) as failure:
    print(failure)
"""
    expected = shunt.execute(sys.executable, "-c", script).stdout
    assert on_the_mock(shunt, script, "--force", "mock").stdout == expected != ""


def test_tiny_factors_of_an_einsum_meet_a_huge_one_on_a_device_too(shunt):
    script = """
import numpy as np
huge, tiny = np.full((9, 9), 1e200), np.full(9, 1e-200)
print(f"{np.einsum('i,ij,i->j', tiny, huge, tiny)[0]:.3g}")
"""
    assert on_the_mock(shunt, script, "--force", "mock").stdout == "9e-200\n"


@pytest.mark.parametrize(
    "expression",
    [
        "np.einsum('ij,ij,k,k', *[np.full((9, 9), 1e6, 'f')] * 2, *[np.full(9, 1e-24, 'f')] * 2)",
        "np.einsum('bij,bjk->bik', np.full((9, 2, 2), 1e200), np.full((9, 2, 2), 1e200) * [[1], [-1]])",
        "np.linalg.svd(np.tile(np.eye(8) * 1e-6 + np.eye(8, k=1), (300, 1, 1)), compute_uv=False)",
        "np.einsum('ni,n,ni->n', np.full((9, 3), 1e200), np.full(9, 1e150), np.full((9, 3), 1e-100))",
        "np.linalg.matrix_power(np.tile([[1e200, -1e200], [1e200, 1e200]], (50, 1, 1)), 2)",
        "np.linalg.svd(np.random.default_rng(0).normal(size=(99, 3, 3)))[2].sum()",
        "np.linalg.eigh(np.random.default_rng(0).normal(size=(99, 3, 3)))[1].sum()",
        "np.ones((1,) * (29 if np.__version__ < '2' else 32) + (40, 3, 3)) @ np.ones((3, 3))",
    ],
)
def test_what_a_device_cannot_match_is_left_to_numpy(shunt, expression):
    script = f"import numpy as np; print('%.4g' % np.ravel({expression})[-1])"
    assert (
        on_the_mock(shunt, script, "--force", "mock").stdout
        == shunt.execute(sys.executable, "-c", script).stdout
    )


def test_tiny_products_raise_underflow_only_where_the_blas_does(shunt):
    script = """
import numpy as np
a = np.tile(np.eye(3), (50, 1, 1))
a[:, 0, 1] = 1e-200
b = a.swapaxes(1, 2).copy()
np.seterrcall(lambda kind, _: print(kind))
with np.errstate(all="call"):
    print((a @ b).sum())
"""
    found = shunt.python(script, "--force", "cpu", SHUNT_DISABLE="blas,statements")
    assert found.stdout == shunt.execute(sys.executable, "-c", script).stdout


def test_long_stacks_are_whole_after_the_threads_have_been_probed(shunt):
    script = """
import hashlib, numpy as np
a = np.random.default_rng(0).integers(-9, 9, (200_003, 3, 3)) + 30.0 * np.eye(3)
for _ in range(3):
    for result in (np.linalg.det(a), np.linalg.svd(a)[1], a @ a[0]):
        print(hashlib.sha256(result).hexdigest())
"""
    found = shunt.python(script, "--devices", "cpu", SHUNT_DISABLE="statements")
    assert found.stdout == shunt.execute(sys.executable, "-c", script).stdout


def test_a_call_of_several_kernels_is_one_call_in_the_report(shunt):
    script = "import numpy as np, scipy.sparse as s; s.csc_array(np.tri(90)) @ np.ones(90)"
    rows = on_the_mock(shunt, script, "--force", "mock")["operations"]
    found = [(row["name"], row["dtype"], row["calls"]) for row in rows if row["device"] == "mock:0"]
    assert found == [("csc_product", "float64", 1)]


def test_a_histogram_keeps_values_at_an_end_that_its_edges_round_away(shunt):
    script = "import numpy as np; print(np.histogram(np.tile([0, 0.7], 99), 2, (np.float32(0), 0.7))[0])"
    assert on_the_mock(shunt, script, "--force", "mock").stdout == "[99 99]\n"


def test_an_interrupted_call_shows_no_frame_of_shunts(shunt):
    script = """
import numpy as np, signal, traceback
def handler(*_):
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handler)
a = np.random.default_rng(0).random(1 << 20)
for _ in range(9):
    try:
        signal.setitimer(0, 0.03)
        while True:
            a.argsort()
    except KeyboardInterrupt as failure:
        assert [each.name for each in traceback.extract_tb(failure.__traceback__)] == ["<module>", "handler"]
"""
    shunt.python(script, "--force", "cpu", SHUNT_DISABLE="statements")


def test_linear_algebra_reaches_the_device(shunt, lapack_device):
    report = compare_family(shunt, "linear_algebra", 150, lapack_device, ("# rounds", "# rounds if tiny"))
    assert {"gesv", "potrf", "syevd"} <= report.names(lapack_device)


def test_a_product_converts_its_narrower_operand_on_threads_and_gives_the_same_bits(shunt):
    script = """
import itertools, zlib, numpy as np
random = np.random.default_rng(0)
for first, second, order in itertools.product("?bHqefdF", "befdD", "CF"):
    a, b = random.uniform(0, 9, (70, 90)).astype(first, order), random.uniform(0, 2, (90, 30)).astype(second)
    for product in (a @ b, a @ b[:, 0], b.T @ a.T, np.matmul(a[0], b[None])):
        print(product.dtype, product.strides, zlib.crc32(product.tobytes()))
try:
    np.ones((99, 99), "b") @ np.ones(98)
except ValueError as failure:
    print(failure)
"""
    shunt.environment["SHUNT_DISABLE"] = "blas,statements"
    assert shunt.python(script, "--force", "cpu").stdout == shunt.execute(sys.executable, "-c", script).stdout
    script = "import numpy as np; np.eye(300, dtype='b') @ np.arange(300.0)"
    assert shunt.python(script, "--force", "cpu").calls("cpu", name="astype") == 1


def test_scatters_and_short_medians_keep_numpys_nans_strides_and_warnings(shunt):
    script = """
import warnings, numpy as np
warnings.showwarning = lambda message, category, file, line, *_: print(category, file, line)
rows = np.arange(400) % 4
a = np.full((4, 2), np.nan)
np.add.at(a, rows, np.full((400, 2), -np.nan))
shared, _ = np.broadcast_arrays(np.zeros((4, 3)), np.zeros((1, 4, 3)))
np.add.at(shared, rows * 0, 1.0)
medians = np.nanmedian(np.array([[-np.nan] * 3, [1, np.nan, 2]]), 1, keepdims=True)
print(a.tobytes(), medians.tobytes(), medians.strides)
print([np.nanmedian(np.array([[first] * 3, [1, np.nan, 2]]), 1).flags.owndata for first in (0, np.nan)])
"""
    shunt.environment["SHUNT_DISABLE"] = "statements"
    assert shunt.python(script, "--force", "cpu").stdout == shunt.execute(sys.executable, "-c", script).stdout


def test_a_bad_index_with_the_most_axes_gets_numpys_error(shunt):
    script = """
import numpy as np
axes = 32 if np.__version__.startswith("1.") else 33
try:
    np.add.at(np.zeros((5, 4)), np.full((20_000,) + (1,) * (axes - 1), 9), 1.0)
except IndexError as error:
    print(error)
"""
    assert shunt.python(script, "--force", "cpu").stdout == shunt.execute(sys.executable, "-c", script).stdout


def test_many_indices_into_a_small_grid_count_as_a_large_call(shunt):
    script = """
import numpy as np
grid, places = np.zeros((5, 5)), np.arange(100_000) % 5
np.add.at(grid, (places, places), 1)
assert (grid == 20_000 * np.eye(5)).all()
"""
    assert "at" in {row["name"] for row in shunt.python(script, SHUNT_DISABLE="statements")["operations"]}
