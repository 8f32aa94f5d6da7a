"""The loops of time_steps.cpp in JAX and CuPy. It prints what that program does.

usage: time_step_peers.py LOOP SIZE STEPS ROUNDS
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def stencil(side: int, sweeps: int) -> Callable[[], Any]:
    """JAX compiles the whole loop."""
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    if jax.default_backend() == "cpu":
        sys.exit("JAX has no GPU")
    start = (np.arange(side * side) % 101).astype(float).reshape(side, side)

    def swept(into: Any, u: Any) -> Any:
        total = u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1]
        return into.at[1:-1, 1:-1].set(0.2 * total)

    def two_sweeps(_: int, grids: Any) -> Any:
        odd = swept(grids[1], grids[0])
        return swept(grids[0], odd), odd

    loop = jax.jit(lambda u: jax.lax.fori_loop(0, sweeps // 2, two_sweeps, (u, u))[0])
    return lambda: np.asarray(loop(start))


def conjugate_gradients(length: int, steps: int) -> Callable[[], Any]:
    cupy = importlib.import_module("cupy")
    sides = np.ones(length)

    def solve() -> Any:
        direction = residual = cupy.asarray(sides)
        x = cupy.zeros(length)
        squares = float((residual * residual).sum())
        for _ in range(steps):
            image = 2.001 * direction
            image[1:-1] = 2.001 * direction[1:-1] - direction[:-2] - direction[2:]
            distance = squares / float((direction * image).sum())
            x = x + distance * direction
            residual = residual - distance * image
            earlier, squares = squares, float((residual * residual).sum())
            direction = residual + (squares / earlier) * direction
        return x.get()

    return solve


def fused_conjugate_gradients(length: int, steps: int) -> Callable[[], Any]:
    """As one would tune it for CuPy: a kernel for each update, in place, and cuBLAS's dot products."""
    cupy = importlib.import_module("cupy")
    dot = importlib.import_module("cupy.cublas").dot
    sides, end = np.ones(length), np.zeros(length)
    apply = cupy.ElementwiseKernel(
        "raw T d",
        "T image",
        "image = 2.001 * d[i] - (i > 0 && i + 1 < _ind.size() ? d[i - 1] + d[i + 1] : 0)",
    )
    advance = cupy.ElementwiseKernel("T by, T d, T image", "T x, T r", "x += by * d; r -= by * image")
    turn = cupy.ElementwiseKernel("T by, T r", "T d", "d = r + by * d")

    def solve() -> Any:
        residual = cupy.asarray(sides)
        direction, x, image = residual.copy(), cupy.zeros(length), cupy.empty(length)
        squares = float(dot(residual, residual))
        for _ in range(steps):
            apply(direction, image)
            advance(squares / float(dot(direction, image)), direction, image, x, residual)
            earlier, squares = squares, float(dot(residual, residual))
            turn(squares / earlier, residual, direction)
        return x.get(out=end)

    return solve


def main() -> None:
    size, steps, rounds = map(int, sys.argv[2:])
    run = globals()[sys.argv[1]](size, steps)
    seconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        end = run()
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds": seconds, "result": float(np.sum(end * end))}))


if __name__ == "__main__":
    main()
