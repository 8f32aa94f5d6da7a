"""Products and exchanges over several ranks and several devices."""

import json
import os
import shutil
from collections.abc import Iterator

from harness import Absence, Bench, Command
from results import Row, duration

SCHEDULES = {"all_gather": "All-gather + GEMM", "reduce_scatter": "GEMM + reduce-scatter"}
TRANSPORTS = {"shared memory": "self,vader", "loopback TCP": "self,tcp"}
NVLINK_BYTES_PER_SECOND = 370e9  # made up: about 80% of an H100's nominal rate in one direction


def need_mpi(bench: Bench) -> None:
    if shutil.which("mpirun") is None or not (bench.programs / "bench_ranks").exists():
        raise Absence("skipped: Open MPI is not here")


def job(bench: Bench, ranks: int, words: Command, transport: str, **variables: str) -> dict[str, float]:
    parameters = {
        "pml": "ob1",
        "btl": TRANSPORTS[transport],
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
    }
    variables |= {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
    start: Command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", ranks]
    output = bench.output_of([*start, bench.programs / "bench_ranks", *words], **variables)
    seconds: dict[str, float] = json.loads(output.splitlines()[-1])
    return seconds


def rank_products(bench: Bench) -> Iterator[Row]:
    need_mpi(bench)
    for ranks in (2, 4):
        if ranks > len(os.sched_getaffinity(0)):
            yield Row(f"Products over {ranks} ranks", "skipped: there are fewer cores")
            continue
        for schedule, name in SCHEDULES.items():
            seconds = job(bench, ranks, [schedule, bench.largest, 5], "shared memory", SHUNT_DEVICES="cpu")
            share, gain = (seconds[peer] / seconds["schedule"] for peer in ("local", "collective"))
            text = f"{duration(seconds['schedule'])}: {share:.0%} of the local products' speed, "
            text += f"{gain:.2f}x that of a collective and a product in turn"
            work = f"{name} {bench.largest}, {ranks} ranks"
            yield Row(work, text, "85%, over 1x", share >= 0.85 and gain > 1, seconds)


def one_row(bench: Bench) -> Iterator[Row]:
    need_mpi(bench)
    for transport in TRANSPORTS:
        seconds = job(bench, 2, ["row", "cuda" if bench.has_cuda else "cpu", 21], transport)
        micro = {name: value * 1e6 for name, value in seconds.items()}
        ratio = micro["host"] / micro["bare"]
        text = f"{micro['host']:.1f} us, {ratio:.2f}x MPI_Sendrecv's {micro['bare']:.1f} us"
        yield Row(f"One row, {transport}", text, "2x", ratio <= 2, seconds)
        if bench.has_cuda:
            for way, ranks in (("device", "both ranks"), ("one_device", "one rank")):
                more = micro[way] - micro["host"]
                yield Row(
                    f"  on the card at {ranks}, {transport}", f"{more:.1f} us more", "40 us", more <= 40
                )
            more = micro["kernel"] - micro["host"]
            yield Row(f"  both ranks' kernels with no copy, {transport}", f"{more:.1f} us more")


def sharded_products(bench: Bench) -> Iterator[Row]:
    bench.need_cuda()
    for count in (2, 4):
        group = ",".join(f"cuda:{index}" for index in range(count))
        command: Command = [bench.programs / "bench_shards", group, 16384, 8192]
        seconds = json.loads(bench.output_of(command, SHUNT_PLUGIN_OPTIONS=f"cuda.devices_per_card={count}"))
        for schedule, name in SCHEDULES.items():
            share = seconds["undivided"] / seconds[schedule]
            text = f"{duration(seconds[schedule])}: {share:.0%} of the undivided product's speed"
            yield Row(f"{name}, a card as {count}", text, "80%", share >= 0.8, seconds)


def predicted_scaling(bench: Bench) -> Iterator[Row]:
    command: Command = [bench.programs / "bench_scaling", bench.profiles / "h100.json"]
    for links, rate in (("NVLink", NVLINK_BYTES_PER_SECOND), ("no peer links", 0)):
        seconds = {gpus: json.loads(bench.output_of([*command, gpus, 16384, rate])) for gpus in (1, 2, 4, 8)}
        for schedule, name in SCHEDULES.items():
            gains = ", ".join(f"{seconds[1][schedule] / seconds[n][schedule]:.1f}x on {n}" for n in (2, 4, 8))
            yield Row(f"{name}, {links}", f"predicted: {gains}")
