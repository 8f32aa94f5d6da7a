"""The unchanged examples as whole processes, with shunt and without."""

import importlib.util
import json
import math
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Absence, Bench, Command, Failure
from results import Row, Timing, duration, versus

EXAMPLES = Path(__file__).parent.with_name("examples")


def example_commands(bench: Bench) -> dict[str, Command | None]:
    def script(runner: str | None, file: str) -> Command | None:
        return [runner, EXAMPLES / file] if runner else None

    def program(name: str) -> Command | None:
        path = bench.examples / name
        return [path] if path.exists() else None

    python = sys.executable if importlib.util.find_spec("sklearn") else None
    return {
        "gaussian_process.py": script(python, "gaussian_process.py"),
        "pca.py": script(python, "pca.py"),
        "linear_model.R": script(shutil.which("Rscript"), "linear_model.R"),
        "capacitance.m": script(shutil.which("octave-cli"), "capacitance.m"),
        "normal_modes.f90": program("normal_modes"),
        "portfolio.cpp": program("portfolio"),
    }


class Runs:
    """Of one program at one size, all of which must print the same numbers."""

    def __init__(self, bench: Bench, command: Command) -> None:
        self.bench = bench
        self.command = command
        self.expected: list[float] = []

    def seconds(self, *before: object, **variables: str) -> float:
        began = time.perf_counter()
        output = self.bench.output_of([*before, *self.command], **variables)
        took = time.perf_counter() - began
        found = [float(each) for each in re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", output)]
        self.expected = self.expected or found
        pairs = zip(found, self.expected, strict=False)
        if len(found) != len(self.expected) or not all(math.isclose(a, b, rel_tol=1e-4) for a, b in pairs):
            raise Failure(f"{self.command} printed {found} in one run, and {self.expected} in another")
        return took


def starts(bench: Bench, command: Command) -> bool:
    """This also reads its libraries from disk."""
    try:
        bench.output_of([*command, 30])
    except Absence:
        return False
    return True


def examples(bench: Bench) -> Iterator[Row]:
    file = bench.scratch / "report.json"
    start = (bench.shunt, "run", f"--report={file}", "--")
    for name, command in example_commands(bench).items():
        if command is None or not starts(bench, command):
            yield Row(name, "skipped: what it needs is not here")
            continue
        runs = Runs(bench, command)
        alone = runs.seconds()
        with tempfile.TemporaryDirectory(dir=bench.scratch) as empty:
            cold = runs.seconds(*start, SHUNT_CACHE_DIR=empty)
        runs.seconds(*start)
        warm = runs.seconds(*start)
        report = json.loads(file.read_text())
        row = versus(name, Timing("shunt", warm, warm, cold, details=report), Timing("no shunt", alone))
        row.cells["Within reach"] = f"{report['reachable_share']:.0%}"
        row.result += f"; {row.cells['Within reach']} within reach"
        yield row


def examples_never_slower(bench: Bench) -> Iterator[Row]:
    sizes = [size for size in (30, 300, 1000, 2000, 4000) if size <= bench.largest]
    ratios = {}
    for name, command in example_commands(bench).items():
        if command is None or not starts(bench, command):
            yield Row(name, "skipped: what it needs is not here")
            continue
        times = {}
        for size in sizes:
            # The plate's matrix has a row for each patch.
            runs = Runs(bench, [*command, math.isqrt(size) if name == "capacitance.m" else size])
            rounds = min(15, max(3, round(5 / runs.seconds())))
            pairs = [(runs.seconds(bench.shunt, "run", "--"), runs.seconds()) for _ in range(rounds)]
            times[size] = [statistics.median(each) for each in zip(*pairs, strict=True)]
        size, (own, alone) = max(times.items(), key=lambda each: (each[1][0] - 0.02) / each[1][1])
        ratios[name] = worst = (own - 0.02) / alone
        text = f"at worst {worst:.2f}x + 20 ms, at {size}: {duration(own)} against {duration(alone)}"
        yield Row(f"{name}, any size", text, "1.05x + 20 ms", worst <= 1.05, {"times": times})
    if ratios:
        name = max(ratios, key=ratios.__getitem__)
        text = f"at worst {ratios[name]:.2f}x + 20 ms ({name}), "
        yield Row("Every example", text + f"of {len(ratios)} examples at sizes 30 to {sizes[-1]}")
