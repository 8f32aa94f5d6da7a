"""seeded_calls.py FAMILY SEED COUNT FILE: makes random calls of NumPy and SciPy, and stores what each did.

It knows nothing of shunt.
"""

import pickle
import random
import sys
import warnings

import numpy as np
from seeded_families import FAMILIES


def described(value):
    """Strides of axes of length 1 lead nowhere."""
    if isinstance(value, (list, tuple)):
        return [part for each in value for part in described(each)]
    if not isinstance(value, (np.ndarray, np.generic)):
        return [(repr(value), None)]
    strides = [stride for stride, length in zip(value.strides, value.shape, strict=True) if length > 1]
    facts = type(value).__name__, value.dtype.char, value.shape, value.size and strides, value.flags.writeable
    return [(facts, (value.dtype.str, value.tobytes()))]


def outcome_of(statement, names, modules):
    given = list(names.values())
    scope = dict(modules)
    failure = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            code = compile(f"result = {statement}", "<case>", "exec")
        except SyntaxError:
            code = compile(statement, "<case>", "exec")
        try:
            exec(code, scope, names)
        except Exception as error:
            failure = type(error).__name__, str(error)
    result = names.get("result")
    shares = [np.shares_memory(result, each) for each in given if type(result) is type(each) is np.ndarray]
    said = [(each.category.__name__, str(each.message), each.filename, each.lineno) for each in caught]
    return statement, (failure, said, shares), described(list(names.values()))


def main():
    family, seed, count, file = sys.argv[1:]
    modules = {"np": np}
    if family in (
        "numbers_beside_arrays",
        "special_functions",
        "transforms",
        "distances",
        "sparse_products",
        "filters",
        "windows",
        "signals",
        "neighbours",
    ):
        from scipy import fft, ndimage, signal, sparse, spatial, special
        from scipy.spatial import distance

        for module in (fft, ndimage, signal, sparse, spatial, special, distance):
            modules[module.__name__.split(".")[-1]] = module
    outcomes = []
    for case in range(int(count)):
        random.seed(f"{family} {seed} {case}")
        with np.errstate(all="ignore"):
            statement, names = FAMILIES[family]()
        outcomes.append(outcome_of(statement, names, modules))
    with open(file, "wb") as stream:
        pickle.dump(outcomes, stream)


if __name__ == "__main__":
    main()
