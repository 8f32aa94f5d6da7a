"""The manual's tables and chart come from bench/figures.json, and a run updates that file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "bench"))

import files  # noqa: E402
import publish  # noqa: E402
from results import Row, Timing, versus  # noqa: E402
from run import BENCHMARKS  # noqa: E402

CPU = {"id": "cpu", "name": "A CPU", "compute_units": 2, "driver": "none", "used": True}
H100 = CPU | {"id": "cuda:0", "name": "NVIDIA H100 80GB HBM3"}


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    (tmp_path / "docs").mkdir()
    for path in (publish.PAGE, publish.CHART):
        shutil.copy(ROOT / path, tmp_path / path)
    return tmp_path


def publish_run(root, devices, benchmark, rows, machine):
    for row in rows:
        row.benchmark = benchmark
    files.write(root, devices, rows)
    words = [sys.executable, "-B", root / "bench/publish.py", root, "--machine", machine]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def new_lines(root, path):
    old = (ROOT / path).read_text().splitlines()
    return [line for line in (root / path).read_text().splitlines() if line not in old]


def test_the_page_and_the_chart_are_what_the_figures_generate():
    for path, text in publish.generated(ROOT, *publish.load(ROOT / publish.FIGURES)).items():
        assert path.read_text() == text, f"{path.name} is out of date: run bench/publish.py"


def test_each_figure_has_a_benchmark_that_the_page_names():
    _, figures = publish.load(ROOT / publish.FIGURES)
    page = (ROOT / publish.PAGE).read_text()
    for benchmark in {figure.source[0] for figure in figures}:
        assert benchmark in BENCHMARKS
        assert f"`{benchmark}`" in page


def test_a_run_replaces_its_figures_in_the_file_the_page_and_the_chart(copy):
    row = versus("dgesv 8192", Timing("shunt", 0.125), Timing("OpenBLAS", 0.0625, form="by rows"))
    assert publish_run(copy, [CPU, H100], "lapack", [row], "H100").returncode == 0
    (line,) = new_lines(copy, publish.FIGURES)
    assert '"machine": "H100"' in line
    assert (
        "\n| `dgesv` 8192 | 125 ms | OpenBLAS, by rows | 62.5 ms | 0.50x |"
        in (copy / publish.PAGE).read_text()
    )
    assert ">0.5x<" in (copy / publish.CHART).read_text()


@pytest.mark.parametrize(("devices", "machine"), [([CPU], "Two cores"), ([CPU, H100], "H100")])
def test_figures_with_a_gpu_and_without_are_kept_apart(copy, devices, machine):
    publish_run(copy, devices, "never_slower", [Row("Every routine", "fine")], machine)
    assert (copy / publish.PAGE).read_text().count("| fine |") == 1
    assert new_lines(copy, publish.PAGE) == [f"| BLAS and LAPACK calls | fine | {machine} |"]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("lapack", versus("dgesv 8192", Timing("shunt", 1), Timing("OpenBLAS", None))),
        ("decisions", Row("CPU and card together", "skipped: in no case are they within 2x")),
    ],
)
def test_a_figure_that_was_skipped_is_kept_and_named(copy, name, row):
    done = publish_run(copy, [CPU, H100], name, [row], "H100")
    assert f"kept, because the run lacks it: {name} / {row.work}" in done.stdout
    assert not new_lines(copy, publish.FIGURES)


@pytest.mark.parametrize(
    ("devices", "machine"),
    [([CPU, H100], "H200"), ([CPU, H100], "Two cores"), ([CPU], "H100"), ([CPU], "Unheard of")],
)
def test_a_run_from_another_machine_is_refused(copy, devices, machine):
    done = publish_run(copy, devices, "never_slower", [Row("Every routine", "fine")], machine)
    assert done.stderr.startswith(f"publish.py: --machine {machine}: ")
    assert not new_lines(copy, publish.FIGURES)


def test_a_table_with_no_place_on_the_page_is_refused(copy):
    page = copy / publish.PAGE
    page.write_text(page.read_text().replace("<!-- table: lapack -->\n", ""))
    done = publish_run(copy, [CPU], "lapack", [], "Two cores")
    assert done.returncode == 1
    assert done.stderr.endswith(": lapack\n")
