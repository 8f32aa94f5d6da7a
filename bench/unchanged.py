"""Level-3 BLAS and LAPACK in an unchanged program, each call beside its own library."""

import glob
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ceilings
from harness import Absence, Bench, Command, Crash, Failure
from results import Row, Timing, versus

OPENBLAS = "libopenblas.so.0"
BLOCK_SECONDS = 0.003
LETTERS = {
    **dict.fromkeys(["gemm", "symm", "syrk", "syr2k", "trmm", "trsm"], "sdcz"),
    **dict.fromkeys(["getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv"], "sdcz"),
    **dict.fromkeys(["potri", "trtrs", "trtri", "sytrf", "sytrs", "geev", "gesdd"], "sdcz"),
    **dict.fromkeys(["sytrs2", "geqrf", "gesvd", "gelsd"], "sdcz"),
    **dict.fromkeys(["hemm", "herk", "her2k", "ungqr", "unmqr", "heev", "heevd", "heevr", "heevx"], "cz"),
    **dict.fromkeys(["hegv", "hegvd", "hegvx"], "cz"),
    **dict.fromkeys(["orgqr", "ormqr", "syev", "syevd", "syevr", "syevx", "sygv", "sygvd", "sygvx"], "sd"),
}
IN_R = ["dqrls", "dqrdc2"]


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
            raise Failure(f"bench_routines ended in {routine} {size}")
        *times, checksum = map(float, answer)
        expected = self.checksums.setdefault((routine, size), checksum)
        if not math.isclose(checksum, expected, rel_tol=1e-8 if routine[0] in "dz" else 1e-3):
            raise Failure(f"{routine} {size} gave two results, with the checksums {expected} and {checksum}")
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
        if process.returncode != 0:
            raise Crash(f"{' '.join(words)} ended with status {process.returncode}")

    def process_seconds(
        self, routine: str, size: int, *before: object, library: str, **variables: str
    ) -> float:
        """Of a whole process that makes one call."""
        began = time.perf_counter()
        with self.start(*before, library=library, **variables) as caller:
            caller.time(routine, size)
        return time.perf_counter() - began

    def under_shunt(self, routine: str, size: int, *flags: str, library: str = OPENBLAS) -> Timing:
        words = (self.bench.shunt, "run", *flags)
        with self.start(*words, f"--report={self.report}", "--", library=library) as ours:
            first = ours.time(routine, size)
            ours.time(routine, size, 1.5)
            seconds = ours.time(routine, size, 1)
        row = max(json.loads(self.report.read_text())["operations"], key=lambda row: row["calls"])
        warm = self.process_seconds(routine, size, *words, "--", library=library)
        cold = None
        # With nothing stored, a call of LAPACK stays with the original, which may need a minute for it.
        if routine.endswith(("m", "k")) or size <= 2048:
            with tempfile.TemporaryDirectory(dir=self.bench.scratch) as empty:
                cold = self.process_seconds(
                    routine, size, *words, "--", library=library, SHUNT_CACHE_DIR=empty
                )
        return Timing("shunt", seconds, warm, cold, row["device"], {"first": first, "reason": row["reason"]})

    def alone(self, name: str, routine: str, size: int, library: str = OPENBLAS) -> Timing:
        began = time.perf_counter()
        with self.start(library=library) as caller:
            first = caller.time(routine, size)
            process = time.perf_counter() - began
            return Timing(name, first if first > 5 else min(first, caller.time(routine, size, 1.5)), process)


def lapack(bench: Bench) -> Iterator[Row]:
    factorisations = [("dgesv", 8192, 8), ("dpotrf", 8192, 8)]
    return beside_openblas(
        bench, [*factorisations, ("dsyevd", 4096, 8), ("dgesdd", 4096, 4), ("sgesdd", 4096, 4)]
    )


def more_lapack(bench: Bench) -> Iterator[Row]:
    spectra = [(routine, 4096, 8) for routine in ("dsygvd", "zheevr", "zgesdd")]
    solvers = [("dtrtrs", 8192, 8), ("dpotri", 8192, 8), ("dsytrf", 8192, 1)]
    return beside_openblas(bench, [*solvers, *spectra, ("dgeev", 4096, 3)])


def beside_openblas(bench: Bench, routines: list[tuple[str, int, int]]) -> Iterator[Row]:
    """Each has its size and its target."""
    callers = Callers(bench)
    for routine, usual, target in routines:
        size = min(usual, bench.largest)
        own, peer = callers.under_shunt(routine, size), callers.alone("OpenBLAS", routine, size)
        limit = bench.ceilings.host_to_host(ceilings.routine(routine, size))
        yield versus(
            f"{routine} {size}", own, peer, target if bench.has_cuda and size == usual else None, limit
        )


def fit_row(bench: Bench, name: str, start: Command, target: int | None = None) -> Row:
    rows, columns = (200_000, 1000) if bench.largest >= 8192 else (8 * bench.largest, bench.largest // 8)
    own = bench.measure([bench.shunt, "run", "--", *start, rows, columns, 5])
    peer = bench.measure([*start, rows, columns, 1])
    return versus(
        f"{name} {rows} x {columns}", Timing("shunt", own["median"]), Timing("R", peer["median"]), target
    )


def r_fits(bench: Bench) -> Iterator[Row]:
    """Besides dqrls, R's function checks and copies the matrix, on one core."""
    yield fit_row(bench, ".lm.fit", [program_of_r("Rscript"), Path(__file__).with_name("fit.R")])


def program_of_r(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise Absence("skipped: it needs R")
    return path


def library_of_r(bench: Bench) -> str:
    return bench.output_of([program_of_r("R"), "RHOME"]).strip() + "/lib/libR.so"


def linpack_fits(bench: Bench) -> Iterator[Row]:
    start: Command = [sys.executable, Path(__file__).with_name("linpack_fit.py"), library_of_r(bench)]
    yield fit_row(bench, "dqrls_", start, 20 if bench.has_cuda else None)


def result_checks(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    size = min(4096, bench.largest)
    for routine in ("dsyevd", "dgesdd"):
        callers = Callers(bench)
        with callers.start(
            bench.shunt, "run", f"--report={callers.report}", "--force", "cuda:0", "--"
        ) as caller:
            seconds = caller.time(routine, size, 3)
        report = json.loads(callers.report.read_text())
        calls = sum(row["calls"] for row in report["operations"] if row["device"] == "cuda:0")
        if calls != sum(row["calls"] for row in report["operations"]):
            raise Failure(f"{routine} did not stay on cuda:0, though it was forced to")
        checks = report["devices"][0]["check_seconds"] / calls
        rest = seconds - checks
        share = checks / rest
        text = f"{checks * 1e3:.1f} ms, which is {share:.0%} of the other {rest * 1e3:.0f} ms"
        yield Row(f"Checks of {routine} {size}", text, "15%", share <= 0.15, {"report": report})


def level3(bench: Bench) -> Iterator[Row]:
    callers = Callers(bench)
    size = bench.largest
    for routine in ("dsyrk", "dtrsm", "zgemm"):
        own = callers.under_shunt(routine, size)
        times = []
        for variables in bench.nvblas_settings(size):
            with callers.start(**variables) as peer:
                peer.time(routine, size)
                times.append(peer.time(routine, size, 0.5))
        work, limit = f"{routine} {size}", bench.ceilings.host_to_host(ceilings.routine(routine, size))
        yield versus(
            work, own, Timing("NVBLAS", min(times, default=None)), 3 if size == 8192 else None, limit
        )
        yield versus(work, own, callers.alone("OpenBLAS", routine, size), None, limit)


def reference_blas(bench: Bench) -> Iterator[Row]:
    work = "dgemm 2048, no GPU"
    libraries = glob.glob("/usr/lib/*/blas/libblas.so.3")
    if not libraries:
        yield Row(work, "skipped: the reference BLAS, libblas3, is not here")
        return
    callers = Callers(bench)
    own = callers.under_shunt("dgemm", 2048, "--devices", "cpu", library=libraries[0])
    peer = callers.alone("the reference BLAS", "dgemm", 2048, libraries[0])
    yield versus(work, own, peer, 8, bench.ceilings.on_the_cpu(ceilings.routine("dgemm", 2048)))


def sweep(routine: str, largest: int, caller: Caller) -> Iterator[tuple[int, float, float]]:
    """For each size, the time under shunt and the library's own, which may be that of a smaller size."""
    own, own_size = 0.0, 0
    for size in (8 << doubling for doubling in range((largest // 8).bit_length())):
        ours = caller.time(routine, size, BLOCK_SECONDS)
        # What only a first call pays is lost in a long one, and can only count against shunt.
        if ours < 0.5:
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


def never_slower(bench: Bench) -> Iterator[Row]:
    names = (letter + name for name, letters in LETTERS.items() for letter in letters)
    routines = [name for name in names if re.search(bench.routines, name, re.IGNORECASE)]
    if not routines:
        raise Failure(f"--routines {bench.routines} matches none, such as dgemm or spotrf")
    yield from worst_cases(bench, routines, OPENBLAS)


def linpack_never_slower(bench: Bench) -> Iterator[Row]:
    yield from worst_cases(bench, IN_R, library_of_r(bench))


def worst_cases(bench: Bench, routines: list[str], library: str) -> Iterator[Row]:
    ratios = {}
    with Callers(bench).start(bench.shunt, "run", "--", library=library) as ours:
        ours.time("dgemm", 4096, 2)  # start-up
        for routine in routines:
            times = list(sweep(routine, bench.largest, ours))
            size, with_shunt, without = max(times, key=lambda each: (each[1] - 25e-9) / each[2])
            ratios[f"{routine} {size}"] = worst = (with_shunt - 25e-9) / without
            text = f"at worst {worst:.2f}x + 25 ns, at {size}: "
            text += f"{with_shunt * 1e6:.2f} us against {without * 1e6:.2f} us"
            yield Row(f"{routine} 8 to {bench.largest}", text, "1.1x + 25 ns", worst <= 1.1, {"times": times})
    call = max(ratios, key=ratios.__getitem__)
    text = f"at worst {ratios[call]:.2f}x + 25 ns ({call}), "
    yield Row("Every routine", text + f"of {len(ratios)} routines at sizes 8 to {bench.largest}")
