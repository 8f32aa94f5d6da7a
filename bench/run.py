"""Runs each benchmark beside its peers and its limit, and checks the results.

It prints a line for each, and writes results.json, the table results.md and the chart results.svg.
"""

import argparse
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import files
from array_library import cuda_graphs, device_arrays, host_arrays, precision
from decisions import decisions, factorisations_in_tiles, what_if
from distributed import one_row, predicted_scaling, rank_products, sharded_products
from harness import Absence, Bench, Failure
from host_to_host import black_scholes, dgemm, huge_dgemm, numpy_matmul
from isolation import exit_delay, forked_workers, isolated_dgemm, isolated_time_steps
from numpy_programs import npbench, npbench_never_slower, npbench_products, numpy_examples
from overheads import calibration, small_calls
from own_loops import device_loops, host_loops, whole_jobs
from placement import memory_limit, planning, reused_array
from results import Row
from survival import survival
from time_steps import device_time_steps, host_time_steps, placed_time_steps
from transforms import device_transforms, host_transforms
from unchanged import (
    lapack,
    level3,
    linpack_fits,
    linpack_never_slower,
    more_lapack,
    never_slower,
    r_fits,
    reference_blas,
    result_checks,
)
from unchanged_python import numpy_calls, numpy_linalg, numpy_memory, numpy_overheads, while_a_device_starts
from whole_programs import examples, examples_never_slower

BENCHMARKS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    function.__name__: function
    for function in (
        *(dgemm, huge_dgemm, numpy_matmul, black_scholes, small_calls, calibration),
        *(
            lapack,
            more_lapack,
            r_fits,
            linpack_fits,
            result_checks,
            level3,
            reference_blas,
            never_slower,
            linpack_never_slower,
            examples,
            examples_never_slower,
        ),
        *(numpy_linalg, numpy_calls, while_a_device_starts, numpy_overheads, numpy_memory),
        *(npbench, npbench_products, npbench_never_slower, numpy_examples),
        *(device_arrays, host_arrays, precision, cuda_graphs, whole_jobs, device_loops, host_loops),
        *(host_time_steps, device_time_steps, placed_time_steps),
        *(host_transforms, device_transforms),
        *(isolated_dgemm, isolated_time_steps, exit_delay, forked_workers),
        *(planning, memory_limit, reused_array, decisions, what_if, factorisations_in_tiles, survival),
        *(rank_products, one_row, sharded_products, predicted_scaling),
    )
}

EPILOGUE = """examples:
  %(prog)s --only dgemm lapack --largest 2048 --output before
  %(prog)s --compare before after

The exit status is 1 if a program fails or a result is wrong. A missed aim is only marked."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "shunt-bench",
        description=__doc__,
        epilog=EPILOGUE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tree", type=Path, nargs="?", help="a build tree or an installed one; the default is this one")
    add(
        "--only",
        nargs="+",
        choices=BENCHMARKS,
        default=list(BENCHMARKS),
        metavar="NAME",
        help=", ".join(BENCHMARKS),
    )
    add(
        "--output",
        type=Path,
        default=Path("bench-results"),
        metavar="FOLDER",
        help="the default is bench-results",
    )
    add("--npbench", type=Path, metavar="FOLDER", help="a clone of NPBench, for the benchmarks of that name")
    add("--routines", default=".", metavar="PATTERN", help="those that never_slower tries")
    add(
        "--largest",
        type=int,
        default=8192,
        metavar="SIZE",
        help="of the matrices in the benchmarks of products, BLAS and LAPACK",
    )
    add(
        "--compare",
        nargs=2,
        type=Path,
        metavar=("OLD", "NEW"),
        help="print two results side by side, and run nothing",
    )
    arguments = parser.parse_args()
    if arguments.largest < 1024:
        parser.error(f"--largest {arguments.largest}: expected at least 1024")
    if arguments.npbench and not (arguments.npbench / "bench_info").is_dir():
        parser.error(f"--npbench {arguments.npbench}: expected the folder of NPBench, which has bench_info")
    try:
        re.compile(arguments.routines)
    except re.error as failure:
        parser.error(f"--routines {arguments.routines}: {failure}")
    return arguments


def default_tree() -> Path:
    here = Path(__file__).resolve().parent
    is_installed = (here / "bench_dgemm").exists()
    return here.parents[2] if is_installed else here.parent / "build/release"


def rows_of(name: str, bench: Bench, failures: list[str]) -> Iterator[Row]:
    """A failure ends one benchmark, and the others go on."""
    try:
        yield from BENCHMARKS[name](bench)
    except Absence as absence:
        yield Row(name, str(absence))
    except Exception as failure:
        failures.append(name)
        yield Row(name, f"FAILED: {failure if isinstance(failure, Failure) else traceback.format_exc()}")


def run(arguments: argparse.Namespace) -> None:
    tree = (arguments.tree or default_tree()).resolve()
    if str(arguments.tree) in BENCHMARKS and not tree.exists():
        raise Failure(f"to run one benchmark, write --only {arguments.tree}")
    if not (tree / "bin/shunt").exists():
        raise Failure(f"there is no bin/shunt in {tree}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    failures: list[str] = []
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(tree, Path(scratch), arguments.routines, arguments.largest, arguments.npbench)
        # A run that is cut short keeps what it has found, and leaves nothing of an earlier one.
        files.write(arguments.output, bench.devices, rows)
        print(*files.describe(bench.devices), sep="\n")
        for name in dict.fromkeys(arguments.only):
            for row in rows_of(name, bench, failures):
                row.benchmark = name
                rows.append(row)
                print(files.line_of(row), flush=True)
                files.write(arguments.output, bench.devices, rows)
    if failures:
        raise Failure(f"these failed: {', '.join(failures)}")


def main() -> None:
    arguments = parse_arguments()
    try:
        if arguments.compare:
            print(files.comparison(*arguments.compare), end="")
        else:
            run(arguments)
    except (Failure, OSError) as failure:
        sys.exit(f"shunt-bench: {failure}")


if __name__ == "__main__":
    main()
