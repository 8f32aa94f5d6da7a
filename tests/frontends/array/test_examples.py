"""Each example checks itself against a plain loop, and fails if they differ."""

import pytest

SIZES = {
    "attention": 700,
    "heat": 130,
    "kmeans": 3000,
    "logistic_regression": 2000,
    "monte_carlo": 3000,
    "nbody": 1001,
}


@pytest.mark.parametrize("name", SIZES)
def test_an_example_agrees_with_its_plain_loop(shunt, device, name):
    report = shunt.report("--force", device, "--", shunt.tree / "examples" / name, SIZES[name])
    assert "largest difference" in report.stdout
    assert report.calls(device) > 0
    assert report.names("cpu") <= {"gesv"} or device == "cpu"
