"""Runs the benchmarks' programs in a clean environment, and checks what they print."""

import ctypes.util
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from ceilings import Ceilings
from results import Timing

LARGEST_ERROR = 1e-10
SAMPLES = 11
# Long enough for shunt to decide by itself to start a device, and for that to happen.
WARM_UP_SECONDS = 4
PEER_WARM_UP_SECONDS = 1
OPTIONAL = r"\b(lib(?:gomp|gfortran|lapacke?|blas|mpi)\.so[.\d]*): cannot open|No module named '(numpy)'"

Command = list[object]
Found = TypeVar("Found")


class Failure(Exception):
    """A program failed, or gave a wrong result."""


class Crash(Failure):
    """A program ended with a status other than 0."""


class Absence(Exception):
    """A program needs something that shunt itself does not, and that is not installed."""


def if_it_runs(module: str, measure: Callable[[], Found]) -> Found | None:
    """For a peer that needs a Python module. That may be missing, or built for another CUDA or for none."""
    if importlib.util.find_spec(module) is None:
        return None
    try:
        return measure()
    except Crash as crash:
        print(crash, file=sys.stderr)
        return None


class Bench:
    def __init__(
        self, tree: Path, scratch: Path, routines: str, largest: int, npbench: Path | None = None
    ) -> None:
        installed = tree / "lib/shunt"
        parts = installed if (installed / "bench").is_dir() else tree
        self.profiles = installed / "profiles"
        self.examples = parts / "examples"
        self.routines = routines
        self.largest = largest
        self.npbench = npbench
        self.shunt = tree / "bin/shunt"
        self.programs = parts / "bench"
        self.scratch = scratch
        # A forced core type would slow the CPU peers down.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SHUNT_") and name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        } | {"SHUNT_CACHE_DIR": str(scratch / "cache")}
        self.devices = json.loads(self.output_of([self.shunt, "tune", "--quick", "--json"]))["devices"]
        self.has_cuda = any(device["id"] == "cuda:0" for device in self.devices)
        self.ceilings = Ceilings(self.devices)

    def need_cuda(self) -> None:
        if not self.has_cuda:
            raise Absence("skipped: there is no CUDA device")

    def output_of(self, command: Command, **variables: str) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, env=self.environment | variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            if absent := re.search(OPTIONAL, done.stderr):
                raise Absence(f"skipped: {absent[1] or absent[2]} is not here")
            raise Crash(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout

    def measure(self, command: Command, **variables: str) -> dict[str, Any]:
        began = time.perf_counter()
        result: dict[str, Any] = json.loads(self.output_of(command, **variables).splitlines()[-1])
        result["process"] = time.perf_counter() - began
        if not result["error"] < LARGEST_ERROR:
            raise Failure(f"{command} gave a wrong result: the error is {result['error']}")
        result["median"] = statistics.median(result["seconds"] or [result["first"]])
        return result

    # For these two, `command` still lacks its last two arguments: the warm-up and the number of samples.

    def under_shunt(self, command: Command, *flags: str) -> Timing:
        file = self.scratch / "report.json"
        start: Command = [self.shunt, "run", *flags]
        steady = self.measure([*start, f"--report={file}", "--", *command, WARM_UP_SECONDS, SAMPLES])
        report = json.loads(file.read_text())
        warm = self.measure([*start, "--", *command, 0, 0])
        with tempfile.TemporaryDirectory(dir=self.scratch) as empty:
            cold = self.measure([*start, "--", *command, 0, 0], SHUNT_CACHE_DIR=empty)
        device = max(report["operations"], key=lambda row: row["calls"])["device"]
        details = {"steady": steady, "warm": warm, "cold": cold, "report": report}
        first = {"warm": warm["first"], "cold": cold["first"]}
        return Timing("shunt", steady["median"], warm["process"], cold["process"], device, details, first)

    def peer(self, name: str, ways: list[tuple[Command, dict[str, str]]], samples: int = 5) -> Timing:
        """The fastest of some commands, each with its variables. With none, the peer is not here."""
        results = [self.measure([*command, PEER_WARM_UP_SECONDS, samples], **each) for command, each in ways]
        if not results:
            return Timing(name, None)
        steady, (command, variables) = min(zip(results, ways, strict=True), key=lambda way: way[0]["median"])
        once = self.measure([*command, 0, 0], **variables)
        return Timing(
            name,
            steady["median"],
            once["process"],
            details={"steady": steady, "warm": once},
            first_calls={name: once["first"]},
        )

    def nvblas_settings(self, size: int) -> Iterator[dict[str, str]]:
        """The variables for each setting that is worth trying. There are none if NVBLAS is not here."""
        library = ctypes.util.find_library("nvblas") if self.has_cuda else None
        for tile in sorted({size // 2, size, 8192}) if library else []:
            for pinning in ("", "NVBLAS_AUTOPIN_MEM_ENABLED"):
                file = self.scratch / f"nvblas-{tile}-{pinning}.conf"
                setting = f"NVBLAS_TILE_DIM {tile}\n{pinning}\n"
                file.write_text(f"NVBLAS_CPU_BLAS_LIB libopenblas.so.0\nNVBLAS_GPU_LIST ALL\n{setting}")
                yield {"LD_PRELOAD": str(library), "NVBLAS_CONFIG_FILE": str(file)}
