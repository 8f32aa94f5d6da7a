"""Multiplies two large matrices with plain NumPy, several times, and checks the product."""

import argparse
import sys
import time

import numpy as np


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", type=int, default=8192)
    parser.add_argument("rounds", nargs="?", type=int, default=6)
    arguments = parser.parse_args()

    generator = np.random.default_rng(0)
    a = generator.random((arguments.size, arguments.size))
    b = generator.random((arguments.size, arguments.size))
    probe = generator.random(arguments.size)
    expected = a @ (b @ probe)

    for number in range(1, arguments.rounds + 1):
        began = time.perf_counter()
        product = a @ b
        seconds = time.perf_counter() - began
        print(f"round {number}: {seconds * 1e3:.0f} ms, {2 * arguments.size**3 / seconds / 1e9:.0f} GFLOP/s")

    error = np.max(np.abs(product @ probe / expected - 1))
    print(f"largest relative error of the product applied to a vector: {error:.1e}")
    return 0 if error < 1e-12 else 1


if __name__ == "__main__":
    sys.exit(main())
