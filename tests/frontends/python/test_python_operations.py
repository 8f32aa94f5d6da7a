"""Transforms, selections, contractions, linear algebra and sparse products, against NumPy and SciPy."""

import numpy as np
import pytest
from built import assert_same, calls_on, check, numbers, on_device, xp  # noqa: F401
from scipy import linalg, ndimage, signal, sparse, spatial

on_every_device = pytest.mark.usefixtures("on_device")
INEXACT = ["float32", "float64", "complex64", "complex128"]


@pytest.fixture
def with_lapack(lapack_device):
    with xp.placement(lapack_device):
        yield
    assert xp.report()["failovers"] == []


@on_every_device
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 97), {"axes": [1]}),
        ((12, 5, 16), {}),
        ((20, 6, 9), {"axes": [2, 1], "norm": "ortho"}),
        ((2, 3, 4, 5), {"norm": "forward"}),
        ((10, 7), {"s": [4, 12], "axes": [0, 1]}),
        ((1, 6, 2), {"s": [1, 6, 1], "axes": [0, 1, 2]}),
    ],
)
def test_transforms_of_any_length_over_any_axes(shape, options, dtype):
    z = numbers(np.result_type(dtype, 1j), *shape)
    # The half that irfftn gets has no symmetry, and NumPy ignores what that rules out.
    for name in ("fftn", "ifftn", "irfftn"):
        check(lambda n, z, name=name: getattr(n.fft, name)(z, **options), z, epsilons=16)
    check(lambda n, x: n.fft.rfftn(x, **options), z.real, epsilons=16)


@on_every_device
def test_a_transform_runs_on_the_device_and_leaves_its_input_alone(device):
    before = calls_on(device, "fft")
    half = xp.fft.rfftn(xp.asarray(x := numbers("float64", 300, 256)))
    xp.eval(half)
    assert_same(xp.fft.irfftn(half), x, 16)
    assert_same(half, np.fft.rfftn(x), 16)
    assert calls_on(device, "fft") == before + 2


@on_every_device
@pytest.mark.parametrize("length", [2, 16, 106])
def test_irfft_ignores_the_imaginary_parts_at_the_ends(length):
    half = numbers("complex128", length // 2 + 1)
    half.imag[[0, -1]] = 1e20, np.nan
    check(lambda n, half: n.fft.irfft(half), half, epsilons=16)


def test_the_small_functions_of_fft():
    z = numbers("complex128", 4, 7)
    check(
        lambda n, z: [n.fft.hfft(z, n=9), n.fft.ihfft(n.real(z), axis=0), n.fft.ifft(z, n=3)], z, epsilons=8
    )
    check(
        lambda n, z: [
            n.fft.fftshift(z),
            n.fft.ifftshift(z, axes=1),
            n.fft.fftfreq(7, d=0.1),
            n.fft.rfftfreq(6),
        ],
        z,
    )
    assert xp.fft.rfft(xp.zeros((0, 8))).shape == (0, 5)


MASK = numbers("bool", 6, 5)
ROWS, COLUMNS = np.array([[0], [-1], [0]]), np.array([4, 1, 4, -5])
KEYS = [
    MASK,
    np.zeros((6, 5), bool),
    (slice(None), MASK[0]),
    (ROWS, COLUMNS),
    (ROWS, slice(1, None, 2), [3, 0]),
    (..., [1, 1, 2], None),
    (2, slice(None), [0, 3]),
    (slice(None), 2, [0, 3]),
    (MASK, np.int64(1)),
    (True, ...),
    [],
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_masks_and_index_arrays_read_and_write_as_in_numpy(key):
    x = numbers("complex64", 6, 5, 4)
    check(lambda n, x: x[key], x)
    for value in (np.complex64(2j), x[key] * 3, numbers("float32", *x[key].shape)[..., :1]):

        def assign(n, x, value):
            x[key] = value
            return x

        check(assign, x, np.asarray(value))


@on_every_device
@pytest.mark.parametrize("share", [0.001, 0.6])
def test_shapes_that_depend_on_data(share):
    x = np.random.default_rng(1).random((70, 300))
    check(lambda n, x: [x[x < share], *n.nonzero(x < share)], x)


def test_an_update_through_a_mask_fuses():
    x = xp.asarray(numbers("float64", 1000)) * 2
    x[x < 0] = 0
    assert xp.explain(x + 1).startswith("1 kernel,")


@on_every_device
def test_sets_counts_and_searches():
    x = np.round(numbers("float64", 40, 9) * 3)
    x[3, 3] = x[5, 0] = np.nan
    counts = np.array([2, 0, 1, 0, 0, 3, 1, 1, 4])
    edges = np.array([-4, -1, -1, 0.5, 3, np.nan])
    check(lambda n, x: n.unique_all(x), x)
    check(
        lambda n, x, counts: [n.repeat(x, counts, axis=1), n.repeat(x, 2, axis=0), n.tile(x, (2, 1, 3))],
        x,
        counts,
    )
    check(lambda n, x, edges: [n.searchsorted(edges, x), n.searchsorted(edges, x, side="right")], x, edges)
    check(lambda n, x, counts: [n.bincount(counts), n.bincount(counts, x[0], 7)], x, counts)
    check(
        lambda n, x, edges: [
            *n.histogram(x[6:], 7),
            *n.histogram(x, edges[:-1]),
            n.histogram(x[6:], 3, (0, 3), weights=x[6:])[0],
        ],
        x,
        edges,
    )
    check(lambda n, x, edges: n.interp(x / 2, edges[2:5], edges[:3] * 7, -9.0), x, edges, epsilons=4)


@on_every_device
def test_running_products_overflow_only_where_numpys_do():
    check(lambda n, x: n.cumulative_prod(x, axis=0), 1 + numbers("float64", 11, 3) / 3, epsilons=16)
    x = np.array([1e-300, 1e-5, 1e300, 1e300, 1e-300, 0, 5, np.inf])
    np.testing.assert_allclose(
        xp.cumulative_prod(xp.asarray(x)), np.cumprod(np.where(np.isinf(x), np.nan, x)), rtol=1e-14
    )


def test_small_functions_of_axes():
    x = numbers("int32", 4, 5, 3)
    check(
        lambda n, x: [
            n.diff(x, n=2, axis=1),
            n.diff(x > 0),
            n.diff(x, n=9),
            n.cumulative_prod(x, axis=1, include_initial=True),
        ],
        x,
    )
    check(
        lambda n, x: [
            *n.meshgrid(x[0, 0], x[0, :, 0], x[1, 0]),
            *n.meshgrid(x[0, 0], x[0, :, 0], indexing="ij"),
        ],
        x,
    )
    check(
        lambda n, x: [
            n.linalg.diagonal(x, offset=-3),
            n.linalg.trace(x, offset=1),
            n.linalg.outer(x[0, 0], x[1, 1]),
            n.linalg.cross(x, x[0]),
        ],
        x,
    )


@pytest.mark.parametrize("dtype", ["int64", "float32", "complex128"])
@pytest.mark.parametrize(
    "subscripts",
    [
        "ij,jk",
        "ii",
        "ii->i",
        "iij->ji",
        "bij,bjk->bik",
        "i,j->ij",
        "...ij,...j->...i",
        "ij,jk,kl->li",
        "ijk,ijk->j",
        "ba,a,->",
        "Bi, i A",
        "i...,i...->...",
    ],
)
def test_einsum(subscripts, dtype):
    extents = dict(zip("ijklbaAB.", [9, 10, 8, 3, 2, 4, 5, 6, 2], strict=True))
    terms = subscripts.replace(" ", "").split("->")[0].split(",")
    arrays = [numbers(dtype, *(extents[each] for each in term), seed=seed) for seed, term in enumerate(terms)]
    check(lambda n, *arrays: n.einsum(subscripts, *arrays), *arrays, epsilons=64)


def test_einsum_broadcasts_and_tensordot_and_vecdot_agree():
    x, y = numbers("complex128", 2, 4, 3, 5)
    check(lambda n, x, y: n.einsum("...j,...j->...", x[:, :1], y[0]), x, y, epsilons=8)
    check(
        lambda n, x, y: [
            n.tensordot(x, y, axes=([2, 0], [2, 0])),
            n.tensordot(x, y.T, axes=1),
            n.vecdot(x, y[0], axis=-2),
        ],
        x,
        y,
        epsilons=8,
    )


@on_every_device
@pytest.mark.parametrize("weights", [(3,), (4, 5), (2, 3, 4)])
def test_correlation(weights):
    x, w = numbers("float64", 6, 9, 11), numbers("float64", *weights, seed=2)
    whole = w.reshape((1,) * (3 - w.ndim) + w.shape)
    ours = xp.asarray(x), xp.asarray(w)
    for mode in ("valid", "full"):
        assert_same(xp.correlate(*ours, mode), signal.correlate(x, whole, mode, "direct"), 16)
    assert_same(xp.correlate(*ours, "same", edges="symmetric"), ndimage.correlate(x, whole), 16)


@on_every_device
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])
def test_distances(metric):
    x, y = numbers("float64", 37, 10), numbers("float64", 21, 10, seed=2)
    assert_same(xp.cdist(xp.asarray(x), xp.asarray(y), metric), spatial.distance.cdist(x, y, metric), 16)
    assert_same(xp.pdist(xp.asarray(x), metric), spatial.distance.pdist(x, metric), 16)


@pytest.mark.usefixtures("with_lapack")
@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_square_matrices(batch, dtype):
    a, b = numbers(dtype, *batch, 20, 20) + 8 * np.eye(20, dtype=dtype), numbers(dtype, 20, 3)
    h = a @ a.conj().mT
    check(
        lambda n, a, b: [
            n.linalg.solve(a, b),
            n.linalg.inv(a),
            n.linalg.det(a),
            *n.linalg.slogdet(a),
            n.linalg.matrix_power(a, -3),
        ],
        a,
        b,
        epsilons=256,
    )
    check(
        lambda n, h: [n.linalg.cholesky(h), n.linalg.cholesky(h, upper=True), n.linalg.eigvalsh(h)],
        h,
        epsilons=256,
    )
    values, vectors = xp.linalg.eigh(xp.asarray(h))
    assert_same(vectors * values[..., None, :] @ xp.conj(vectors).mT, h, 256)
    for lower, unit in ((False, False), (True, True)):
        found = xp.linalg.solve_triangular(xp.asarray(a / 8), xp.asarray(b), lower=lower, unit_diagonal=unit)
        first = (a / 8).reshape(-1, 20, 20)[0]
        assert_same(
            xp.reshape(found, (-1, 20, 3))[0],
            linalg.solve_triangular(first, b, lower=lower, unit_diagonal=unit),
            256,
        )


@pytest.mark.usefixtures("with_lapack")
@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("shape", [(30, 12), (2, 7, 16)])
def test_any_matrices(shape, dtype):
    a = numbers(dtype, *shape)
    k = min(shape[-2:])
    for is_full in (False, True):
        q, r = xp.linalg.qr(xp.asarray(a), mode="complete" if is_full else "reduced")
        u, s, vh = xp.linalg.svd(xp.asarray(a), full_matrices=is_full)
        assert_same(q @ xp.triu(r), a, 64)
        assert_same(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a, 256)
        for basis in (q, u, vh.mT):
            width = basis.shape[-2] if is_full else k
            assert_same(
                xp.conj(basis).mT @ basis,
                np.broadcast_to(np.eye(width, dtype=dtype), (*shape[:-2], width, width)),
                256,
            )
    check(lambda n, a: [n.linalg.svdvals(a), n.linalg.pinv(a), n.linalg.matrix_rank(a)], a, epsilons=256)
    check(
        lambda n, a: [n.linalg.matrix_norm(a, ord=each) for each in ("fro", "nuc", 1, -2, np.inf)],
        a,
        epsilons=64,
    )
    check(
        lambda n, a: [n.linalg.vector_norm(a, axis=-1, ord=each) for each in (0, 1, 2, 3, -np.inf)],
        a,
        epsilons=16,
    )


@pytest.mark.usefixtures("with_lapack")
def test_matrices_of_low_rank_and_with_nan():
    a, b = numbers("float64", 9, 2) @ numbers("float64", 2, 5), numbers("float64", 9)
    solution, _, rank, _ = xp.linalg.lstsq(xp.asarray(a), xp.asarray(b))
    assert_same(solution, np.linalg.lstsq(a, b)[0], 256)
    assert int(rank) == 2
    singular = xp.asarray([[1.0, 2], [2, 4]])
    assert [float(each) for each in (xp.linalg.det(singular), *xp.linalg.slogdet(singular))] == [
        0,
        0,
        -np.inf,
    ]
    for failing in (xp.linalg.inv(singular), xp.linalg.solve_triangular(xp.triu(singular, k=1), singular)):
        with pytest.raises(xp.linalg.LinAlgError, match="singular"):
            xp.eval(failing)
    both = xp.stack([singular, singular * xp.nan])
    for found in (xp.linalg.det(both), xp.linalg.svdvals(both)[:, 0], xp.linalg.qr(both).R[:, 0, 0]):
        assert xp.isnan(found).tolist() == [False, True]


@on_every_device
@pytest.mark.parametrize(
    ("stored", "given"), [("float32", "float32"), ("float64", "complex128"), ("int32", "int64")]
)
@pytest.mark.parametrize("sides", [(), (5,)])
def test_sparse_products(stored, given, sides):
    # An empty row, a long one, and columns that repeat.
    lengths = np.array([3, 0, 700, *range(200), 0])
    starts = np.concatenate([[0], np.cumsum(lengths)])
    parts = numbers(stored, starts[-1]), numbers("uint16", starts[-1]) % 300, starts
    x = numbers(given, 300, *sides)
    expected = sparse.csr_array(parts, (len(lengths), 300)) @ x
    assert_same(xp.sparse.Csr(*parts, (len(lengths), 300)) @ xp.asarray(x), expected, 64)


@on_every_device
def test_a_sparse_matrix_stays_on_its_device_through_a_loop(device):
    matrix = sparse.random_array((4000, 4000), density=0.01, rng=1)
    ours, x, expected = xp.sparse.Csr.from_scipy(matrix), xp.ones(4000), np.ones(4000)
    uploads = []
    for _ in range(4):
        x, expected = ours @ x / 20, matrix @ expected / 20
        xp.eval(x)
        uploads.append(sum(each["bytes_in"] for each in xp.report()["devices"]))
    assert uploads[0] == uploads[-1]
    assert_same(x, expected, 64)


def ones(*shape):
    return xp.ones(shape)


def csr(columns, starts, shape=(2, 3)):
    return xp.sparse.Csr(ones(len(columns)), columns, starts, shape)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: csr([0, 3], [0, 1, 2]), IndexError, "entry 1 has the column 3"),
        (lambda: csr([-1, 0], [0, 1, 2]), IndexError, "entry 0 has the column -1"),
        (lambda: csr([0, 2**32], [0, 1, 2]), IndexError, "the column 4294967296"),
        (lambda: csr([0, 1], [0, 9, 2]), ValueError, "row 1 starts at 9, but ends at 2"),
        (lambda: csr([0, 1], [1, 1, 2]), ValueError, "go from 1 to 2"),
        (lambda: csr([0, 1], [0, 2]), ValueError, "one more start than rows"),
        (lambda: csr([0.5], [0, 1, 1]), TypeError, "must be integers"),
        (lambda: csr([0], [0, 1, 1]) @ ones(2), ValueError, r"sparse \(2, 3\) by \(2,\)"),
        (lambda: xp.fft.fft(ones(3), n=0), ValueError, "at least 1"),
        (lambda: xp.fft.fftn(ones(3, 3), axes=[0, -2]), ValueError, "twice"),
        (lambda: xp.fft.rfft(ones(3) * 1j), TypeError, "needs real numbers"),
        (lambda: xp.fft.fft(ones(3), norm="none"), ValueError, "'none', but must be one of"),
        (lambda: ones(3, 2)[ones(2) > 0], IndexError, r"mask of shape \(2,\)"),
        (lambda: ones(3, 2)[[0, 1], [0, 1, 0]], IndexError, r"\(2,\) with \(3,\)"),
        (lambda: ones(3)[[0], [0]], IndexError, "too many"),
        (lambda: ones(3)[[3]], IndexError, "3 is out of range"),
        (lambda: ones(3)[1.0], IndexError, "1.0"),
        (lambda: xp.einsum("ij,jk", ones(2, 3), ones(4, 2)), ValueError, "gives j the extents 3 and 4"),
        (lambda: xp.einsum("ij->k", ones(2, 3)), ValueError, "no array has"),
        (lambda: xp.einsum("i1", ones(2, 3)), ValueError, "only letters"),
        (lambda: xp.einsum("i", ones(2, 3)), ValueError, r"shape \(2, 3\)"),
        (lambda: xp.tensordot(ones(2, 3), ones(2, 3), axes=1), ValueError, "do not match"),
        (lambda: xp.repeat(ones(2), xp.asarray([1, -1])), ValueError, "-1 times"),
        (lambda: xp.bincount(xp.asarray([1, -2])), ValueError, "cannot count -2"),
        (lambda: xp.histogram(ones(2), [2, 1]), ValueError, "ascend"),
        (lambda: xp.histogram(ones(2) * xp.nan), ValueError, "nan"),
        (lambda: xp.interp(ones(2), ones(3), ones(2)), ValueError, r"\(3,\) and \(2,\)"),
        (lambda: xp.correlate(ones(3), ones(2, 2)), ValueError, r"\(3,\) and \(2, 2\)"),
        (lambda: xp.cdist(ones(3, 2), ones(3, 3)), ValueError, "one length"),
        (lambda: xp.linalg.det(ones(2, 3)), xp.linalg.LinAlgError, "square"),
    ],
)
def test_a_mistake_is_an_error_with_the_values(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


def test_complex_products_overflow_only_if_their_result_does():
    for factors, dtype in [
        ([0] + [100] * 63, "complex64"),
        ([10j] * 64 + [0.1] * 64, "complex64"),
        ([0, 1, 1e200, 1e200], "complex128"),
        ([10] * 300 + [0.1j] * 301, "complex128"),
    ]:
        x = np.array(factors, dtype)
        expected = np.prod(x.astype(complex)).astype(dtype)
        assert_same(xp.prod(xp.asarray(x)), expected, 100)
        assert_same(xp.linalg.det(xp.asarray(np.diag(x))), expected, 100)


@pytest.mark.parametrize(("dtype", "order"), [("float64", 1), ("float32", 3), ("complex128", 5)])
def test_many_small_determinants_and_inverses(dtype, order):
    x = numbers(dtype, 2, 30, order, order) + 4 * np.eye(order, dtype=dtype)[::-1]
    check(lambda n, x: (n.linalg.det(x), *n.linalg.slogdet(x), n.linalg.inv(x)), x, epsilons=200)
    x[0, 1, :, 0], x[1, 2, 0, 0] = 0, np.nan
    check(lambda n, x: n.linalg.det(x), x, epsilons=200)
    with pytest.raises(xp.linalg.LinAlgError, match="matrix 1 of the batch is singular: pivot 0"):
        xp.eval(xp.linalg.inv(xp.asarray(x)))
