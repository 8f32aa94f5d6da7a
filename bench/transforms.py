"""Fourier transforms and sparse products through `import shunt`, beside CuPy and SciPy."""

import importlib.util
import math
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Absence, Bench, Command, Failure, if_it_runs
from results import Row, against, duration
from time_steps import Result, result_of

RUNS = Path(__file__).with_name("transform_runs.py")


def by_shunt(bench: Bench, work: str, size: int, device: str) -> Result:
    packages = bench.shunt.parents[1] / "lib/shunt/python"
    if not packages.is_dir() or importlib.util.find_spec("numpy") is None:
        raise Absence("skipped: it needs NumPy, and shunt's Python package")
    return result_of(
        bench, [sys.executable, "-B", RUNS, "shunt", work, size], PYTHONPATH=str(packages), SHUNT_FORCE=device
    )


def compared(bench: Bench, title: str, work: str, size: int, peer: str, target: float) -> Row:
    own = by_shunt(bench, work, size, "cuda:0" if peer == "CuPy" else "cpu")
    command: Command = [sys.executable, RUNS, peer.lower(), work, size]
    other = if_it_runs(peer.lower(), lambda: result_of(bench, command))
    if other and not math.isclose(own["result"], other["result"], rel_tol=1e-10):
        raise Failure(f"{title} gave {own['result']}, and with {peer} {other['result']}")
    return against(title, own, peer, other, target)


def device_transforms(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    side = min(4096, bench.largest)
    yield compared(bench, f"FFT {side} x {side}, on the device", "fft", side, "CuPy", 0.9)
    yield compared(bench, f"FFT {side} x {side}, host to host", "fft_host_to_host", side, "CuPy", 3)
    yield compared(bench, f"10 spectral steps, {side} x {side}", "spectral_steps", side, "CuPy", 1.3)
    yield compared(
        bench, f"CSR product, {4 * side * side} entries", "csr_product", 4 * side * side, "CuPy", 0.9
    )


def host_transforms(bench: Bench) -> Iterator[Row]:
    side = min(4096, bench.largest)
    yield compared(bench, f"FFT {side} x {side}, CPU only", "fft", side, "SciPy", 0.9)
    count = 100_000
    each = by_shunt(bench, "recording", count, "cpu")["median"] / count
    yield Row("recording one operation from Python", f"{each * 1e6:.2f} us", duration(1.5e-6), each <= 1.5e-6)
