"""Level-3 BLAS, LAPACK and whole analyses in unchanged programs, each beside its own library."""

import glob
import importlib.util
import json
import math
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, Command, Row, ms

EXAMPLES = Path(__file__).parent.with_name("examples")
OPENBLAS = "libopenblas.so.0"
BLOCK_SECONDS = 0.003
LETTERS = {
    **dict.fromkeys(["gemm", "symm", "syrk", "syr2k", "trmm", "trsm"], "sdcz"),
    **dict.fromkeys(["getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv"], "sdcz"),
    **dict.fromkeys(["hemm", "herk", "her2k", "heevd"], "cz"),
    **dict.fromkeys(["geqrf", "orgqr", "syevd", "syevr", "syev", "gelsd", "gesdd", "gesvd"], "sd"),
}


class Caller:
    """A running bench_routines. Every caller of a routine and size must get the same result."""

    def __init__(self, process: subprocess.Popen[str], checksums: dict[tuple[str, int], float]) -> None:
        self.process = process
        self.checksums = checksums

    def time(self, routine: str, size: int, seconds: float = 0, way: str = "usual") -> float:
        return self.times(routine, size, seconds, way)[0]

    def times(self, routine: str, size: int, seconds: float, way: str) -> list[float]:
        assert self.process.stdout is not None
        print(routine, size, seconds, way, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().split()
        if not answer:
            sys.exit(f"bench_routines ended in {routine} {size}")
        *times, checksum = map(float, answer)
        expected = self.checksums.setdefault((routine, size), checksum)
        if not math.isclose(checksum, expected, rel_tol=1e-8 if routine[0] in "dz" else 1e-3):
            sys.exit(f"{routine} {size} gave two results, with the checksums {expected} and {checksum}")
        return times


class Callers:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.checksums: dict[tuple[str, int], float] = {}
        self.report = bench.scratch / "report.json"

    @contextmanager
    def start(self, *before: object, library: str = OPENBLAS, **variables: str) -> Iterator[Caller]:
        words = [str(word) for word in (*before, self.bench.programs / "bench_routines", library)]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, env=self.bench.environment | variables, stdin=pipe, stdout=pipe, text=True
        ) as process:
            yield Caller(process, self.checksums)

    def under_shunt(self, routine: str, size: int, *flags: str, library: str = OPENBLAS) -> tuple[float, str]:
        """The time of a call after start-up, and a text about it."""
        words = (self.bench.shunt, "run", *flags, f"--report={self.report}", "--")
        with self.start(*words, library=library) as ours:
            first = ours.time(routine, size)
            ours.time(routine, size, 1.5)
            seconds = ours.time(routine, size, 1)
        row = max(json.loads(self.report.read_text())["operations"], key=lambda row: row["calls"])
        return seconds, f"{ms(seconds)} on {row['device']} (first call {ms(first)}; report: {row['reason']})"


def ratio_row(work: str, ours: tuple[float, str], peer_name: str, peer: float, target: float | None) -> Row:
    ratio = peer / ours[0]
    row = Row(
        work,
        f"{ratio:.2f}x {peer_name}: {ours[1]} against {ms(peer)}",
        details={"shunt": ours[0], "peer": peer},
    )
    if target:
        row.target, row.met = f"{target}x", ratio >= target
    return row


def lapack(bench: Bench, has_cuda: bool) -> Iterator[Row]:
    callers = Callers(bench)
    for routine, size, target in (
        ("dgesv", 8192, 8),
        ("dpotrf", 8192, 8),
        ("dsyevd", 4096, 8),
        ("dgesdd", 4096, 4),
    ):
        ours = callers.under_shunt(routine, size)
        with callers.start() as alone:
            first = alone.time(routine, size)
            peer = first if first > 5 else min(first, alone.time(routine, size, 1.5))
        yield ratio_row(f"{routine} {size}", ours, "OpenBLAS", peer, target if has_cuda else None)


def level3(bench: Bench, has_cuda: bool) -> Iterator[Row]:
    callers = Callers(bench)
    size = 8192
    for routine in ("dsyrk", "dtrsm", "zgemm"):
        ours = callers.under_shunt(routine, size)
        times = []
        for variables in bench.nvblas_settings(size) if has_cuda else []:
            with callers.start(**variables) as peer:
                peer.time(routine, size)
                times.append(peer.time(routine, size, 0.5))
        if times:
            yield ratio_row(f"{routine} {size}", ours, "NVBLAS", min(times), 3)
        else:
            yield Row(f"{routine} {size}", "NVBLAS skipped: it is not here")
        with callers.start() as alone:
            yield ratio_row(f"{routine} {size}", ours, "OpenBLAS", alone.time(routine, size), None)


def reference_blas(bench: Bench, _has_cuda: bool) -> Iterator[Row]:
    work = "dgemm 2048, reference BLAS, no GPU"
    libraries = glob.glob("/usr/lib/*/blas/libblas.so.3")
    if not libraries:
        yield Row(work, "skipped: libblas3 is not here")
        return
    callers = Callers(bench)
    ours = callers.under_shunt("dgemm", 2048, "--devices", "cpu", library=libraries[0])
    with callers.start(library=libraries[0]) as alone:
        yield ratio_row(work, ours, "alone", alone.time("dgemm", 2048), 8)


def sweep(routine: str, largest: int, caller: Caller) -> Iterator[tuple[int, float, float]]:
    """For each size, the time under shunt and the library's own, which may be that of a smaller size."""
    own, own_size = 0.0, 0
    for size in (8 << doubling for doubling in range((largest // 8).bit_length())):
        caller.time(routine, size, BLOCK_SECONDS)
        ours = caller.time(routine, size, BLOCK_SECONDS)
        # Some routines would take many minutes at the largest size, only to lose by more.
        while own <= ours and 0 < own_size < size // 2:
            own_size *= 2
            own = caller.time(routine, own_size, 0, "direct")
        if own > max(ours, 0.02):
            yield size, ours, own
            continue
        own_size = size
        own = caller.time(routine, size, BLOCK_SECONDS, "direct")
        # That is enough only where the gain is far beyond the noise.
        if ours > 0.5 * own:
            ours, own = caller.times(routine, size, max(0.05, min(60 * own, 1), 6 * own), "both")
        yield size, ours, own


def never_slower(bench: Bench, _has_cuda: bool) -> Iterator[Row]:
    callers = Callers(bench)
    with callers.start(bench.shunt, "run", "--") as ours:
        ours.time("dgemm", 4096, 2)  # start-up
        routines = (letter + name for name, letters in LETTERS.items() for letter in letters)
        for routine in (each for each in routines if re.search(bench.routines, each)):
            times = list(sweep(routine, bench.largest, ours))
            size, with_shunt, without = max(times, key=lambda each: (each[1] - 25e-9) / each[2])
            worst = (with_shunt - 25e-9) / without
            text = f"at worst {worst:.2f}x + 25 ns, at {size}: "
            text += f"{with_shunt * 1e6:.2f} us against {without * 1e6:.2f} us"
            yield Row(f"{routine} 8 to {bench.largest}", text, "1.1x + 25 ns", worst <= 1.1, {"times": times})


def example_commands(bench: Bench) -> dict[str, Command | None]:
    def script(runner: str | None, file: str) -> Command | None:
        return [runner, EXAMPLES / file] if runner else None

    def program(name: str) -> Command | None:
        path = bench.tree / "examples" / name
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


def examples(bench: Bench, _has_cuda: bool) -> Iterator[Row]:
    def run(command: Command) -> tuple[float, list[float]]:
        began = time.perf_counter()
        output = bench.output_of(command)
        return time.perf_counter() - began, [
            float(each) for each in re.findall(r"\d[\d.]*(?:e-?\d+)?", output)
        ]

    report = bench.scratch / "report.json"
    for name, command in example_commands(bench).items():
        if command is None:
            yield Row(name, "skipped: what it needs is not here")
            continue
        run([*command, 30])  # reads its libraries from disk
        alone, expected = run(command)
        (first, _), (second, found) = (
            run([bench.shunt, "run", f"--report={report}", "--", *command]) for _ in range(2)
        )
        if not all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(found, expected, strict=True)):
            sys.exit(f"{name} printed {found} under shunt, and {expected} alone")
        details = json.loads(report.read_text())
        text = f"{alone / second:.2f}x: {ms(second)} (first run {ms(first)}) against {ms(alone)}"
        yield Row(name, f"{text}; {details['reachable_share']:.0%} within reach", details=details)
