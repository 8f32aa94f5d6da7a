"""Loops of array steps, beside a plain loop, JAX's compiled loop and CuPy."""

import json
import math
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Command, Failure, if_it_runs
from results import Row, Timing, against, versus

PEERS = Path(__file__).with_name("time_step_peers.py")
STENCILS = (("stencil", 200, 2000), ("stencil", 700, 400), ("stencil", 2800, 400))
SOLVER = ("conjugate_gradients", 1 << 22, 100)

Loop = tuple[str, int, int]
Result = dict[str, Any]


def title_of(loop: Loop) -> str:
    name, size, steps = loop
    return f"{name.replace('_', ' ')} {size}, {steps} steps"


def result_of(bench: Bench, command: Command, **variables: str) -> Result:
    result: Result = json.loads(bench.output_of(command, **variables))
    return result | {"median": statistics.median(result["seconds"][1:])}


def run(bench: Bench, loop: Loop, rounds: int, **variables: str) -> Result:
    return result_of(bench, [bench.programs / "bench_time_steps", *loop, rounds], **variables)


def peer(bench: Bench, module: str, loop: Loop) -> Result | None:
    command: Command = [sys.executable, PEERS, *loop, 8]
    return if_it_runs(module, lambda: result_of(bench, command, XLA_PYTHON_CLIENT_PREALLOCATE="false"))


def check(loop: Loop, one: Result, other: Result | None) -> None:
    if other and not math.isclose(one["result"], other["result"], rel_tol=1e-8):
        raise Failure(f"{title_of(loop)} gave {one['result']} in one way, and {other['result']} in another")


def host_time_steps(bench: Bench) -> Iterator[Row]:
    for loop, target in zip(STENCILS, (0.67, 1, 1.11), strict=True):
        rounds = 4 if loop[1] > 1000 else 12
        own = run(bench, loop, rounds, SHUNT_DEVICES="cpu")
        plain = run(bench, ("plain_stencil", *loop[1:]), rounds)
        check(loop, own, plain)
        yield against(f"{title_of(loop)}, CPU only", own, "a plain loop", plain, target)


def device_time_steps(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    for loop, target in zip((*STENCILS, SOLVER), (0.5, 0.5, 1, 1.5), strict=True):
        name = "CuPy" if loop is SOLVER else "JAX"
        own = run(bench, loop, 8, SHUNT_FORCE="cuda:0")
        other = peer(bench, name.lower(), loop)
        check(loop, own, other)
        yield against(title_of(loop), own, name, other, target)
    tuned = peer(bench, "cupy", ("fused_conjugate_gradients", *SOLVER[1:]))
    check(SOLVER, own, tuned)
    yield against(title_of(SOLVER), own, "CuPy with kernels by hand", tuned, None)


def placed_time_steps(bench: Bench) -> Iterator[Row]:
    """Four rounds of a new process together, with the profile and the kernels stored."""
    bench.need_cuda()
    for loop in (*STENCILS, SOLVER):
        forced = run(bench, loop, 2, SHUNT_FORCE="cuda:0")
        totals = {}
        for force in ("cuda:0", "cpu", ""):
            runs = [run(bench, loop, 4, SHUNT_FORCE=force) for _ in range(3)]
            check(loop, runs[0], forced)
            seconds = statistics.median(sum(each["seconds"]) for each in runs)
            name, form = ("forced", f"to {force}") if force else ("shunt", "")
            totals[force] = Timing(name, seconds, details={"runs": runs}, form=form)
        best = min(totals["cuda:0"], totals["cpu"], key=lambda timing: timing.seconds or 0)
        yield versus(f"{title_of(loop)}, 4 times", totals[""], best, 0.8)
