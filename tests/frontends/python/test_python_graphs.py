"""Seeded random graphs of every type, beside NumPy. SHUNT_TEST_GRAPHS sets how many are tried.

Inexact values are kept to small whole numbers, so that every order of work gives the same bits.
"""

import os
import random

import numpy as np
import pytest
from built import COMPLEX, UNSIGNED, assert_same, numbers, on_device, xp  # noqa: F401

TYPES = [*UNSIGNED, *COMPLEX, *COMPLEX, "int8", "int64", "float64"]


def leaf(dice, dtype, shape):
    x = numbers(dtype, *shape, seed=dice.randrange(1000))
    return np.asarray(np.round(3 * x)) if x.dtype.kind in "fc" else x


def tamed(n, x):
    if n.isdtype(x.dtype, "complex floating"):
        return n.astype(n.fmod(n.real(x), 7) + 1j * n.fmod(n.imag(x), 7), x.dtype)
    return n.fmod(x, 7) if n.isdtype(x.dtype, "real floating") else x


def some_step(dice, x):
    """A function of the namespace and a value like `x`, and the NumPy arrays that it also takes."""
    axis = dice.randrange(x.ndim)
    extent = x.shape[axis]
    before = (slice(None),) * axis
    part = (*before, slice(dice.randrange(extent), None, dice.choice([1, 1, -1, 2])))
    picks = np.array([dice.randrange(-extent, extent) for _ in range(dice.randint(1, 9))])
    mask = np.arange(extent) % dice.randint(1, 3) == 0
    other = leaf(dice, x.dtype, [dice.choice([1, each]) for each in x.shape])
    dtype = dice.choice(COMPLEX if x.dtype.kind == "c" else TYPES if x.dtype.kind != "f" else COMPLEX)
    order = dice.sample(range(x.ndim), x.ndim)

    def written(key):
        def write(n, x, value):
            x = n.asarray(x, copy=True)
            x[key] = value
            return x

        return write, leaf(dice, x.dtype, x[key].shape)

    def round_trip(n, x):
        z = n.astype(n.fmod(x, 7) if n.isdtype(x.dtype, "integral") else x, n.complex128)
        return n.round(n.fft.ifft(n.fft.fft(z, axis=axis) * n.fft.fft(n.conj(z), axis=axis), axis=axis))

    steps = [
        (lambda n, x, y: x * y - x, other),
        (lambda n, x, y: n.where(x == y, x, -y) + x * x, other),
        (
            lambda n, x: n.astype(
                n.fmod(x, 99) if "complex" in dtype and n.isdtype(x.dtype, "integral") else x,
                getattr(n, dtype),
            ),
        ),
        (lambda n, x: x[part],),
        (lambda n, x: n.permute_dims(x, order),),
        (lambda n, x: n.reshape(x, (extent, -1)),),
        (lambda n, x: n.concat([x, n.roll(x, 2, axis=axis)], axis=axis),),
        (lambda n, x, i: x[(*before, i)], picks),
        (lambda n, x, m: x[(*before, m)], mask),
        written(part),
        written((*before, picks)),
        written((*before, mask)),
        (lambda n, x: n.sum(x, axis=axis, keepdims=True),),
        (lambda n, x: n.cumulative_sum(x, axis=axis),),
        (lambda n, x: n.diff(n.repeat(x, 2, axis=axis), axis=axis),),
        (lambda n, x, y: n.tensordot(x, y, axes=([axis], [0])), leaf(dice, x.dtype, (extent, 1))),
        (lambda n, x: n.unique_counts(x).values,),
        (round_trip,),
    ]
    if x.dtype.kind in "iu":
        steps += [
            (lambda n, x, y: n.maximum(x // y, x >> 3) ^ (x % y), other),
            (lambda n, x: n.sort(x, axis=axis),),
        ]
    return dice.choice(steps)


@pytest.mark.usefixtures("on_device")
def test_random_graphs_agree_with_numpy(device):
    # Any other device compiles each kernel.
    for seed in range(int(os.environ.get("SHUNT_TEST_GRAPHS", 1500 if device == "cpu" else 25))):
        dice = random.Random(seed)
        expected = leaf(
            dice, dice.choice(TYPES), [dice.choice([1, 2, 3, 5, 8, 33]) for _ in range(dice.randint(1, 3))]
        )
        found = xp.asarray(expected)
        held = []
        for _ in range(dice.randint(2, 7)):
            step, *others = some_step(dice, expected)
            with np.errstate(all="ignore"):
                expected = tamed(np, step(np, expected, *others))
            found = tamed(xp, step(xp, found, *map(xp.asarray, others)))
            if dice.random() < 0.15:
                xp.eval(found)
            if dice.random() < 0.15:
                held.append((found, expected))
        for pair in [(found, expected), *held]:
            try:
                assert_same(*pair)
            except AssertionError as mismatch:
                raise AssertionError(f"seed {seed}") from mismatch
