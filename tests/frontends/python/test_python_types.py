"""Unsigned and complex numbers, against NumPy."""

import itertools
import operator

import numpy as np
import pytest
from built import COMPLEX, UNSIGNED, assert_same, check, numbers, on_device, xp  # noqa: F401
from scipy import special

on_every_device = pytest.mark.usefixtures("on_device")
STANDARD = list(xp.__array_namespace_info__().dtypes())


def awkward_pairs(dtype):
    top = np.iinfo(dtype).max
    values = [
        0,
        1,
        2,
        3,
        15,
        16,
        31,
        32,
        63,
        64,
        top // 3,
        top // 2,
        top // 2 + 1,
        top // 2 + 2,
        top - 1,
        top,
    ]
    return np.array(list(itertools.product([*values, *numbers(dtype, 8)], repeat=2)), dtype).T.copy()


def test_types_promote_as_in_numpy():
    for first, second in itertools.product([*STANDARD, "float16"], repeat=2):
        assert xp.result_type(getattr(xp, first), getattr(xp, second)).name == np.result_type(first, second)
    for name, number in itertools.product(STANDARD[1:], [1, 1.5, 1j]):
        assert (xp.ones(1, dtype=getattr(xp, name)) * number).dtype.name == (np.ones(1, name) * number).dtype


@on_every_device
@pytest.mark.parametrize("dtype", UNSIGNED)
def test_unsigned_arithmetic_has_numpys_bits(dtype):
    names = ["add", "sub", "mul", "floordiv", "mod", "pow", "and_", "xor", "lshift", "rshift"]
    pairs = awkward_pairs(dtype)
    check(lambda n, x, y: n.stack([getattr(operator, name)(x, y) for name in names]), *pairs)
    check(lambda n, x, y: n.stack([x < y, x <= y, x > y, x == y]), *pairs)
    check(lambda n, x, y: n.maximum(~x, -y) ^ n.minimum(x, y) ^ n.sign(x) ^ abs(y) ^ n.fmod(x, y), *pairs)


@on_every_device
@pytest.mark.parametrize("dtype", UNSIGNED)
def test_unsigned_numbers_convert_reduce_and_sort(dtype):
    x = awkward_pairs(dtype)[1].reshape(-1, 12)
    for other in ("int8", "int64", "uint32", "uint64", "float32", "float64"):
        check(lambda n, x, other=other: n.astype(x, getattr(n, other)), x)
    check(lambda n, x: n.astype(x, getattr(n, dtype)), np.array([0, 1.9, 0.75 * np.iinfo(dtype).max]))
    check(lambda n, x: n.astype(x, getattr(n, dtype)), np.array([-1, 5, -128], np.int8))
    check(
        lambda n, x: [
            n.sum(x),
            n.max(x, axis=1),
            n.argmin(x, axis=0),
            n.sort(x),
            n.cumulative_sum(x, axis=1),
        ],
        x,
    )


def test_uint64_and_signed_numbers_compare_exactly():
    x = np.array([0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64)[:, None]
    y = np.array([-1, 0, 2**53, 2**63 - 1], np.int64)
    check(lambda n, x, y: [x < y, y < x, x <= y, y <= x, x == y, x != y], x, y)


def test_an_unsigned_index_is_never_negative():
    with pytest.raises(IndexError, match="out of range"):
        xp.arange(5)[xp.asarray([2**64 - 1], dtype=xp.uint64)]
    with pytest.raises(OverflowError, match="does not fit in uint32"):
        xp.ones(2, dtype=xp.uint32) + (-1)


FUNCTIONS = ["exp", "expm1", "log", "log1p", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
FUNCTIONS += [
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
    "abs",
    "sign",
    "square",
    "reciprocal",
    "round",
]


@on_every_device
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_complex_function_is_accurate_on_both_sides_of_each_cut(name, dtype, device):
    parts = np.array([0.0, 1e-12, 1e-3, 0.3, 0.75, 0.999, 1, 1.001, 2, 7.5, 40, 3e9])
    parts = np.concatenate([parts, -parts])
    z = np.empty((parts.size, parts.size), dtype)
    z.real, z.imag = parts[:, None], parts
    with np.errstate(all="ignore"):
        wide = z.astype(np.clongdouble)
        # NumPy's own log1p loses small arguments.
        series = wide - wide**2 / 2 + wide**3 / 3
        expected = getattr(np, name)(wide)
        if name == "log1p":
            expected = np.where(abs(wide) < 1e-6, series, expected)
        found = np.asarray(getattr(xp, name)(xp.asarray(z)))
        is_finite = np.isfinite(expected.astype(dtype))
        errors = np.abs(found - expected)[is_finite]
    assert (errors <= 16 * np.finfo(dtype).eps * np.abs(expected[is_finite]) + np.finfo(dtype).tiny).all()
    assert not np.isfinite(found[~is_finite]).any()


@pytest.mark.parametrize(
    "name", ["exp", "log", "sqrt", "sinh", "cosh", "tanh", "asinh", "acos", "acosh", "atanh"]
)
def test_a_complex_function_treats_infinities_as_c_does(name):
    parts = [0.0, -0.0, 1.5, -1.5, 50, np.inf, -np.inf, np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z)
    found = np.asarray(getattr(xp, name)(xp.asarray(z)))
    # Beside NaN or an infinite angle, C leaves some signs open.
    is_open = np.isnan(z) | np.isinf(z.imag)
    for part in (np.real, np.imag):
        ours, theirs = (np.where(is_open, abs(part(each)), part(each)) for each in (found, expected))
        np.testing.assert_allclose(ours, theirs, rtol=1e-14)


@on_every_device
@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_formulas_products_and_reductions(dtype):
    z, w = numbers(dtype, 2, 24, 24)
    check(lambda n, z, w: (z * w - 2j) / n.conj(w[::-1].T) + n.real(z) * z**3 - z**w / 2, z, w, epsilons=32)
    check(lambda n, z, w: n.where(abs(z) > 1, n.roll(w, 5), 1 - 1j), z, w)
    check(
        lambda n, z: [n.sum(z, axis=0), n.var(z), n.cumulative_sum(z, axis=1), n.prod(z[:, :13], axis=1)],
        z,
        epsilons=32,
    )
    check(lambda n, z: z @ z[0], z, epsilons=16)


def test_a_complex_formula_is_one_kernel():
    z = xp.asarray(numbers("complex128", 4096))
    assert xp.explain(xp.exp(1j * z) * z[::-1] + 2).startswith("1 kernel,")


def test_a_quotient_of_huge_or_tiny_numbers_does_not_overflow():
    z = np.array([1e300 + 1e300j, 1e-300 - 1e-300j, 3 + 4j])
    check(lambda n, z: z / (2 * z), z, epsilons=2)
    assert xp.abs(xp.asarray(z)).tolist() == pytest.approx(np.abs(z), rel=1e-15)


@pytest.mark.parametrize(
    "formula",
    [lambda z: z < 1, xp.floor, xp.max, xp.sort, lambda z: xp.astype(z, xp.float64), lambda z: z % 2],
)
def test_what_complex_numbers_cannot_do_is_an_error(formula):
    with pytest.raises(TypeError, match="complex128"):
        formula(xp.asarray([1j, 2]))


@on_every_device
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erfc_tgamma_and_fmod(dtype):
    x = np.array([-2.5, -0.0, 1e-3, 0.5, 3, 8.25, np.nan], dtype)
    for ours, theirs in ((xp.erfc, special.erfc), (xp.tgamma, special.gamma)):
        np.testing.assert_allclose(
            ours(xp.asarray(x)), theirs(x.astype(float)), rtol=64 * np.finfo(dtype).eps
        )
    check(lambda n, x, y: n.fmod(x[:, None], y), x, np.array([-2, 0.3, 0, np.inf], dtype))


@pytest.mark.parametrize("dtype", UNSIGNED + COMPLEX)
@pytest.mark.parametrize("order", ["<", ">"])
def test_files_and_printing_are_numpys(dtype, order, tmp_path):
    x = np.asfortranarray(numbers(dtype, 3, 2))
    np.save(tmp_path / "theirs.npy", x.astype(x.dtype.newbyteorder(order)))
    loaded = xp.load(tmp_path / "theirs.npy", mapped=order == "<")
    xp.save(tmp_path / "ours.npy", loaded)
    assert_same(np.load(tmp_path / "ours.npy"), x)
    assert (str(loaded), str(loaded[0, 0])) == (str(x), str(x[0, 0]))


@pytest.mark.parametrize("copy", [False, True])
def test_any_foreign_byte_but_zero_is_true(copy):
    flags = np.array([0, 1, 2, 255, 0, 128], np.uint8).view(bool)
    assert int(xp.sum(xp.asarray(flags, copy=copy))) == 4
    assert int(xp.sum(xp.from_dlpack(flags, copy=copy))) == 4


def test_where_and_clip_refuse_an_integer_that_no_type_holds():
    x = xp.arange(4)
    with pytest.raises(OverflowError, match="more than 64 bits"):
        xp.where(x > 1, x, 2**70)
    with pytest.raises(OverflowError, match="more than 64 bits"):
        xp.clip(x, 0, 2**70)


@on_every_device
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_exponential_of_an_imaginary_multiple_is_numpys(dtype):
    x = np.array([0, -0.0, 1, -2.5, 1e4, 1e-30, np.inf, -np.inf, np.nan], dtype)
    check(lambda m, x: [m.exp(1j * x), m.exp(-0.1j * x * x), m.exp((0.5 + 1j) * x[:4])], x, epsilons=4)
