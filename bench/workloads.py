"""Times one piece of work in NumPy or CuPy, host memory in and out, and prints one line of JSON.

usage: workloads.py NAME SIZE WARM_UP_SECONDS SAMPLES
"""

import importlib
import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# The work, and a function that gives the error of its result.
Workload = tuple[Callable[[], Floats], Callable[[Floats], float]]

RATE = 0.02
VOLATILITY = 0.3


def matmul(size: int, multiply: Callable[[Floats, Floats], Floats]) -> Workload:
    generator = np.random.default_rng(0)
    a, b, probe = generator.random((size, size)), generator.random((size, size)), generator.random(size)
    expected = a @ (b @ probe)
    return lambda: multiply(a, b), lambda c: float(np.max(np.abs(c @ probe / expected - 1)))


def numpy_matmul(size: int) -> Workload:
    return matmul(size, lambda a, b: a @ b)


def cupy_matmul(size: int) -> Workload:
    cupy = importlib.import_module("cupy")
    product = np.empty((size, size))  # fresh pages would cost it more than the copy
    return matmul(size, lambda a, b: (cupy.asarray(a) @ cupy.asarray(b)).get(out=product))


def cupy_resident_matmul(size: int) -> Workload:
    """The operands and the product stay on the card, which makes it a ceiling and no rival."""
    cupy = importlib.import_module("cupy")
    operands: list[Any] = []

    def multiply(a: Floats, b: Floats) -> Any:
        if not operands:
            operands.extend(cupy.asarray(each) for each in (a, b))
        product = operands[0] @ operands[1]
        cupy.cuda.Device().synchronize()
        return product

    run, error = matmul(size, multiply)
    return run, lambda product: error(cupy.asnumpy(product))


def call_price(functions: Any, erf: Any, spot: Any, strike: Any, years: Any) -> Any:
    spread = VOLATILITY * functions.sqrt(years)
    d1 = (functions.log(spot / strike) + (RATE + 0.5 * VOLATILITY**2) * years) / spread
    first, second = (0.5 * (1.0 + erf(d * math.sqrt(0.5))) for d in (d1, d1 - spread))
    return spot * first - strike * functions.exp(-RATE * years) * second


def cupy_black_scholes(size: int, fused: bool = False) -> Workload:
    cupy = importlib.import_module("cupy")
    erf = importlib.import_module("cupyx.scipy.special").erf
    generator = np.random.default_rng(0)
    inputs = [generator.uniform(low, high, size) for low, high in ((5, 30), (1, 100), (0.25, 10))]
    prices = np.ones(size)

    def formula(spot: Any, strike: Any, years: Any) -> Any:
        return call_price(cupy, erf, spot, strike, years)

    kernel = cupy.fuse(formula) if fused else formula

    def run() -> Floats:
        kernel(*(cupy.asarray(x) for x in inputs)).get(out=prices)
        return prices

    def error(found: Floats) -> float:
        sample = np.arange(0, size, 1 + size // 10_007)
        expected = call_price(np, np.vectorize(math.erf), *(x[sample] for x in inputs))
        return float(np.max(np.abs(found[sample] - expected)))

    return run, error


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "numpy_matmul": numpy_matmul,
    "cupy_matmul": cupy_matmul,
    "cupy_resident_matmul": cupy_resident_matmul,
    "cupy_black_scholes": cupy_black_scholes,
    "cupy_fused_black_scholes": lambda size: cupy_black_scholes(size, fused=True),
}


def main() -> None:
    name, size, warm_up_seconds, samples = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4])
    run, error_of = WORKLOADS[name](size)
    results: list[Floats] = []

    def timed() -> float:
        results.clear()  # freeing the last result is no part of the next call
        began = time.perf_counter()
        results.append(run())
        return time.perf_counter() - began

    began = time.perf_counter()
    first = timed()
    while time.perf_counter() - began < warm_up_seconds:
        timed()
    seconds = [timed() for _ in range(samples)]
    print(json.dumps({"first": first, "seconds": seconds, "error": error_of(results[0])}))


if __name__ == "__main__":
    main()
