"""Times the work of bench_arrays in another library, the same way, and prints a line of JSON for each.

usage: array_peers.py torch | jax | numpy
"""

import importlib
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from workloads import call_price

BODIES = 65_536
OPTIONS = 2**26
SOFTENING = 1e-2

# The name, the work, and a function that gives the error of its result as a share of what is allowed.
# Several forms of one piece of work are each named "NAME: FORM", and the fastest counts.
Workload = tuple[str, Callable[[], Any], Callable[[Any], float]]


def on_host(x: Any) -> Any:
    return np.asarray(x.cpu() if hasattr(x, "cpu") else x, dtype=np.float64)


def difference(found: Any, expected: Any) -> float:
    return float(np.linalg.norm(on_host(found) - on_host(expected)) / np.linalg.norm(on_host(expected)))


def black_scholes(library: Any, erf: Any, place: Any, compile_it: Any) -> Workload:
    generator = np.random.default_rng(0)
    inputs = [generator.uniform(low, high, OPTIONS) for low, high in ((5, 30), (1, 100), (0.25, 10))]
    expected = call_price(np, np.vectorize(math.erf), *(x[::10_007] for x in inputs))
    formula = compile_it(lambda spot, strike, years: call_price(library, erf, spot, strike, years))
    work = partial(formula, *map(place, inputs))
    return "black_scholes", work, lambda prices: difference(prices[::10_007], expected) / 1e-10


def nbody(library: Any, rsqrt: Any, place: Any, compile_it: Any) -> Iterator[Workload]:
    def by_coordinates(positions: Any, masses: Any) -> Any:
        x, y, z = (positions[axis][None, :] - positions[axis][:, None] for axis in range(3))
        closeness = rsqrt(x * x + y * y + z * z + SOFTENING)
        pull = masses * closeness * closeness * closeness
        return library.stack([(x * pull).sum(1), (y * pull).sum(1), (z * pull).sum(1)])

    def by_vectors(positions: Any, masses: Any) -> Any:
        apart = positions[:, None, :] - positions[:, :, None]
        closeness = rsqrt((apart * apart).sum(0) + SOFTENING)
        return (apart * (masses * closeness * closeness * closeness)).sum(2)

    generator = np.random.default_rng(0)
    positions = generator.standard_normal((3, BODIES), dtype=np.float32)
    masses = np.abs(generator.standard_normal(BODIES, dtype=np.float32))
    apart = positions[:, None, :].astype(np.float64) - positions[:, :16, None]
    expected = (apart * masses * ((apart * apart).sum(0) + SOFTENING) ** -1.5).sum(2)
    for form, formula in (("by coordinates", by_coordinates), ("by vectors", by_vectors)):
        work = partial(compile_it(formula), place(positions), place(masses))
        yield f"nbody: {form}", work, lambda found: difference(found[:, :16], expected) / 1e-4


def attend(torch: Any, q: Any, sinks: Any, window: Any, compressed: Any, mask: Any) -> Any:
    scaled = q * q.shape[1] ** -0.5
    scores = torch.cat([scaled @ window.T, torch.addmm(mask, scaled, compressed.T), sinks[:, None]], 1)
    weights = torch.softmax(scores, 1)
    return torch.addmm(weights[:, : len(window)] @ window, weights[:, len(window) : -1], compressed)


def attend_without_sinks(torch: Any, q: Any, cache: Any, mask: Any) -> Any:
    return torch.softmax(torch.addmm(mask, q, cache.T, alpha=q.shape[1] ** -0.5), 1) @ cache


def attend_in_one_call(torch: Any, q: Any, cache: Any, mask: Any) -> Any:
    keys = cache[None, None]
    return torch.nn.functional.scaled_dot_product_attention(q[None, None], keys, keys, mask[None])[0, 0]


def torch_topk(torch: Any, name: str, shape: tuple[int, int]) -> Workload:
    x = torch.randn(shape, device="cuda")
    expected = np.sort(on_host(x[-1]))[::-1][:512]
    return name, partial(torch.topk, x, 512), lambda found: difference(found.values[-1], expected) / 1e-12


def torch_attention(torch: Any, name: str, rows: int) -> Iterator[Workload]:
    def workload(
        form: str, formula: Callable[..., Any], *shapes: tuple[int, ...], compiles: bool = False
    ) -> Workload:
        inputs = [torch.randn(shape, device="cuda") for shape in shapes]
        expected = formula(torch, *(x.double() for x in inputs))
        work = partial(torch.compile(formula, dynamic=False) if compiles else formula, torch, *inputs)
        return f"{name}: {form}", work, lambda found: difference(found, expected) / 1e-4

    older = rows - 128
    yield workload("four products and a softmax", attend, (8, 512), (8,), (128, 512), (older, 512), (older,))
    # These do less than shunt does, but they are what a model with one cache and no sink would run.
    shapes = (8, 512), (rows, 512), (rows,)
    yield workload("two products and a softmax", attend_without_sinks, *shapes)
    yield workload("two products and a softmax, compiled", attend_without_sinks, *shapes, compiles=True)
    yield workload("scaled_dot_product_attention", attend_in_one_call, *shapes)


def torch_workloads(torch: Any) -> Iterator[Workload]:
    def place(x: Any) -> Any:
        return torch.from_numpy(x).cuda()

    source = torch.randn(2**28, device="cuda")
    yield "copy", partial(torch.empty_like(source).copy_, source), lambda copy: float((copy != source).any())
    yield torch_topk(torch, "topk_small", (32, 32_768))
    yield torch_topk(torch, "topk_large", (1024, 131_072))
    yield from torch_attention(torch, "attention_small", 8228)
    yield from torch_attention(torch, "attention_large", 131_072)
    yield black_scholes(torch, torch.erf, place, torch.compile)
    yield from nbody(torch, torch.rsqrt, place, torch.compile)


def jax_workloads(jax: Any) -> Iterator[Workload]:
    jax.config.update("jax_enable_x64", True)
    card = jax.devices("gpu")[0]
    place = partial(jax.device_put, device=card)
    yield black_scholes(jax.numpy, jax.lax.erf, place, jax.jit)
    yield from nbody(jax.numpy, jax.lax.rsqrt, place, jax.jit)


def measure(workload: Workload, wait: Callable[[Any], Any], fewest: int) -> dict[str, Any]:
    title, work, error_of = workload
    name, _, form = title.partition(": ")
    results: list[Any] = []

    def times(count: int, seconds: float) -> list[float]:
        found: list[float] = []
        began = time.perf_counter()
        while len(found) < count or time.perf_counter() - began < seconds:
            results.clear()
            before = time.perf_counter()
            results.append(work())
            wait(results[0])
            found.append(time.perf_counter() - before)
        return found

    first = times(1, 0)[0]
    times(0, 0.1 if fewest > 1 else 0)
    median = statistics.median(times(fewest, 0.3))
    return {"name": name, "form": form, "first": first, "median": median, "error": error_of(results[0])}


def main() -> None:
    library = importlib.import_module(sys.argv[1])
    if library is np:
        erf = importlib.import_module("scipy.special").erf
        results = iter([measure(black_scholes(np, erf, np.asarray, lambda plain: plain), id, 1)])
    elif sys.argv[1] == "jax":
        results = (measure(each, library.block_until_ready, 5) for each in jax_workloads(library))
    else:
        results = (
            measure(each, lambda _: library.cuda.synchronize(), 5) for each in torch_workloads(library)
        )
    for result in results:
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
