"""Times the kernels of loop_peers.cu in several launch shapes, and prints a line of JSON for each.

usage: loop_peers.py DATA PIXELS STEPS
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

CHAINS = 4096
TERMS = 4


def median_time(cupy: Any, launch: Callable[[], None]) -> float:
    times = []
    for _ in range(32):
        began = time.perf_counter()
        launch()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def main() -> None:
    cupy = importlib.import_module("cupy")
    kernels = cupy.RawModule(code=Path(__file__).with_suffix(".cu").read_text(), options=("--std=c++17",))
    data, pixels, steps = cupy.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])

    picture = cupy.empty((pixels, pixels), np.int32)
    view = (picture, np.int32(pixels), np.int32(1000), -2.1, -1.4, 2.8 / pixels)
    for block in ((128, 1), (16, 16), (8, 8), (8, 16)):
        grid = tuple(-(-pixels // side) for side in block)
        median = median_time(cupy, partial(kernels.get_function("mandelbrot"), grid, block, view))
        way = f"blocks of {block[0]} x {block[1]}"
        print(
            json.dumps(
                {"name": "mandelbrot", "way": way, "median": median, "result": [float(picture.mean())]}
            )
        )

    last = cupy.empty((CHAINS, TERMS))
    for lanes, threads in ((1, 32), (16, 32), (16, 128), (32, 32), (32, 128), (32, 256)):
        kernel = kernels.get_function(f"metropolis_{lanes}")
        operands = (last, data[:TERMS], data[TERMS], np.int32(steps), 0.05)
        median = median_time(cupy, partial(kernel, (CHAINS * lanes // threads,), (threads,), operands))
        result = [*last.mean(0).tolist(), *last.std(0).tolist()]
        way = f"{lanes} threads for a chain, blocks of {threads}"
        print(json.dumps({"name": "metropolis", "way": way, "median": median, "result": result}))


if __name__ == "__main__":
    main()
