"""What it costs to keep drivers in a process of their own, and what a pool of workers gains."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Command
from results import Row, Timing, duration, versus
from time_steps import SOLVER, STENCILS, Loop, Result, check, run, title_of

WORKERS = Path(__file__).with_name("workers.py")


def compare(work: str, seconds_with: Callable[[str], float]) -> Row:
    """The two take turns, since a host's speed drifts."""
    rounds = [(seconds_with("on"), seconds_with("off")) for _ in range(5)]
    isolated, inside = (statistics.median(times) for times in zip(*rounds, strict=True))
    return versus(
        work, Timing("shunt", isolated, details={"rounds": rounds}), Timing("in process", inside), 0.95
    )


def isolated_dgemm(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    for size in (size for size in (1024, 2048, 4096, 8192) if size <= bench.largest):
        command: Command = [bench.shunt, "run", "--force", "cuda:0", "--", bench.programs / "bench_dgemm"]
        command += [size, 1, 21]

        def seconds_with(setting: str, command: Command = command) -> float:
            return float(bench.measure(command, SHUNT_ISOLATE=setting)["median"])

        yield compare(f"C dgemm_ {size}, in a device process", seconds_with)


def isolated_time_steps(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    firsts: dict[Loop, Result] = {}
    for loop in (*STENCILS, SOLVER):

        def seconds_with(setting: str, loop: Loop = loop) -> float:
            result = run(bench, loop, 12, SHUNT_FORCE="cuda:0", SHUNT_ISOLATE=setting)
            check(loop, result, firsts.setdefault(loop, result))
            return float(result["median"])

        yield compare(f"{title_of(loop)}, in a device process", seconds_with)


def exit_delay(bench: Bench) -> Iterator[Row]:
    """From a script's last statement until its output has closed and its parent has its status."""
    bench.need_cuda()
    script = "import numpy, time; a = numpy.ones((4096, 4096)); a @ (a + 1); print(time.time())"

    def seconds_to_end(*start: object) -> float:
        def once() -> float:
            last_statement = float(bench.output_of([*start, sys.executable, "-c", script]))
            return time.time() - last_statement

        return statistics.median(once() for _ in range(5))

    alone, under_shunt = seconds_to_end(), seconds_to_end(bench.shunt, "run", "--force", "cuda:0", "--")
    text = f"{duration(under_shunt)} against {duration(alone)} without shunt"
    yield Row("Exit after a product on the card", text, "at most 20 ms more", under_shunt - alone <= 0.02)


def forked_workers(bench: Bench) -> Iterator[Row]:
    size = min(bench.largest, 4096)
    command: Command = [sys.executable, WORKERS, size, 8, 128]
    # Many who run a pool share the cores out among its workers, and many do not.
    share = str(max(1, len(os.sched_getaffinity(0)) // 8))
    ways = {"no settings": {}, f"{share} BLAS threads each": {"OPENBLAS_NUM_THREADS": share}}
    plain = [bench.measure(command, **variables) for variables in ways.values()]
    peer = Timing("NumPy", min(each["process"] for each in plain), details={"runs": plain})
    target = 3 if bench.has_cuda and size == 4096 else None
    for way, variables in ways.items():
        own = bench.measure([bench.shunt, "run", "--", *command], **variables)
        yield versus(
            f"8 forked workers, 128 products of {size}, {way}", Timing("shunt", own["process"]), peer, target
        )
