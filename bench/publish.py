"""Rewrites the tables of docs/benchmarks.md and the chart docs/headline.svg from bench/figures.json.

Given the results of a run, it first copies their figures into that file.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import files
from chart import chart_of
from harness import Failure
from results import Row, duration, factor

ROOT = Path(__file__).resolve().parents[1]
FIGURES = Path("bench/figures.json")
PAGE = Path("docs/benchmarks.md")
CHART = Path("docs/headline.svg")
TABLE = re.compile(r"^(<!-- table: (\w+) -->\n)(?:\|.*\n)*", re.MULTILINE)


@dataclass
class Machine:
    gpu: str  # a part of its card's name; empty if it has none
    hardware: str
    system: str


@dataclass
class Figure:
    """One row of a table."""

    table: str
    label: str
    source: list[str]  # the benchmark, the work and the peer, as a run names them
    machine: str  # empty for a figure that depends on none
    cells: dict[str, str]  # by column, as text, so that each keeps the digits that it was measured to
    bar: str = ""  # its label in the chart, if it is there


def load(file: Path) -> tuple[dict[str, Machine], list[Figure]]:
    try:
        stored = json.loads(file.read_bytes())
        machines = {name: Machine(**fields) for name, fields in stored["machines"].items()}
        figures = [Figure(**fields) for fields in stored["figures"]]
    except (ValueError, KeyError, TypeError, AttributeError) as failure:
        raise Failure(f"{file} is not a file of figures: {failure!r}") from failure
    if unknown := {figure.machine for figure in figures} - {"", *machines}:
        raise Failure(f"{file} has figures from machines that it does not list: {', '.join(sorted(unknown))}")
    return machines, figures


def json_of(machines: dict[str, Machine], figures: list[Figure]) -> str:
    """A line for each figure, so that a diff shows which changed."""
    listed = json.dumps({name: asdict(machine) for name, machine in machines.items()}, indent=1)
    lines = [
        json.dumps({key: value for key, value in asdict(figure).items() if value or key != "bar"})
        for figure in figures
    ]
    return f'{{"machines": {listed},\n"figures": [\n ' + ",\n ".join(lines) + "\n]}\n"


def cells_of(row: Row) -> dict[str, str]:
    """Every column that a row can fill."""
    if row.result.startswith("skipped"):
        return {}
    cells = {"Result": row.result}
    times: dict[str, float | None] = {}
    if own := row.own:
        times |= {"shunt": own.seconds, "Whole process": own.warm_process}
        times |= {"With a profile": own.first_calls.get("warm"), "With none": own.first_calls.get("cold")}
        if row.limit and own.seconds:
            cells["Share of the limit"] = f"{row.limit / own.seconds:.0%}"
    if (peer := row.peer) and row.ratio:
        cells |= {"Peer": peer.title, "Speed-up": factor(row.ratio)}
        times |= {"Peer's time": peer.seconds, "Peer's process": peer.warm_process}
        times["Peer's first call"] = peer.first_calls.get(peer.name)
    return cells | {column: duration(seconds) for column, seconds in times.items() if seconds} | row.cells


def update(machines: dict[str, Machine], figures: list[Figure], results: Path, machine: str) -> None:
    """A run with a GPU replaces the figures from any machine with one, and a run without one the others."""
    if machine not in machines:
        raise Failure(f"--machine {machine}: expected one of {', '.join(machines)}, or add it to {FIGURES}")
    devices, rows = files.read(results)
    gpu, cards = machines[machine].gpu, [device for device in devices if device.startswith("cuda")]
    if bool(gpu) != bool(cards) or not all(gpu in card for card in cards):
        raise Failure(f"--machine {machine}: that run had other devices: {'; '.join(devices)}")
    ran = {benchmark for benchmark, _, _ in rows}
    for figure in figures:
        benchmark, work, peer = figure.source
        if benchmark not in ran or (figure.machine and bool(machines[figure.machine].gpu) != bool(gpu)):
            continue
        row = rows.get((benchmark, work, peer))
        found = cells_of(row) if row else {}
        # All or nothing, or a ratio would stand beside the times of another run.
        if found.keys() >= figure.cells.keys():
            figure.cells = {column: found[column] for column in figure.cells}
            figure.machine = figure.machine and machine
        else:
            print(f"kept, because the run lacks it: {' / '.join(filter(None, figure.source))}")


def table_of(figures: list[Figure]) -> str:
    """Rows and columns that have not been measured yet are left out."""
    measured = [figure for figure in figures if any(figure.cells.values())]
    if not measured:
        return ""
    named = dict.fromkeys(column for figure in measured for column in figure.cells)
    columns = [column for column in named if any(figure.cells.get(column) for figure in measured)]
    head = ["Work", *columns]
    rows = [[figure.label, *(figure.cells.get(column, "") for column in columns)] for figure in measured]
    if len({figure.machine for figure in measured}) > 1:
        head.append("Machine")
        rows = [[*row, figure.machine] for row, figure in zip(rows, measured, strict=True)]
    elif measured[0].machine:
        head[0] = f"Work ({measured[0].machine})"
    return files.markdown([head, *rows])


def page_of(page: str, machines: dict[str, Machine], figures: list[Figure]) -> str:
    names = {figure.table for figure in figures}
    tables = {name: table_of([figure for figure in figures if figure.table == name]) for name in names}
    listed = [[name, machine.hardware, machine.system] for name, machine in machines.items()]
    tables["machines"] = files.markdown([["Machine", "Hardware", "System"], *listed])
    if odd := tables.keys() ^ {name for _, name in TABLE.findall(page)}:
        raise Failure(f"these tables are in only one of {FIGURES} and {PAGE}: {', '.join(sorted(odd))}")
    return TABLE.sub(lambda marker: marker[1] + tables[marker[2]], page)


def headline_of(machines: dict[str, Machine], figures: list[Figure]) -> str:
    shown = [figure for figure in figures if figure.bar and figure.cells.get("Speed-up")]
    bars = [(each.bar, each.cells["Peer"], float(each.cells["Speed-up"].removesuffix("x"))) for each in shown]
    hosts = " or ".join(dict.fromkeys(machines[figure.machine].hardware for figure in shown))
    return chart_of(bars, [hosts, "float64, from host memory to host memory, once the device has started"])


def generated(root: Path, machines: dict[str, Machine], figures: list[Figure]) -> dict[Path, str]:
    return {
        root / FIGURES: json_of(machines, figures),
        root / PAGE: page_of((root / PAGE).read_text(encoding="utf-8"), machines, figures),
        root / CHART: headline_of(machines, figures),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", help="a run's folder, or its results.json")
    parser.add_argument("--machine", metavar="NAME", help=f"the one in {FIGURES} that made the run")
    arguments = parser.parse_args()
    if bool(arguments.results) != bool(arguments.machine):
        parser.error("give both the results and --machine, or neither")
    try:
        machines, figures = load(ROOT / FIGURES)
        if arguments.results:
            update(machines, figures, arguments.results, arguments.machine)
        for path, text in generated(ROOT, machines, figures).items():
            path.write_text(text, encoding="utf-8")
    except (Failure, OSError) as failure:
        sys.exit(f"publish.py: {failure}")


if __name__ == "__main__":
    main()
