"""A write changes what NumPy's would and nothing else, or raises and loses nothing."""

import numpy as np
import pytest
from built import assert_same, check, numbers, xp


@pytest.mark.parametrize("part", [slice(0, 2**19, 2), slice(1025, 1025 * 300), slice(7, 2**18 + 1025)])
def test_a_large_write_through_a_reshape_keeps_the_other_elements(part):
    def program(n, x):
        before = n.asarray(x, copy=True)  # so that the write needs new memory
        n.reshape(x, (-1,))[part] = 1
        return x, before

    check(program, numbers("float64", 512, 1025, seed=part.stop))


def test_a_row_at_a_computed_index_is_a_view():
    def program(n, x):
        best = n.argmax(x[:, 0])
        x[best][0] = 9
        row = x[best, 1:]
        row += 1
        copy = x[n.asarray(1)]
        copy += 100
        return x, x[best, best]

    check(program, numbers("float64", 3, 4))


def test_an_array_with_no_axes_is_changed_in_place_but_an_element_is_not():
    def program(n, x):
        total, element = n.zeros(()), x[0]
        for each in (total, element):
            each += 1
        return total, element, x

    check(program, numbers("float64", 3))


@pytest.mark.parametrize("count", [2, 70_000])
def test_a_bad_index_raises_at_once_and_costs_no_value(count):
    x = xp.arange(5)
    with pytest.raises(IndexError, match="out of range"):
        x[xp.arange(count) * 10] = 7
    assert x.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("key", [slice(None), [0, 1]])
@pytest.mark.parametrize("value", [[300, 1], (1, -129), np.int64(2**40 + 1)])
def test_integers_that_do_not_fit_are_refused(key, value):
    x = xp.zeros(2, dtype=xp.int8)
    with pytest.raises(OverflowError):
        x[key] = value
    x[key] = [127, np.int64(3)]
    assert x.tolist() == [127, 3]


def test_an_exported_part_outlasts_a_read_and_a_write():
    x = xp.asarray(np.zeros(200_000))
    part = x[:1000]
    exported = np.from_dlpack(part, copy=False)
    np.asarray(part)
    x[0] = 5
    xp.eval(x)
    assert_same(exported, np.zeros(1000))


def test_borrowed_indices_are_checked_when_they_are_used():
    indices = np.array([0, 1])
    taken = xp.arange(5.0)[xp.asarray(indices, copy=False)]
    indices[0] = 1 << 40
    with pytest.raises(IndexError, match="out of range"):
        np.asarray(taken)
