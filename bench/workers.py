"""A pool of forked workers that multiply, after their parent has: workers.py SIZE WORKERS PRODUCTS"""

import json
import multiprocessing
import sys
import time

import numpy as np

size, workers, products = map(int, sys.argv[1:])
a, b = np.random.default_rng(0).random((2, size, size))


def error_of_a_product(seed: int) -> float:
    x = np.random.default_rng(seed).random(size)
    return float(np.abs((a @ b) @ x / (a @ (b @ x)) - 1).max())


began = time.perf_counter()
errors = [error_of_a_product(0)]
with multiprocessing.get_context("fork").Pool(workers) as pool:
    errors += pool.map(error_of_a_product, range(products), chunksize=1)
print(json.dumps({"seconds": [time.perf_counter() - began], "error": np.max(errors)}))
