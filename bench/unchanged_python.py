"""Unchanged NumPy and SciPy code, with shunt and without."""

import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import WARM_UP_SECONDS, Absence, Bench, Command, Crash, Failure, if_it_runs
from results import Row, against, duration
from whole_programs import EXAMPLES

RUNS = Path(__file__).with_name("numpy_runs.py")
Result = dict[str, Any]


def run(bench: Bench, start: Command, *words: object) -> Result:
    result: Result = json.loads(
        bench.output_of([*start, sys.executable, "-B", RUNS, *words]).splitlines()[-1]
    )
    return result | {"median": statistics.median(result["seconds"])}


def shunt_run(bench: Bench, *flags: str) -> Command:
    return [bench.shunt, "run", *flags, "--"]


def checked(
    title: str, own: Result, peer: str, other: Result | None, target: float, tolerance: float = 1e-9
) -> Row:
    for ours, theirs in zip(own["checksums"], other["checksums"], strict=True) if other else ():
        if not math.isclose(ours, theirs, rel_tol=tolerance):
            raise Failure(f"{title} gave {ours}, and with {peer} {theirs}")
    return against(title, own, peer, other, target)


def numpy_linalg(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    for work, size in (("solve", 8192), ("cholesky", 8192), ("eigh", 4096)):
        call = work, min(size, bench.largest)
        own = run(bench, shunt_run(bench), "call", "numpy", *call, WARM_UP_SECONDS, 7)
        other = if_it_runs("cupy", lambda call=call: run(bench, [], "call", "cupy", *call, 0, 7))  # type: ignore[misc]
        yield checked(f"np.linalg.{work} {call[1]}, host to host", own, "CuPy", other, 1)


def numpy_calls(bench: Bench) -> Iterator[Row]:
    if importlib.util.find_spec("scipy") is None:
        raise Absence("skipped: it needs SciPy")
    side = min(4096, bench.largest)
    plain = run(bench, [], "call", "numpy", "fft2", side, 0, 3)
    for flags, target, where in (((), 12, ""), (("--devices", "cpu"), 6, ", with no GPU")):
        if bench.has_cuda or flags:
            own = run(bench, shunt_run(bench, *flags), "call", "numpy", "fft2", side, WARM_UP_SECONDS, 7)
            yield checked(f"np.fft.fft2 {side} x {side}{where}", own, "NumPy", plain, target)
    sizes = {"standard_normal": 4 * side**2, "sort": 4 * side**2, "cdist": 4 * side, "csr_product": side**2}
    for work, size in sizes.items():
        own = run(
            bench, shunt_run(bench), "call", "numpy", work, size, WARM_UP_SECONDS if work == "cdist" else 1, 7
        )
        plain = run(bench, [], "call", "numpy", work, size, 0, 1 if work == "cdist" else 5)
        peer = "SciPy" if work in ("cdist", "csr_product") else "NumPy"
        yield checked(f"{work} of {size}", own, peer, plain, 5)


def series_of_calls(bench: Bench, start: Command, call: Command, calls: int) -> Result:
    result = run(bench, start, *call, calls)
    return result | {"seconds": [result["first"], *result["seconds"]]}


def while_a_device_starts(bench: Bench) -> Iterator[Row]:
    """The slowest of a series of equal calls, which is long enough for shunt to start a device.

    Each figure is the median of three processes, which take turns with those of NumPy alone.
    """
    bench.need_cuda()
    seconds_on_the_host = 2.5
    report = bench.scratch / "report.json"
    # `--report` would also sample the program, from another process.
    reporting: Command = ["env", f"SHUNT_REPORT={report}", *shunt_run(bench)]
    works = ("product", 1024), ("product", 3072), ("perceptron", 2048), ("solve", 3072), ("diffusion", 1024)
    for work, size in dict.fromkeys((work, min(size, bench.largest)) for work, size in works):
        title = f"{work} of {size}"
        call: Command = ["call", "numpy", work, size, 0]
        own_calls, calls_alone = (
            math.ceil(seconds_on_the_host / run(bench, start, *call, 5)["median"])
            for start in (shunt_run(bench, "--devices", "cpu"), [])
        )
        pairs = []
        for _ in range(3):
            own = series_of_calls(bench, reporting, call, own_calls)
            rows = json.loads(report.read_text())["operations"]
            if any(row["device"] == "cuda:0" or "getting ready" in row["reason"] for row in rows):
                pairs.append((own, series_of_calls(bench, [], call, calls_alone)))
        if not pairs:
            yield Row(title, "skipped: it gains too little here to start the device")
            continue
        checked(title, pairs[0][0], "NumPy", pairs[0][1], 0)
        series = [[each["seconds"] for each in way] for way in zip(*pairs, strict=True)]
        slowest, slowest_alone = (statistics.median(map(max, way)) for way in series)
        usual = statistics.median(plain["median"] for _, plain in pairs)
        cells = {"shunt's slowest": slowest, "NumPy's slowest": slowest_alone, "NumPy's median": usual}
        yield Row(
            title,
            f"at worst {duration(slowest)} against {duration(slowest_alone)} (usually {duration(usual)})",
            "1.1x + 5 ms",
            slowest <= 1.1 * slowest_alone + 0.005,
            {"series": series},
            cells={column: duration(seconds) for column, seconds in cells.items()},
        )


def numpy_overheads(bench: Bench) -> Iterator[Row]:
    count = 50_000
    starts: list[Command] = [shunt_run(bench), []]
    pairs = [
        [min(run(bench, each, "call", "numpy", "small_sums", count, 0, 9)["seconds"]) for each in starts]
        for _ in range(7)
    ]
    own, alone = (1e9 * statistics.median(each) / count for each in zip(*pairs, strict=True))
    yield Row(
        "a + b on 10 values", f"{own - alone:.0f} ns added to {alone:.0f} ns", "40 ns", own - alone <= 40
    )

    script = "import time; began = time.perf_counter(); import numpy; print(time.perf_counter() - began)"
    pairs = [
        [float(bench.output_of([*each, sys.executable, "-c", script])) for each in starts] for _ in range(21)
    ]
    own, alone = (statistics.median(each) for each in zip(*pairs, strict=True))
    yield Row(
        "import numpy",
        f"{1e3 * (own - alone):.1f} ms added to {duration(alone)}",
        "15 ms",
        own - alone <= 0.015,
    )


def peak_mebibytes(bench: Bench, command: Command) -> float:
    """Of the program's own process."""
    with subprocess.Popen(list(map(str, command)), env=bench.environment, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise Crash(f"{command} ended with status {os.waitstatus_to_exitcode(status)}")
    return usage.ru_maxrss / 1024


def numpy_memory(bench: Bench) -> Iterator[Row]:
    if importlib.util.find_spec("sklearn") is None:
        raise Absence("skipped: it needs scikit-learn")
    for script in [*sorted(EXAMPLES.glob("*.py")), *sorted(EXAMPLES.glob("numpy/*.py"))]:
        size = [10] if script.parent != EXAMPLES else [bench.largest] if bench.largest < 8192 else []
        command: Command = [sys.executable, script, *size]
        own, alone = (peak_mebibytes(bench, [*start, *command]) for start in (shunt_run(bench), []))
        text = f"{own:.0f} MiB against {alone:.0f} MiB"
        yield Row(f"Peak memory of {script.name}", text, "1.25x + 100 MiB", own <= 1.25 * alone + 100)
