"""The array library, with data on the device and on the CPU alone, beside its peers."""

import importlib.util
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Command, Row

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

Results = dict[str, dict[str, Any]]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def results_of(bench: Bench, command: Command, **variables: str) -> Results:
    """Of several ways with one name, the fastest."""
    lines = [json.loads(line) for line in bench.output_of(command, **variables).splitlines()]
    for line in lines:
        if not line["error"] < 1:
            sys.exit(f"{command} gave a wrong result: {line}")
    return {line["name"]: line for line in sorted(lines, key=lambda line: -line["median"])}


def ours(bench: Bench, *names: str, **variables: str) -> Results:
    return results_of(bench, [bench.programs / "bench_arrays", *names], **variables)


def peer(bench: Bench, library: str, needs: str) -> Results:
    if importlib.util.find_spec(needs) is None:
        return {}
    return results_of(bench, [sys.executable, PEERS, library], XLA_PYTHON_CLIENT_PREALLOCATE="false")


def against(
    work: str, own: dict[str, Any], peer_name: str, other: dict[str, Any] | None, target: float
) -> Row:
    if other is None:
        return Row(work, f"{duration(own['median'])}; {peer_name} skipped: it is not here", details=own)
    ratio = other["median"] / own["median"]
    text = f"{ratio:.2f}x {peer_name}: {duration(own['median'])} against {duration(other['median'])}"
    return Row(work, text, f"{target}x", ratio >= target, {"shunt": own, "peer": other})


def bandwidth_rows(bench: Bench, results: Results, copy: dict[str, Any] | None) -> Iterator[Row]:
    devices = json.loads(bench.output_of([bench.shunt, "devices", "--json"]))["devices"]
    profiled = next(each for each in devices if each["id"] == "cuda:0")["measured"]["memory_bytes_per_second"]
    limit = max(profiled, 2 * 2**30 / copy["median"] if copy else 0)
    for name, work in BOUND_BY_MEMORY.items():
        share = results[name]["bytes"] / results[name]["median"] / limit
        text = f"{share:.0%} of {limit / 1e12:.2f} TB/s: {duration(results[name]['median'])}"
        yield Row(work, text, "85%", share >= 0.85, results[name])


def device_arrays(bench: Bench, has_cuda: bool) -> Iterator[Row]:
    if not has_cuda:
        yield Row("Arrays on the device", "skipped: there is no CUDA device")
        return
    # These two each come first in a process, for the first call of one and the peak memory of the other.
    results = ours(bench, "black_scholes", SHUNT_FORCE="cuda:0")
    results |= ours(bench, "nbody", *BOUND_BY_MEMORY, *AGAINST_PYTORCH, SHUNT_FORCE="cuda:0")
    torch, jax = (peer(bench, name, name) for name in ("torch", "jax"))
    yield from bandwidth_rows(bench, results, torch.get("copy"))
    for name, work in AGAINST_COMPILERS.items():
        yield against(work, results[name], "torch.compile", torch.get(name), 1)
        yield against(work, results[name], "JAX", jax.get(name), 1)
    first = results["black_scholes"]["first"]
    others = ", ".join(duration(each["black_scholes"]["first"]) for each in (torch, jax) if each)
    yield Row("Black-Scholes, first result", f"{duration(first)}; the peers: {others}", "0.3 s", first <= 0.3)
    yield Row("N-body, arrays on the device", f"{results['nbody']['peak_bytes'] / 2**20:.1f} MiB at the peak")
    for name, (work, target) in AGAINST_PYTORCH.items():
        yield against(work, results[name], "PyTorch", torch.get(name), target)


def host_arrays(bench: Bench, _has_cuda: bool) -> Iterator[Row]:
    names = [f"{way}_{work}" for work in ("black_scholes", "two_products") for way in ("host", "loop")]
    results = ours(bench, *names, SHUNT_DEVICES="cpu")
    prices, work = results["host_black_scholes"], "Black-Scholes 2^26, CPU only"
    yield against(work, prices, "NumPy", peer(bench, "numpy", "scipy").get("black_scholes"), 4)
    yield against(work, prices, "a plain loop", results["loop_black_scholes"], 1.5)
    work = "a*b + c*d, 2^26, CPU only"
    yield against(work, results["host_two_products"], "a TBB loop", results["loop_two_products"], 0.8)
    seconds = ours(bench, "five_operations")["five_operations"]["median"]
    yield Row("Five operations on 100 values", duration(seconds), "10 us", seconds <= 10e-6)


def precision(bench: Bench, has_cuda: bool) -> Iterator[Row]:
    modes = ("exact", "tf32", "bf16", "fp16", "float16", "bfloat16")
    results = ours(bench, *modes, SHUNT_FORCE="cuda:0" if has_cuda else "cpu")
    for mode in modes:
        seconds, error = results[mode]["median"], results[mode]["error"]
        text = f"{results['exact']['median'] / seconds:.1f}x exact: {duration(seconds)}, error {error:.1e}"
        yield Row(f"Product 4096, {mode}", text, details=results[mode])


def cuda_graphs(bench: Bench, has_cuda: bool) -> Iterator[Row]:
    results = results_of(bench, [bench.programs / "bench_cuda_graphs"]) if has_cuda else {}
    for length, each in results.items():
        text = f"{duration(each['median'])} one by one, {duration(each['graph'])} as a CUDA graph"
        yield Row(f"{length} tiny kernels", text, details=each)
