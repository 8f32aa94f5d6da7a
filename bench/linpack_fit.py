"""Times the routine behind R's lm, in R's own library, and prints one line of JSON.

usage: linpack_fit.py LIBRARY ROWS COLUMNS CALLS
"""

import ctypes
import json
import sys
import time

import numpy as np

rows, columns, calls = map(int, sys.argv[2:])
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
dqrls = ctypes.CDLL(None).dqrls_
design = np.random.default_rng(1).random((columns, rows))
truth = np.arange(1, columns + 1) / columns
y = np.einsum("j,ji->i", truth, design)
x, coefficients = np.empty_like(design), np.empty(columns)
seconds = []
for _ in range(calls):
    x[:] = design
    n, p, ny, rank = (np.array(each, np.int32) for each in (rows, columns, 1, 0))
    results = coefficients, np.empty(rows), np.empty(rows), rank, np.arange(1, columns + 1, dtype=np.int32)
    arguments = x, n, p, y, ny, np.array(1e-7), *results, np.empty(columns), np.empty(2 * columns)
    addresses = [ctypes.c_void_p(each.ctypes.data) for each in arguments]
    began = time.perf_counter()
    dqrls(*addresses)
    seconds.append(time.perf_counter() - began)
print(json.dumps({"seconds": seconds, "error": float(abs(coefficients - truth).max())}))
