"""One call on several devices: level-3 routines in shares, and factorisations in tiles."""

import json
import os
import sys

import pytest
from test_routines import LEVEL3, PROGRAMS, run

FACTORISATIONS = {"getrf", "gesv", "potrf", "posv"}


def names_with(report, device, reason):
    return {
        row["name"] for row in report["operations"] if row["device"] == device and reason in row["reason"]
    }


def run_on(shunt, group, program, *words, **variables):
    """A call has a row for each of its devices, so they cannot be counted as `run` does."""
    command = [sys.executable, "-B", PROGRAMS / f"{program}.py", *words]
    return shunt.report(*(["--force", group] if group else []), "--", *command, **variables)


@pytest.fixture
def mocks(shunt):
    shunt.use_mock()
    shunt.environment |= {"SHUNT_DEVICES": "cpu,mock", "MOCK_DEVICES": "all,all"}


@pytest.mark.usefixtures("mocks")
def test_level3_is_right_in_shares(shunt):
    report = run_on(shunt, "cpu,mock", "level3", "shares", "scipy", "sdcz")
    for device in ("cpu", "mock:0", "mock:1"):
        assert names_with(report, device, "split over cpu, mock:0, mock:1") == LEVEL3
        assert report.calls(device) == int(report.stdout)


@pytest.mark.usefixtures("mocks")
def test_a_plugin_may_itself_call_blas(shunt):
    script = "import numpy as np; a = np.ones((300, 300)); print((a @ (a + 1)).min())"
    report = shunt.python(script, "--force", "cpu,mock", MOCK_CALLS_BLAS=1, SHUNT_ISOLATE="off")
    assert (report.stdout, report.calls()) == ("600.0\n", 3)


@pytest.mark.usefixtures("mocks")
def test_the_original_finishes_a_share_wherever_its_device_fails(shunt):
    report = run_on(shunt, "cpu,mock:0", "level3", "failing_shares", "scipy", "d", SHUNT_LOG="off")
    assert report.names("original") == {name for name in LEVEL3 if not name.startswith("he")}


def test_level3_is_right_on_two_of_a_kind_and_the_cpu(shunt, device):
    if device == "cpu":
        pytest.skip("one device is no group")
    shunt.environment["POCL_DEVICES"] = "pthread pthread"
    kind = device.split(":")[0]
    group = [
        each["id"] for each in json.loads(shunt("devices", "--json").stdout)["devices"] if kind in each["id"]
    ]
    report = run_on(shunt, f"cpu,{kind}", "level3", "shares", "numpy", "d")
    for each in ("cpu", *group):
        assert report.calls(each, "split over") == int(report.stdout)


@pytest.mark.usefixtures("mocks")
def test_the_programs_own_library_takes_the_hosts_share(shunt):
    shunt("tune", "--quick")
    for file in shunt.cache.glob("profiles/*.json"):
        profile = json.loads(file.read_text())
        for device in profile["devices"]:
            for rate in device["measured"]["rates"] if device["measured"] else []:
                rate["seconds"] = rate["work"] / 1e3
        file.write_text(json.dumps(profile))
    report = run_on(
        shunt, "", "level3", "shares", "scipy", "dz", SHUNT_REPRODUCIBLE=1, SHUNT_DEVICES="cpu,mock:0"
    )
    shunt.needs("a second core", len(os.sched_getaffinity(0)) > 1)
    assert names_with(report, "original", "split over original, mock:0") == LEVEL3


@pytest.mark.parametrize(
    "variables",
    [
        {"MOCK_DEVICES": "gemm"},
        {"MOCK_DEVICES": "gemm trsm syrk herk,gemm"},
        {"MOCK_DEVICES": "all", "SHUNT_MEMORY_LIMIT": "700K"},
    ],
    ids=["only_products", "two_devices", "too_small"],
)
@pytest.mark.usefixtures("mocks")
def test_factorisations_run_in_tiles(shunt, variables):
    report = run_on(shunt, "mock", "lapack", "factorisations", "scipy", "sdcz", 531, **variables)
    for device in ("cpu", *(f"mock:{i}" for i in range(1 + variables["MOCK_DEVICES"].count(",")))):
        assert names_with(report, device, "in tiles") == FACTORISATIONS
    assert report.calls("original") == 0
    assert "SHUNT_MEMORY_LIMIT" not in variables or report["devices"][0]["peak_bytes"] <= 700 << 10


def test_factorisations_run_in_tiles_on_a_real_device_that_is_too_small(shunt, device):
    if device == "cpu":
        pytest.skip("it has no limit")
    report = run_on(shunt, device, "lapack", "factorisations", "numpy", "d", 531, SHUNT_MEMORY_LIMIT="1M")
    assert names_with(report, device, "in tiles") == FACTORISATIONS
    assert report.calls("original") == 0


@pytest.mark.parametrize("abilities", ["all", "gemm"])
def test_a_limit_too_small_for_a_tile_leaves_a_factorisation_to_the_original(shunt, abilities):
    report = run(
        shunt,
        "mock:0",
        "lapack",
        "factorisations",
        "scipy",
        "d",
        300,
        MOCK_DEVICES=abilities,
        SHUNT_MEMORY_LIMIT="1K",
    )
    assert report.calls("original", "too large for the memory") == report.calls()


def test_tiles_leave_troubled_matrices_to_the_original(shunt):
    report = run(
        shunt, "mock:0", "lapack", "troubled", "scipy", "d", 300, MOCK_DEVICES="gemm", OPENBLAS_NUM_THREADS=1
    )
    assert report.calls("original") == report.calls()
    assert report.calls("original", "singular") > 0 < report.calls("original", "positive definite")


@pytest.mark.usefixtures("mocks")
def test_tiles_are_right_wherever_the_device_fails(shunt):
    report = run_on(
        shunt, "mock", "lapack", "failing_devices", "scipy", "d", 400, MOCK_DEVICES="gemm", SHUNT_LOG="off"
    )
    assert sum(row["count"] for row in report["failovers"]) == 27
