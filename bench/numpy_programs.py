"""Whole NumPy programs: NPBench's kernels beside its own ports, and the examples."""

import importlib.util
import math
import statistics
import sys
from collections.abc import Iterator
from functools import partial

from harness import Absence, Bench, Command, if_it_runs
from results import Row, Timing, duration, factor, versus
from unchanged_python import Result, checked, run, shunt_run
from whole_programs import EXAMPLES, Runs

WHOLE_ARRAY_KERNELS = (
    *("arc_distance", "azimint_hist", "azimint_naive", "cavity_flow", "channel_flow", "compute", "fdtd_2d"),
    *("floyd_warshall", "go_fast", "hdiff", "heat_3d", "jacobi_1d", "jacobi_2d", "mandelbrot1"),
    *("mandelbrot2", "softmax", "stockham_fft", "vadv"),
)
PRODUCT_KERNELS = (
    *("atax", "bicg", "cholesky2", "contour_integral", "covariance2", "doitgen", "gemm", "gemver"),
    *("gesummv", "k2mm", "k3mm", "mlp", "mvt"),
)
# At size L these take NumPy minutes, or more memory than many machines have.
AT_SIZE_M = ("atax", "azimint_naive", "bicg", "mlp", "mvt")
IN_SINGLE_PRECISION = ("conv2d_bias", "lenet", "mlp", "resnet", "softmax")
PURE_PYTHON = """
import numpy as np
print((np.ones(10**7) * 2).max(), sum(n * n % 7 for n in range(2 * 10**7)))"""


def kernel_run(bench: Bench, start: Command, kernel: str, library: str = "numpy", preset: str = "") -> Result:
    if bench.npbench is None:
        raise Absence("skipped: give --npbench the folder of a clone of github.com/spcl/npbench")
    preset = preset or ("M" if kernel in AT_SIZE_M else "L")
    return run(bench, start, "npbench", bench.npbench, kernel, preset, library)


def kernel_row(kernel: str, own: Result, plain: Result) -> Row:
    return checked(kernel, own, "NumPy", plain, 0, 1e-5 if kernel in IN_SINGLE_PRECISION else 1e-9)


def mean_row(title: str, ratios: list[float], peer: str, target: float) -> Row:
    mean = statistics.geometric_mean(ratios)
    text = f"{mean:.2f}x {peer}, geometric mean of {len(ratios)}"
    cells = {"Peer": peer, "Kernels": str(len(ratios)), "Speed-up": factor(mean)}
    return Row(title, text, f"{target}x", mean >= target, cells=cells)


def beside_the_ports(
    bench: Bench, title: str, kernels: tuple[str, ...], targets: dict[str, float]
) -> Iterator[Row]:
    """A port that does not run is left out of its own mean."""
    ratios: dict[str, list[float]] = {way: [] for way in targets}
    for kernel in kernels:
        own, plain = kernel_run(bench, shunt_run(bench), kernel), kernel_run(bench, [], kernel)
        row = kernel_row(kernel, own, plain)
        found = {"second call": plain["median"] / own["median"], "first call": plain["first"] / own["first"]}
        found["with no GPU"] = found["second call"]
        if bench.has_cuda and "with no GPU" in targets:
            on_the_cpu = kernel_run(bench, shunt_run(bench, "--devices", "cpu"), kernel)
            found["with no GPU"] = kernel_row(kernel, on_the_cpu, plain).ratio or math.nan
        for peer in ("CuPy", "JAX"):
            port = partial(kernel_run, bench, [], kernel, peer.lower())
            if bench.has_cuda and peer in targets and (other := if_it_runs(peer.lower(), port)):
                found[peer] = other["median"] / own["median"]
                row.result += f"; {found[peer]:.2f}x {peer}"
        for way in targets.keys() & found.keys():
            ratios[way].append(found[way])
        yield row
    for way, target in targets.items():
        if ratios[way]:
            is_a_port = way in ("CuPy", "JAX")
            yield mean_row(f"{title}, {way}", ratios[way], way if is_a_port else "NumPy", target)


def npbench(bench: Bench) -> Iterator[Row]:
    targets = {"second call": 25.0, "first call": 3, "with no GPU": 8, "CuPy": 1, "JAX": 1}
    return beside_the_ports(bench, "NPBench's whole arrays", WHOLE_ARRAY_KERNELS, targets)


def npbench_products(bench: Bench) -> Iterator[Row]:
    return beside_the_ports(bench, "NPBench's products", PRODUCT_KERNELS, {"second call": 4, "CuPy": 1})


def never_slower_row(title: str, own: float, alone: float) -> Row:
    text = f"{duration(own)} against {duration(alone)}"
    return Row(title, text, "1.1x + 20 ms", own <= 1.1 * alone + 0.02)


def npbench_never_slower(bench: Bench) -> Iterator[Row]:
    """The best of three processes each way, which take turns."""
    starts: list[Command] = [shunt_run(bench), []]
    program = Runs(bench, [sys.executable, "-c", PURE_PYTHON])
    pairs = [[program.seconds(*start) for start in starts] for _ in range(3)]
    yield never_slower_row("Pure Python after one NumPy call", *map(min, zip(*pairs, strict=True)))
    kernels = sorted(bench.npbench.glob("bench_info/*.json")) if bench.npbench else []
    slower = []
    for file in kernels:
        runs = [[kernel_run(bench, start, file.stem, preset="M") for start in starts] for _ in range(3)]
        kernel_row(file.stem, *runs[0])
        own, alone = (min(each["first"] + each["median"] for each in way) for way in zip(*runs, strict=True))
        row = never_slower_row(f"Two calls of {file.stem}", own, alone)
        if not row.met:
            slower.append(f"; {file.stem} takes {own / alone:.1f}x")
        yield row
    if kernels:
        text = f"{len(kernels) - len(slower)} of {len(kernels)} within 1.1x + 20 ms"
        yield Row("Every kernel", text + "".join(slower))


def numpy_examples(bench: Bench) -> Iterator[Row]:
    if importlib.util.find_spec("scipy") is None:
        raise Absence("skipped: it needs SciPy")
    ratios = []
    for script in sorted(EXAMPLES.glob("numpy/*.py")):
        runs = Runs(bench, [sys.executable, script])
        alone = runs.seconds()
        # The first run compiles its kernels.
        first, second = (runs.seconds(*shunt_run(bench)) for _ in range(2))
        target = 20 if bench.has_cuda and script.stem in ("shallow_water", "turbulence") else None
        yield versus(script.name, Timing("shunt", second, second, first), Timing("NumPy", alone), target)
        ratios.append(alone / second)
    yield mean_row("The NumPy examples, whole processes", ratios, "NumPy", 10 if bench.has_cuda else 2.5)
