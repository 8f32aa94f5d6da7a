"""The benchmark command's files and errors. No time is asserted."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

BENCH = Path(__file__).parents[2] / "bench"
sys.path.insert(0, str(BENCH))

import array_library  # noqa: E402
import ceilings  # noqa: E402
import files  # noqa: E402
import harness  # noqa: E402
from results import Row, Timing, against, duration, versus  # noqa: E402

DEVICES = [{"id": "cpu", "name": "A <fast> & | CPU", "compute_units": 2, "driver": "none", "used": True}]
NO_RESULT = json.dumps(
    {"version": 1, "devices": [], "rows": [{"work": "w", "result": None, "own": None, "peer": None}]}
)


@pytest.fixture
def bench(shunt):
    return lambda *words, **options: shunt.execute(sys.executable, "-B", BENCH / "run.py", *words, **options)


def test_the_limit_is_the_slowest_ceiling_of_the_best_device():
    def device(name, flops, link=None):
        rate = {"operation": "gemm", "dtype": "float64", "work": flops, "seconds": 1}
        measured = {"rates": [rate], "memory_bytes_per_second": 1e12, "link": link}
        return {"id": name, "used": True, "measured": measured}

    link = {f"{way}_bytes_per_second": 1e10 for way in ("upload", "download", "both")}
    machine = ceilings.Ceilings([device("cpu", 1e11), device("cuda:0", 1e13, link)])
    assert machine.host_to_host(ceilings.routine("dgemm", 100)) == pytest.approx(2e6 / 1e11)
    assert machine.host_to_host(ceilings.routine("dgemm", 1000)) == pytest.approx(24e6 / 1e10)
    assert machine.host_to_host(ceilings.routine("dgemm", 100_000)) == pytest.approx(2e15 / 1e13)


def test_each_setting_of_nvblas_keeps_its_own_file(shunt, monkeypatch):
    monkeypatch.setattr(harness.ctypes.util, "find_library", lambda name: f"lib{name}.so")
    bench = harness.Bench.__new__(harness.Bench)
    bench.scratch, bench.has_cuda = shunt.folder, True
    settings = list(bench.nvblas_settings(2048))
    assert len({Path(each["NVBLAS_CONFIG_FILE"]).read_text() for each in settings}) == 6


def test_the_fastest_form_of_a_peer_counts_and_is_named():
    forms = {"slow": 6.0, "quick": 2.0, "middling": 4.0}
    lines = [json.dumps({"name": "w", "form": form, "median": forms[form], "error": 0}) for form in forms]
    bench = SimpleNamespace(output_of=lambda command: "\n".join(lines))
    row = against("work", {"median": 1.0}, "Peer", array_library.results_of(bench, [])["w"], 1)
    assert row.result == "2.00x Peer, quick: 1.00 s against 2.00 s"


def test_a_duration_has_three_digits():
    seconds = [12e-6, 340e-6, 0.9997e-3, 0.0423, 0.5, 0.9999, 1234]
    assert [duration(each) for each in seconds] == [
        "12.0 us",
        "340 us",
        "1.00 ms",
        "42.3 ms",
        "500 ms",
        "1.00 s",
        "1234 s",
    ]


def test_two_results_are_compared_row_by_row(shunt, bench):
    for name, seconds, other in (("old", 2.0, "gone"), ("new", 0.5, "added")):
        (shunt.folder / name).mkdir()
        row = versus("a | <b>", Timing("shunt", seconds, 3, 5), Timing("Peer", 4.0), 4, limit=0.25)
        files.write(shunt.folder / name, DEVICES, [row, Row(other, "fine")])
    table = (shunt.folder / "new/results.md").read_text()
    assert (
        r"| a \| <b> | 8.00x Peer: 500 ms against 4.00 s | 250 ms, 50% reached |  | cold 5.00 s, warm"
        in table
    )
    texts = [each.text for each in ElementTree.parse(shunt.folder / "new/results.svg").iter()]
    assert {"a | <b>, against Peer", "8x", "cpu: A <fast> & | CPU, 2 units, none"} <= set(texts)
    lines = bench("--compare", "old", "new/results.json").stdout.splitlines()
    assert lines[-3].endswith("| 4.00x | 4.00x | 4x: met (before, 4x: MISSED) |")
    assert lines[-2:] == ["| gone | fine | not run |  |  |  |", "| added | not run | fine |  |  |  |"]


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}', NO_RESULT, None])
def test_a_file_that_is_no_result_is_named(shunt, bench, text):
    if text is not None:
        (shunt.folder / "odd.json").write_text(text)
    error = bench("--compare", "odd.json", "odd.json", status=1).stderr
    assert error.startswith("shunt-bench: ")
    assert "odd.json" in error


def test_a_failure_ends_one_benchmark_and_an_absent_peer_is_named(shunt, bench):
    (shunt.folder / "tree/bench").mkdir(parents=True)
    (shunt.folder / "tree/bin").symlink_to(shunt.tree / "bin")
    (shunt.folder / "tree/bench/bench_dgemm").symlink_to(shunt.parts / "bench/bench_dgemm")
    liar = shunt.folder / "tree/bench/bench_planner"
    liar.write_text("""#!/bin/sh\necho '{"seconds": [1], "error": 1}'""")
    liar.chmod(0o755)
    needy = shunt.folder / "tree/bench/bench_loops"
    needy.write_text("#!/bin/sh\necho 'libgomp.so.1: cannot open shared object file' >&2; exit 127")
    needy.chmod(0o755)
    names = ("planning", "host_loops", "dgemm")
    done = bench("tree", "--only", *names, "--largest", 1024, status=1, CUDA_VISIBLE_DEVICES="")
    assert done.stderr == "shunt-bench: these failed: planning\n"
    failed, skipped, nvblas, openblas = json.loads((shunt.folder / "bench-results/results.json").read_text())[
        "rows"
    ]
    assert skipped["result"] == "skipped: libgomp.so.1 is not here"
    assert "gave a wrong result" in failed["result"]
    assert "NVBLAS skipped" in nvblas["result"]
    own = openblas["own"]
    assert min(openblas["limit"], openblas["peer"]["seconds"], own["cold_process"], own["warm_process"]) > 0
