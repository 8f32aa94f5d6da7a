"""Random arrays and numbers, of any type and layout."""

import random

import numpy as np

REALS = ["float32", "float64"]
INEXACT = [*REALS, "complex64", "complex128"]
INTEGERS = [sign + f"int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [*INEXACT, *INTEGERS, "bool", "float16", "float64", "float64", "float64", "int64", "longlong"]
NUMBERS = [0, 1, 2, -1, 3, 200, 70000, 2**63, True, 0.1, 0.5, -0.0, 2.0, 1e-60, 1e300, np.inf, np.nan, 1j]
# NumPy 1 would compute with it as an object, and raise numbers to that power.
NUMBERS += [] if np.__version__.startswith("1.") else [2**70]
choose = random.choice


def chance(share):
    return random.random() < share


def values(shape, dtype, special):
    source = np.random.RandomState(random.getrandbits(32))
    dtype = np.dtype(dtype)
    if dtype.kind in "iu" and special:
        return source.randint(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.name).astype(dtype)
    if dtype.kind in "iub":
        return np.asarray(
            source.randint(-9 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 30, shape)
        ).astype(dtype)
    parts = source.normal(size=(*shape, 2)).astype(np.finfo(dtype).dtype)
    if special:
        limits = np.finfo(dtype)
        odd = np.array([0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.tiny, 1], parts.dtype)
        odd = source.choice(odd, source.randint(1, 4))
        parts = np.where(source.rand(*parts.shape) < 0.05, source.choice(odd, parts.shape), parts)
    return (parts.view(dtype) if dtype.kind == "c" else parts)[..., 0].copy()


def array(shape, dtype=None, special=None):
    """In any layout: permuted, with gaps, backwards, and rarely unaligned, swapped or of a subclass."""
    dtype = dtype or choose(TYPES)
    special = chance(0.3) if special is None else special
    order = list(range(len(shape)))
    if chance(0.3):
        random.shuffle(order)
    steps = [choose([1, 1, 1, -1, 2, -3]) if chance(0.4) else 1 for _ in shape]
    margins = [int(chance(0.15)) for _ in shape]
    whole = values([shape[each] * abs(steps[each]) + margins[each] for each in order], dtype, special)
    if chance(0.02):
        whole = whole.astype(whole.dtype.newbyteorder())
    elif chance(0.02):
        whole = np.frombuffer(bytearray(b" " + whole.tobytes()), whole.dtype, offset=1).reshape(whole.shape)
    elif chance(0.02):
        whole = whole.view(np.recarray)
    whole = whole.transpose([order.index(each) for each in range(len(shape))])
    return whole[(*(slice(None, None, each) for each in steps), ...)][(*map(slice, shape), ...)]


def any_shape(rank=None):
    rank = rank or choose([1, 1, 2, 2, 3, 4])
    longest = [0, 3000, 150, 25, 9][rank]
    return [
        choose([1, 2, 3, random.randint(1, longest), longest]) if chance(0.99) else 0 for _ in range(rank)
    ]


def number():
    made = choose(NUMBERS)
    if chance(0.3):
        made = values((), choose(TYPES), False)
        return made if chance(0.3) else made[()]
    return made


def operand(shape, dtype):
    if chance(0.25):
        return number()
    if chance(0.25):
        shape = [choose([1, each]) for each in shape][random.randrange(len(shape)) :]
    return array(shape if chance(0.98) else any_shape(), dtype if chance(0.7) else None)


def axis_of(shape):
    return random.randrange(-len(shape), len(shape)) if chance(0.98) else len(shape)
