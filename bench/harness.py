"""What the benchmarks share: a clean environment to run programs in, and rows of results."""

import ctypes.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LARGEST_ERROR = 1e-10
SAMPLES = 11
# Long enough for shunt to decide by itself to start a device, and for that to happen.
WARM_UP_SECONDS = 4
PEER_WARM_UP_SECONDS = 1

Command = list[object]


@dataclass
class Row:
    work: str
    result: str
    target: str = ""
    met: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds * 1e3:.0f} ms"


class Bench:
    def __init__(self, tree: Path, scratch: Path, routines: str, largest: int) -> None:
        self.tree = tree
        self.routines = routines
        self.largest = largest
        self.shunt = tree / "bin/shunt"
        self.programs = tree / "bench"
        self.scratch = scratch
        # A forced core type would slow the CPU peers down.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SHUNT_") and name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        } | {"SHUNT_CACHE_DIR": str(scratch / "cache")}

    def output_of(self, command: Command, **variables: str) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, env=self.environment | variables, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout

    def measure(self, command: Command, **variables: str) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(self.output_of(command, **variables).splitlines()[-1])
        if not result["error"] < LARGEST_ERROR:
            sys.exit(f"{command} gave a wrong result: the error is {result['error']}")
        result["median"] = statistics.median(result["seconds"] or [result["first"]])
        return result

    def under_shunt(self, command: Command, *flags: str) -> dict[str, Any]:
        """`command` still lacks its last two arguments: the warm-up and the number of samples."""
        report = self.scratch / "report.json"
        start: Command = [self.shunt, "run", *flags]
        result = self.measure([*start, f"--report={report}", "--", *command, WARM_UP_SECONDS, SAMPLES])
        result["report"] = json.loads(report.read_text())
        with tempfile.TemporaryDirectory(dir=self.scratch) as empty:
            result["first_with_no_profile"] = self.measure(
                [*start, "--", *command, 0, 0], SHUNT_CACHE_DIR=empty
            )["first"]
        return result

    def nvblas_settings(self, size: int) -> Iterator[dict[str, str]]:
        """The variables for each setting that is worth trying. There are none if NVBLAS is not here."""
        library = ctypes.util.find_library("nvblas")
        file = self.scratch / "nvblas.conf"
        for tile in sorted({size // 2, size, 8192}) if library else []:
            for pinning in ("", "NVBLAS_AUTOPIN_MEM_ENABLED"):
                setting = f"NVBLAS_TILE_DIM {tile}\n{pinning}\n"
                file.write_text(f"NVBLAS_CPU_BLAS_LIB libopenblas.so.0\nNVBLAS_GPU_LIST ALL\n{setting}")
                yield {"LD_PRELOAD": str(library), "NVBLAS_CONFIG_FILE": str(file)}
