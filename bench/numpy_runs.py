"""Times ordinary NumPy and SciPy code, which knows nothing of shunt, and prints one line of JSON.

usage: numpy_runs.py call LIBRARY WORK SIZE WARM_UP_SECONDS SAMPLES
       numpy_runs.py npbench FOLDER KERNEL PRESET [LIBRARY]
"""

import importlib
import json
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], Any]
# Some of JAX's compile for minutes. Leaving one out can only favour the peer.
LONGEST_PORT_SECONDS = 20
generator = np.random.default_rng(1)


def checksum_of(results: Any) -> float:
    """It depends on where each value lies, but not on its sign, which an eigenvector may have either way."""
    if isinstance(results, (tuple, list)):
        return sum(map(checksum_of, results))
    if results is None:
        return 0.0
    values = np.asarray(results).reshape(-1)
    sample = np.nan_to_num(np.abs(values[:: values.size // 1_000_003 + 1])).astype(float)
    return float(np.sum(sample * np.linspace(1, 2, sample.size)))


def bring_everything_to_the_host() -> None:
    """A clock waits for a device, but leaves arrays there. shunt cannot know that this call needs none."""
    memoryview(b"")


def host_to_host(library: str, name: str, *arrays: Any) -> Work:
    if library == "numpy":
        return lambda: getattr(np.linalg, name)(*arrays)
    cupy = importlib.import_module("cupy")
    earlier: list[Any] = [None, None]  # fresh pages would cost it more than the copies

    def run() -> Any:
        found = getattr(cupy.linalg, name)(*map(cupy.asarray, arrays))
        results = found if isinstance(found, tuple) else [found]
        earlier[:] = [each.get(order="A", out=out) for each, out in zip(results, earlier, strict=False)]
        return list(earlier)

    return run


def positive_definite(size: int) -> Any:
    half = generator.random((size, size))
    return half + half.T + np.diag(size + 10.0 * np.arange(size))


def solve(library: str, size: int) -> Work:
    return host_to_host(library, "solve", positive_definite(size), generator.random(size))


def cholesky(library: str, size: int) -> Work:
    return host_to_host(library, "cholesky", positive_definite(size))


def eigh(library: str, size: int) -> Work:
    return host_to_host(library, "eigh", positive_definite(size))


def product(_: str, size: int) -> Work:
    a, b = generator.random((2, size, size))
    return lambda: a @ b


def perceptron(_: str, size: int) -> Work:
    batch = generator.random((size // 2, size))
    layers = generator.standard_normal((3, size, size)) / np.sqrt(size)

    def infer() -> Any:
        x = batch
        for weights in layers:
            x = np.maximum(x @ weights + 0.1, 0)
        return x

    return infer


def diffusion(_: str, size: int) -> Work:
    start = generator.random((size, size))

    def sweep() -> Any:
        u = start.copy()
        for _ in range(20):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    return sweep


def fft2(_: str, size: int) -> Work:
    x = generator.random((size, 2 * size)).view(complex)
    return lambda: np.fft.fft2(x)


def standard_normal(_: str, size: int) -> Work:
    return lambda: np.random.default_rng(2).standard_normal(size)


def sort(_: str, size: int) -> Work:
    x = generator.standard_normal(size)
    return lambda: np.sort(x)


def cdist(_: str, size: int) -> Work:
    x, y = generator.random((2, size, 64))
    distances = importlib.import_module("scipy.spatial.distance").cdist
    return lambda: distances(x, y)


def csr_product(_: str, size: int) -> Work:
    """32 entries in each row, scattered over a band."""
    rows = size // 32
    near = np.arange(rows, dtype=np.int32)[:, None] + np.arange(0, 2048, 64, dtype=np.int32)
    columns = np.sort((near + generator.integers(0, 64, near.shape, np.int32)) % rows).ravel()
    parts = generator.random(size), columns, np.arange(0, size + 1, 32, dtype=np.int32)
    matrix = importlib.import_module("scipy.sparse").csr_array(parts, (rows, rows))
    x = generator.random(rows)
    return lambda: matrix @ x


def small_sums(_: str, size: int) -> Work:
    a, b = generator.random((2, 10))

    def add() -> Any:
        for _ in range(size):
            total = a + b
        return total

    return add


def time_call(library: str, work: str, size: str, warm_up_seconds: str, samples: str) -> dict[str, Any]:
    run = globals()[work](library, int(size))
    began = time.perf_counter()
    end_of_warm_up = began + float(warm_up_seconds)
    run()
    first = time.perf_counter() - began
    while time.perf_counter() < end_of_warm_up:
        run()
    seconds = []
    for _ in range(int(samples)):
        found = None
        began = time.perf_counter()
        found = run()
        bring_everything_to_the_host()
        seconds.append(time.perf_counter() - began)
    return {"first": first, "seconds": seconds, "checksums": [checksum_of(found)]}


def ported(library: str, kernel: Callable[..., Any], arguments: list[Any], written: list[int]) -> Any:
    """From host memory to host memory."""
    if library == "jax":
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    arrays = importlib.import_module("jax.numpy" if library == "jax" else library)
    moved = [arrays.asarray(each) if isinstance(each, np.ndarray) else each for each in arguments]
    found = kernel(*moved)
    results = list(found) if isinstance(found, tuple) else [found]
    # JAX's ports return what the others write in place.
    results += [] if library == "jax" else [moved[index] for index in written]
    return [each.get() if hasattr(each, "get") else np.asarray(each) for each in results if each is not None]


def time_npbench(folder: str, kernel: str, preset: str, library: str = "numpy") -> dict[str, Any]:
    """Two calls are timed, each on fresh inputs. All that the second gives or could write is checked."""
    if library != "numpy":
        signal.alarm(LONGEST_PORT_SECONDS)
    sys.path.insert(0, folder)
    facts = json.loads(Path(folder, "bench_info", f"{kernel}.json").read_text())["benchmark"]
    module = ".".join(["npbench.benchmarks", facts["relative_path"].replace("/", "."), facts["module_name"]])
    values = dict(facts["parameters"][preset])
    np.random.seed(1)  # mlp draws its input with no seed of its own
    if recipe := facts.get("init"):
        made = getattr(importlib.import_module(module), recipe["func_name"])(
            *(values[name] for name in recipe["input_args"])
        )
        values |= zip(recipe["output_args"], made if len(recipe["output_args"]) > 1 else [made], strict=False)
    function = getattr(importlib.import_module(f"{module}_{library}"), facts["func_name"])
    names = facts["input_args"]
    written = [index for index, name in enumerate(names) if name in facts["output_args"]]
    seconds = []
    for _ in range(2):
        found = arguments = None
        arguments = [np.copy(values[name]) if name in facts["array_args"] else values[name] for name in names]
        bring_everything_to_the_host()
        began = time.perf_counter()
        found = function(*arguments) if library == "numpy" else ported(library, function, arguments, written)
        bring_everything_to_the_host()
        seconds.append(time.perf_counter() - began)
    # In one sum, large arguments would hide an error in a small result.
    checksums = [checksum_of(found), checksum_of(arguments)]
    return {"first": seconds[0], "seconds": seconds[1:], "checksums": checksums}


if __name__ == "__main__":
    measure: Callable[..., dict[str, Any]] = time_call if sys.argv[1] == "call" else time_npbench
    print(json.dumps(measure(*sys.argv[2:])))
