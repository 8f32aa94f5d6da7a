"""Numbers at the ends of their types."""

import numpy as np
import pytest
from built import assert_same, check, xp


@pytest.mark.parametrize("subscripts", ["i,i,i->", "i,j,k->"])
def test_einsum_keeps_what_is_too_large_for_float16_on_the_way(subscripts):
    large, small = np.float16([300, 300]), np.float16([0.001, 0.001])
    exact = np.einsum(subscripts, large.astype(float), large.astype(float), small.astype(float))
    assert_same(xp.einsum(subscripts, *map(xp.asarray, (large, large, small))), np.float16(exact), 1)


def test_a_bound_beyond_the_type_does_not_wrap():
    assert xp.clip(xp.asarray([1], dtype=xp.int8), np.int64(200)).tolist() == [200]


def test_the_sign_of_a_huge_complex_number():
    z = xp.asarray([complex(np.inf, 1), complex(2, -np.inf), 1.2e308 + 1.6e308j, 3 + 4j])
    assert_same(xp.sign(z), np.array([1, -1j, 0.6 + 0.8j, 0.6 + 0.8j]), 2)
    assert np.isnan(complex(xp.sign(xp.asarray(complex(np.inf, np.inf)))))


def test_an_infinite_step_leaves_the_start():
    check(lambda n: [n.arange(0, 5, np.inf), n.arange(0, 5, -np.inf), n.arange(0, -5, -np.inf)])


def test_bins_too_narrow_to_tell_apart_are_refused():
    with pytest.raises(ValueError, match="cannot tell 3 bins"):
        xp.histogram(xp.asarray([1e20, 1e20]), 3)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_has_no_rank(bad):
    a = xp.asarray([[bad, 1], [1, 2]])
    for rank in (xp.linalg.matrix_rank(a), xp.linalg.lstsq(a, xp.ones(2))[2]):
        with pytest.raises(xp.linalg.LinAlgError, match="has no rank"):
            int(rank)
