"""How good the planner's choices and predictions are, against what then happens."""

import copy
import json
import statistics
from collections.abc import Iterator
from typing import Any

from harness import Bench
from results import Row, Timing, duration, versus
from unchanged import Callers

CARD = "cuda:0"
TURN_SECONDS = 0.05
CALLS = {
    "dgemm": (32, 256, 1024, 4096, 8192),
    "sgemm": (512, 2048),
    "dsyrk": (768, 4096),
    "dpotrf": (256, 1024, 4096),
    "dgesv": (128, 2048),
    "dsyevd": (96, 1024),
}
# None has a size that `shunt tune` times.
FOREIGN_CALLS = (
    ("dgemm", 6000),
    ("dgemm", 3000),
    ("dsyrk", 5000),
    ("dpotrf", 6000),
    ("dgesv", 5000),
    ("dsyevd", 1500),
)

Case = dict[str, Any]


def routine_cases(bench: Bench, errors: list[float]) -> Iterator[Case]:
    callers = Callers(bench)
    with (
        callers.start(bench.shunt, "run", f"--report={callers.report}", "--") as own,
        callers.start(bench.shunt, "run", "--force", CARD, "--") as forced,
    ):
        own.time("dgemm", 4096, 2)  # the device starts
        for routine, sizes in CALLS.items():
            for size in sizes:
                own.time(routine, size, 0.4)  # its library loads, and its time is learnt
                forced.time(routine, size)
                times: dict[str, list[float]] = {"": [], "cpu": [], CARD: []}
                for _ in range(3):
                    times[""].append(own.time(routine, size, TURN_SECONDS))
                    times[CARD].append(forced.time(routine, size, TURN_SECONDS))
                    if not times["cpu"] or times["cpu"][0] < 4 * times[CARD][0]:
                        times["cpu"].append(own.time(routine, size, TURN_SECONDS, "direct"))
                seconds = {placement: statistics.median(each) for placement, each in times.items()}
                yield {"name": f"{routine} {size}", "seconds": seconds}
    for row in json.loads(callers.report.read_text())["operations"]:
        if row["predicted_seconds"] > 0 and row["seconds"] > 1e-3 * row["calls"]:
            errors.append(abs(row["predicted_seconds"] / row["seconds"] - 1))


def decisions(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    lines = bench.output_of([bench.programs / "bench_cases", "*", "cpu", CARD]).splitlines()
    cases: list[Case] = [json.loads(line) for line in lines]
    errors = [abs(case["predicted_over_measured"] - 1) for case in cases if case["seconds"][""] > 1e-3]
    cases += routine_cases(bench, errors)
    for case in cases:
        own, cpu, card = (case["seconds"][placement] for placement in ("", "cpu", CARD))
        case |= {"ratio": own / min(cpu, card), "is_close": 0.5 <= cpu / card <= 2 and own > 1e-3}
        text = f"{case['ratio']:.2f}x: {duration(own)}; the CPU {duration(cpu)}, the card {duration(card)}"
        yield Row(
            f"  {case['name']}", text + (f", on {case['devices']}" if "devices" in case else ""), details=case
        )

    mean = statistics.geometric_mean(case["ratio"] for case in cases)
    worst = max(cases, key=lambda case: case["ratio"])
    text = f"{mean:.2f}x, geometric mean of {len(cases)}"
    yield Row("Automatic against forced", text, "1.05x", mean <= 1.05)
    yield Row("  the worst", f"{worst['ratio']:.2f}x, {worst['name']}", "1.25x", worst["ratio"] <= 1.25)
    error = statistics.median(errors)
    yield Row(
        "Predictions over 1 ms",
        f"median error {error:.0%} of {len(errors)}",
        "15%",
        error <= 0.15,
        {"errors": errors},
    )
    close = [case for case in cases if case["is_close"]]
    if not close:
        yield Row("CPU and card together", "skipped: in no case are they within 2x of each other")
        return
    # What one device gains on itself is noise.
    shared = [case for case in close if " and " in case.get("devices", "")]
    if not shared:
        yield Row("CPU and card together", f"none of {len(close)} within 2x used both", "1.25x", False)
        return
    best = min(shared, key=lambda case: case["ratio"])
    text = f"{1 / best['ratio']:.2f}x the better one, {best['name']}: "
    text += f"the best of {len(shared)} that used both, of {len(close)} within 2x"
    yield Row("CPU and card together", text, "1.25x", 1 / best["ratio"] >= 1.25)


def what_if(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    # The benchmarks after this one must not find the machine tuned.
    bench = copy.copy(bench)
    bench.environment = bench.environment | {"SHUNT_CACHE_DIR": str(bench.scratch / "tuned")}
    tuning = json.loads(bench.output_of([bench.shunt, "tune", "--json"]))
    profile = bench.scratch / "profile.json"
    bench.output_of([bench.shunt, "profile", "export", profile])
    for row in tuning["tuned"]:
        text = f"{duration(row['before_seconds'])} to {duration(row['after_seconds'])}: {row['note']}"
        yield Row(f"  tuning {row['work']}", text)

    callers = Callers(bench)
    words = (bench.shunt, "run", f"--report={callers.report}")
    with callers.start(*words, "--what-if", profile, "--", CUDA_VISIBLE_DEVICES="") as hidden:
        for routine, size in FOREIGN_CALLS:
            hidden.time(routine, size)
    predicted = json.loads(callers.report.read_text())["what_if"]["operations"]
    with callers.start(*words, "--") as real:
        for routine, size in FOREIGN_CALLS:
            real.time(routine, size, 1 if size == 6000 and routine == "dgemm" else 0.3)
    measured = json.loads(callers.report.read_text())["operations"]

    def call_seconds(rows: list[Case], member: str) -> dict[str, float]:
        totals: dict[str, tuple[float, int]] = {}
        for row in (row for row in rows if row["device"] == CARD):
            seconds, calls = totals.get(name := f"{row['name']} {row['size']}", (0, 0))
            totals[name] = (seconds + row[member], calls + row["calls"])
        return {name: seconds / calls for name, (seconds, calls) in totals.items()}

    there, here = call_seconds(predicted, "predicted_seconds"), call_seconds(measured, "seconds")
    offloaded = sorted(there.keys() & here.keys())
    if not offloaded:
        yield Row("What if", "no call was both predicted and seen on the card", "within 25%", False)
        return
    for name in offloaded:
        yield Row(f"  {name}", f"{duration(there[name])} predicted, {duration(here[name])} measured")
    ratio = sum(there[name] for name in offloaded) / sum(here[name] for name in offloaded)
    details = {"profile": json.loads(profile.read_text()), "crossovers": tuning["crossovers"]}
    text = f"{ratio:.2f}x the real time of {len(offloaded)} of {len(FOREIGN_CALLS)} calls"
    yield Row("What if", text, "within 25%", abs(ratio - 1) <= 0.25 and there.keys() == here.keys(), details)


def factorisations_in_tiles(bench: Bench) -> Iterator[Row]:
    size = 16_384
    bench.need_cuda()
    callers = Callers(bench)
    limit = str(8 * size**2 // 4)
    with callers.start(
        bench.shunt, "run", f"--report={callers.report}", "--", SHUNT_MEMORY_LIMIT=limit
    ) as own:
        own.time("dgemm", 4096, 2)  # the device starts
        for routine in ("dpotrf", "dgetrf"):
            own.time(routine, size)
            tiled, alone = own.time(routine, size), own.time(routine, size, 0, "direct")
            yield versus(f"{routine} {size} in a quarter", Timing("shunt", tiled), Timing("OpenBLAS", alone))
    rows = json.loads(callers.report.read_text())["operations"]
    tiled_names = sorted({row["name"] for row in rows if "in tiles" in row["reason"]})
    yield Row("  in tiles", ", ".join(tiled_names) or "neither", details={"operations": rows})
