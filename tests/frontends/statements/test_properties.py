"""What programs rely on in NumPy's results, beyond their values to a few last bits."""

import textwrap

import pytest
from comparing import compare, line_of, steps_on

LARGE = "x = np.random.default_rng(0).random((600, 600)) + 1\n"
PROGRAMS = {
    "sum adds into a generator's temporary": """
def first():
    global twice
    t = x * x
    twice = t * 2
    return t
total = sum(f() for f in (first, lambda: 10.0))
print((total * 2).max(), twice.max())""",
    "a reused temporary keeps its layout": """
y = x + 1
for s in (0.5 * x.T + y, y * (x.T - 1), (x.T > 1.5) & (y > 2.5), y - (x.T + 1), (x.T + 1) % y, x.T * 2 / y.T):
    print(s.strides, s[3, 4])
print((x.reshape(-1, 1).copy("F") * 2).strides, (x.astype("l") + y.astype("q")).dtype.char)""",
    "complex factors are in NumPy's order": """
import zlib
z, w = x + 1j * x[::-1], x[::-1] - 1j * x
products = [np.complex128(0.3 + 0.7j) * (z + z), z[:, :300] * np.conj(w[:, :300]), z.astype("F") * (z + w)]
products.append((0.3 + 0.7j) * (z.astype("F") + 1))
print([zlib.crc32(each) for each in products])""",
    "a matrix times its transpose is symmetric": """
p = x[:203, :77] * 2
for g in (p @ p.T, np.dot(p.T, p), np.einsum("ik,jk->ij", p, p), np.einsum("ni,nj->ij", p, p)):
    print((g == g.T).all())
for g in (np.einsum("ik,kj->ij", p, p.T), (p[None] @ p.T)[0]):
    print((g == g.T).all())""",
    "a length is no less than a side": """
r, h = np.abs(x / 2 + 0j), np.hypot(x / 2, 0)
print((r >= x / 2).all(), (h >= x / 2).all())""",
}


@pytest.mark.parametrize("place", ["cpu", "mock"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_holds(shunt, name, place):
    assert steps_on(compare(shunt, LARGE + PROGRAMS[name], place, SHUNT_TEST_PROTECT_PAGES=0), place) > 0


SPARSE_STEPS = """
    import scipy.sparse
    weights = (a % 7 - 3 + 1j * (a % 5 - 2)).ravel().astype("{dtype}") / 4
    h = scipy.sparse.diags([weights[1:], weights, weights[::-1][200:]], [-1, 0, 200], format="csr")
    psi = ((b % 3 - 1) * (1 - 2j)).ravel().astype("{dtype}")
    for step in range(5):
        psi = h @ (psi {scaling}) - psi
    print(__import__("zlib").crc32(psi + 0), psi[::1999] + 0)"""


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_sparse_product_has_scipys_bits_on_the_host(shunt, dtype):
    report = compare(shunt, SPARSE_STEPS.format(dtype=dtype, scaling="/ 3"), "cpu")
    assert "csr_matvec" not in str(report["interruptions"])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_sparse_product_stays_on_its_device(shunt, dtype, device):
    # Quarters add up exactly in any order.
    report = compare(shunt, SPARSE_STEPS.format(dtype=dtype, scaling=""), device)
    line = line_of(SPARSE_STEPS, "h @")
    places = {row["device"] for row in report["lines"] if row["place"].endswith(f":{line}")}
    assert places == {device}
    assert "csr_matvec" not in str(report["interruptions"])


def test_a_complex_sparse_product_is_infinite_or_nan_only_where_scipys_is(shunt, device):
    script = """
        import scipy.sparse
        size = a.size
        for row in ([1e19 + 1e19j, 1e19 - 1e19j] * 2, [complex(np.inf, np.nan), 1, 1, 1]):
            entries = np.tile(np.array(row, "complex64"), size)
            places = np.arange(4 * size) % 4, 4 * np.arange(size + 1)
            h = scipy.sparse.csr_array((entries, *places), (size, size))
            print((h @ (entries[:size] * 1))[:2])"""
    for place in ("cpu", device):
        compare(shunt, "np.seterr(all='ignore')" + textwrap.dedent(script), place)


def test_running_sums_of_weights_from_a_device_are_sorted(shunt, device):
    script = """
        weights = np.sqrt(a) * (a % 8 == 0)
        for sums in (np.cumsum(weights + 0), np.cumsum(weights.T + 0, 0).T, -np.cumsum(-weights)):
            print((np.diff(sums) >= 0).all())
        print(np.cumsum((weights + 0).reshape(-1, 1), 1)[-1])"""
    compare(shunt, script, device)
