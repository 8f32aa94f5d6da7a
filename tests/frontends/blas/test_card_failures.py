"""What goes wrong with a real CUDA card."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

CARD = [sys.executable, Path(__file__).with_name("programs") / "card.py"]


@pytest.fixture(autouse=True)
def needs_a_card(cuda_is_present):
    if not cuda_is_present:
        pytest.skip("there is no CUDA device")


def run_on_the_card(shunt, *words):
    done = shunt("run", "--force", "cuda:0", "--report=report.json", "--", *CARD, *words)
    return json.loads((shunt.folder / "report.json").read_text()), done.stderr


@pytest.mark.parametrize(
    "way",
    [
        "poison",
        "reset",
        "capture_a_graph",
        "hide_the_cards",
        "use_it_in_a_child",
        "take_the_memory_back",
        "use_pytorch",
        "use_cupy",
    ],
)
def test_the_program_and_shunt_use_the_card_without_meeting(shunt, way):
    if module := {"use_pytorch": "torch", "use_cupy": "cupy"}.get(way):
        shunt.needs(module, importlib.util.find_spec(module))
    report = shunt.report("--force", "cuda:0", "--", *CARD, way)
    assert report.calls("cuda:0") == report.calls() >= 3


def test_a_poisoned_context_in_the_program_costs_one_warning_and_no_answer(shunt):
    shunt.environment["SHUNT_ISOLATE"] = "off"
    report, warnings = run_on_the_card(shunt, "poison")
    assert warnings.count("shunt:") == len(report["failovers"]) == 1
    assert sum(row["calls"] for row in report["operations"] if row["device"] == "cuda:0") == 1


@pytest.mark.parametrize(("spare_mebibytes", "has_room_to_start"), [(1200, True), (100, False)])
def test_a_card_that_another_process_has_nearly_filled(shunt, spare_mebibytes, has_room_to_start):
    words = [*CARD, "fill", str(spare_mebibytes << 20)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        assert other.stdout.readline() == "full\n"
        report, _ = run_on_the_card(shunt, "multiply", 7000)
    assert any(row["device"] == "cuda:0" for row in report["operations"]) == has_room_to_start
    assert bool(report["failovers"]) != has_room_to_start
