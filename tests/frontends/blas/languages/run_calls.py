"""Runs each line of calls.txt with the names of the modules given. See test_languages.py."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)
n = 150
A, B = random.standard_normal((2, n, n))
X, y = random.standard_normal((2 * n, n)), random.standard_normal(2 * n)
Z, shift = A + 1j * B, 4 * np.sqrt(n) * np.eye(n)
K = A + A.T
S, P, H, U = K + shift, B + B.T + shift, Z + Z.conj().T + 2 * shift, np.triu(A) + shift

names = {}
for module in map(importlib.import_module, sys.argv[1:]):
    names |= vars(module)
names |= {name: globals()[name] for name in "ABZSPHKUXy"}


def size_of(result):
    return sum(map(size_of, result)) if isinstance(result, tuple) else np.abs(result).sum()


for call in Path("calls.txt").read_text().splitlines():
    with open(os.environ["MOCK_RANGES"], "a") as log:
        print("next", file=log)
    print(size_of(eval(call, names)))
