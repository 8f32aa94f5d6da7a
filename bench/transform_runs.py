"""transform_runs.py LIBRARY WORK SIZE: prints the times of one library for that work, and a checksum."""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

library = sys.argv[1]
xp: Any = importlib.import_module({"scipy": "numpy"}.get(library, library))
generator = np.random.default_rng(1)


def finished(x: Any) -> Any:
    if library == "shunt":
        xp.eval(x)
    elif library == "cupy":
        xp.cuda.Device().synchronize()
    return x


def on_the_host(x: Any) -> Any:
    return x.get() if hasattr(x, "get") else np.asarray(x)


def complex_square(side: int) -> Any:
    return generator.random((side, 2 * side)).view(np.complex128)


def fft(side: int) -> Callable[[], Any]:
    x = finished(xp.asarray(complex_square(side)))
    if library != "scipy":
        return lambda: finished(xp.fft.fftn(x))
    transform = importlib.import_module("scipy.fft").fftn
    return lambda: transform(x, workers=len(os.sched_getaffinity(0)))


def fft_host_to_host(side: int) -> Callable[[], Any]:
    x = complex_square(side)
    if library == "shunt":
        return lambda: np.asarray(xp.fft.fftn(xp.asarray(x, copy=False)))
    result = np.empty_like(x)  # fresh pages would cost it more than the copy
    return lambda: xp.fft.fftn(xp.asarray(x)).get(out=result)


def csr_product(entries: int) -> Callable[[], Any]:
    """32 entries in each row, scattered over a band."""
    rows = entries // 32
    near = np.arange(rows, dtype=np.int32)[:, None] + np.arange(0, 2048, 64, dtype=np.int32)
    columns = np.sort((near + generator.integers(0, 64, near.shape, np.int32)) % rows).ravel()
    parts = [
        xp.asarray(each)
        for each in (generator.random(entries), columns, np.arange(0, entries + 1, 32, dtype=np.int32))
    ]
    if library == "shunt":
        matrix = xp.sparse.Csr(*parts, (rows, rows))
    else:
        matrix = importlib.import_module("cupyx.scipy.sparse").csr_matrix(tuple(parts), (rows, rows))
    x = xp.asarray(generator.random(rows))
    return lambda: finished(matrix @ x)


def spectral_steps(side: int) -> Callable[[], Any]:
    """Ten split steps of the nonlinear Schroedinger equation."""
    waves = np.fft.fftfreq(side) * 2 * np.pi
    squares = xp.asarray(waves[:, None] ** 2 + waves**2)
    start = xp.asarray(complex_square(side))
    drift = finished(xp.exp(-0.05j * squares))

    def plain_kick(psi: Any) -> Any:
        return psi * xp.exp(-0.1j * xp.abs(psi) ** 2)

    kick = xp.fuse(plain_kick) if library == "cupy" else plain_kick

    def steps() -> Any:
        psi = start
        for _ in range(10):
            psi = xp.fft.ifftn(drift * xp.fft.fftn(kick(psi)))
        return finished(psi)

    return steps


def recording(count: int) -> Callable[[], Any]:
    x, y = xp.asarray(generator.random(100)), xp.asarray(generator.random(100))

    def record() -> Any:
        for _ in range(count):
            total = x + y
        return total

    return record


def main() -> None:
    run = globals()[sys.argv[2]](int(sys.argv[3]))
    seconds = []
    for _ in range(12):
        found = None
        began = time.perf_counter()
        found = run()
        seconds.append(time.perf_counter() - began)
    values = on_the_host(found).ravel()
    print(json.dumps({"seconds": seconds, "result": float(np.abs(values) @ np.linspace(1, 2, values.size))}))


if __name__ == "__main__":
    main()
