"""The array library, with data on the device and on the CPU alone, beside its peers."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ceilings import Work
from harness import Bench, Command, Failure, if_it_runs
from results import Row, Timing, against, duration, factor

PEERS = Path(__file__).with_name("array_peers.py")
BOUND_BY_MEMORY = {
    "chain": "a*b + c*d, 2^26 float32",
    "sum_rows": "Sum along rows, 16384^2",
    "sum_columns": "Sum along columns, 16384^2",
    "sum_all": "Sum of everything, 16384^2",
}
AGAINST_PYTORCH = {
    "topk_small": ("Top 512 of 32 x 32,768", 3),
    "topk_large": ("Top 512 of 1024 x 131,072", 4),
    "attention_small": ("Attention, 8,228 rows", 4),
    "attention_large": ("Attention, 131,072 rows", 2.5),
}
AGAINST_COMPILERS = {"black_scholes": "Black-Scholes 2^26", "nbody": "N-body, 65,536 bodies"}
LEAST_BYTES = {
    "black_scholes": 4 * 8 * 2**26,
    "topk_small": 4 * 32 * 32_768,
    "topk_large": 4 * 1024 * 131_072,
    "attention_small": 4 * 512 * 8228,
    "attention_large": 4 * 512 * 131_072,
}
# A few times what each rounding gives.
LARGEST_PRODUCT_ERRORS = {
    "exact": 1e-5,
    "tf32": 2e-3,
    "bf16": 1e-2,
    "fp16": 2e-3,
    "float16": 2e-3,
    "bfloat16": 1e-2,
}

Results = dict[str, dict[str, Any]]


def results_of(bench: Bench, command: Command, **variables: str) -> Results:
    """Of several ways with one name, the fastest."""
    lines = [json.loads(line) for line in bench.output_of(command, **variables).splitlines()]
    for line in lines:
        if not line["error"] < 1:
            raise Failure(f"{command} gave a wrong result: {line}")
    return {line["name"]: line for line in sorted(lines, key=lambda line: -line["median"])}


def ours(bench: Bench, *names: str, **variables: str) -> Results:
    return results_of(bench, [bench.programs / "bench_arrays", *names], **variables)


def peer(bench: Bench, library: str, needs: str) -> Results:
    command: Command = [sys.executable, PEERS, library]
    return if_it_runs(needs, lambda: results_of(bench, command, XLA_PYTHON_CLIENT_PREALLOCATE="false")) or {}


def bandwidth_rows(results: Results, bandwidth: float) -> Iterator[Row]:
    for name, work in BOUND_BY_MEMORY.items():
        seconds, limit = results[name]["median"], results[name]["bytes"] / bandwidth
        text = f"{limit / seconds:.0%} of {bandwidth / 1e12:.2f} TB/s: {duration(seconds)}"
        own = Timing("shunt", seconds, details=results[name])
        yield Row(work, text, "85%", limit / seconds >= 0.85, own=own, limit=limit)


def device_arrays(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    # These two each come first in a process, for the first call of one and the peak memory of the other.
    results = ours(bench, "black_scholes", SHUNT_FORCE="cuda:0")
    results |= ours(bench, "nbody", *BOUND_BY_MEMORY, *AGAINST_PYTORCH, SHUNT_FORCE="cuda:0")
    torch, jax = (peer(bench, name, name) for name in ("torch", "jax"))
    profiled = bench.ceilings.measured["cuda:0"]["memory_bytes_per_second"]
    bandwidth = max(profiled, 2 * 2**30 / torch["copy"]["median"] if "copy" in torch else 0)
    limits = {name: count / bandwidth for name, count in LEAST_BYTES.items()}
    yield Row("The card's bandwidth", f"{bandwidth / 1e12:.2f} TB/s")
    yield from bandwidth_rows(results, bandwidth)
    for name, work in AGAINST_COMPILERS.items():
        yield against(work, results[name], "torch.compile", torch.get(name), 1, limits.get(name))
        yield against(work, results[name], "JAX", jax.get(name), 1, limits.get(name))
    first = results["black_scholes"]["first"]
    peers = (("torch.compile", torch), ("JAX", jax))
    others = "".join(f"; {name} {duration(each['black_scholes']['first'])}" for name, each in peers if each)
    yield Row("Black-Scholes, first result", duration(first) + others, "0.3 s", first <= 0.3)
    yield Row("N-body, arrays on the device", f"{results['nbody']['peak_bytes'] / 2**20:.1f} MiB at the peak")
    for name, (work, target) in AGAINST_PYTORCH.items():
        yield against(work, results[name], "PyTorch", torch.get(name), target, limits[name])


def host_arrays(bench: Bench) -> Iterator[Row]:
    names = [f"{way}_{work}" for work in ("black_scholes", "two_products") for way in ("host", "loop")]
    results = ours(bench, *names, SHUNT_DEVICES="cpu")
    prices, work = results["host_black_scholes"], "Black-Scholes 2^26, CPU only"
    limit = bench.ceilings.on_the_cpu(Work(0, 24 * 2**26, 8 * 2**26))
    yield against(work, prices, "NumPy", peer(bench, "numpy", "scipy").get("black_scholes"), 4, limit)
    yield against(work, prices, "a plain loop", results["loop_black_scholes"], 1.5, limit)
    work = "a*b + c*d, 2^26, CPU only"
    limit = bench.ceilings.on_the_cpu(Work(0, 32 * 2**26, 8 * 2**26))
    yield against(work, results["host_two_products"], "a TBB loop", results["loop_two_products"], 0.8, limit)
    seconds = ours(bench, "five_operations")["five_operations"]["median"]
    yield Row("Five operations on 100 values", duration(seconds), "10 us", seconds <= 10e-6)


def precision(bench: Bench) -> Iterator[Row]:
    results = ours(bench, *LARGEST_PRODUCT_ERRORS, SHUNT_FORCE="cuda:0" if bench.has_cuda else "cpu")
    for mode, allowed in LARGEST_PRODUCT_ERRORS.items():
        seconds, error = results[mode]["median"], results[mode]["error"]
        if error > allowed:
            raise Failure(f"the {mode} product has an error of {error:.1e}, and may have {allowed:.0e}")
        gain = factor(results["exact"]["median"] / seconds)
        text = f"{gain} exact: {duration(seconds)}, error {error:.1e}"
        own = Timing("shunt", seconds, details=results[mode])
        yield Row(f"Product 4096, {mode}", text, own=own, cells={"Speed-up": gain, "Error": f"{error:.1e}"})


def cuda_graphs(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    for length, each in results_of(bench, [bench.programs / "bench_cuda_graphs"]).items():
        text = f"{duration(each['median'])} one by one, {duration(each['graph'])} as a CUDA graph"
        yield Row(f"{length} tiny kernels", text, details=each)
