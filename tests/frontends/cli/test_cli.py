import json
import re
import shutil
import signal
import subprocess
import sys

import pytest


def test_devices_lists_the_cpu_and_says_why_a_plugin_is_rejected(shunt):
    shunt.use_mock()
    del shunt.environment["SHUNT_DEVICES"]
    listing = json.loads(shunt("devices", "--json", MOCK_NO_DRIVER=1).stdout)
    cpu = listing["devices"][0]
    assert (cpu["id"], cpu["float64"], cpu["measured"]) == ("cpu", True, None)
    assert {
        "name",
        "memory_bytes",
        "compute_units",
        "compute_capability",
        "float16",
        "bfloat16",
        "driver",
    } < set(cpu)
    assert {"plugin": "mock", "reason": "the mock has no driver"} in listing["rejected"]
    assert "mock: skipped, the mock has no driver\n" in shunt("devices", MOCK_NO_DRIVER=1).stdout


def test_devices_accounts_for_cuda_even_where_it_was_not_built(shunt):
    assert re.search(r"^cuda:(0:| skipped,| not built\.) ", shunt("devices").stdout, re.MULTILINE)


def test_tune_measures_what_the_planner_needs_and_stores_it(shunt, device):
    shunt.environment["SHUNT_DEVICES"] = device
    tuned = json.loads(shunt("tune", "--quick", "--json").stdout)["devices"]
    assert [each["id"] for each in tuned if each["measured"]] == [device]
    measured = next(each["measured"] for each in tuned if each["id"] == device)
    kinds = {(rate["operation"], rate["dtype"]) for rate in measured["rates"]}
    assert kinds == {
        (operation, dtype) for operation in ("gemm", "fused") for dtype in ("float32", "float64")
    }
    figures = [measured["launch_seconds"], measured["memory_bytes_per_second"]]
    if device != "cpu":
        figures += [measured["start_seconds"], measured["preparation_seconds"]["fused"]]
        figures += [
            measured["link"][name]
            for name in ("latency_seconds", "upload_bytes_per_second", "download_bytes_per_second")
        ]
    assert min(figures) > 0
    listed = json.loads(shunt("devices", "--json").stdout)["devices"]
    assert [each["measured"] for each in listed] == [each["measured"] for each in tuned]


def test_a_profile_is_not_used_for_other_hardware(shunt):
    shunt.use_mock()
    shunt("tune", "--quick")
    for hardware, is_measured in (({}, True), ({"MOCK_DEVICES": "gemm"}, False)):
        devices = json.loads(shunt("devices", "--json", **hardware).stdout)["devices"]
        assert bool(next(each for each in devices if each["id"] == "mock:0")["measured"]) == is_measured


def test_tune_fails_if_it_cannot_store(shunt):
    done = shunt("tune", "--quick", status=1, SHUNT_DEVICES="cpu", SHUNT_CACHE_DIR="/dev/null/cache")
    assert 'cannot store its profile in "/dev/null/cache"' in done.stderr


@pytest.mark.parametrize("reproducible", [0, 1])
def test_a_profile_that_cannot_be_stored_names_reproducibility_only_if_that_is_set(shunt, reproducible):
    done = shunt("devices", "--topology", SHUNT_CACHE_DIR="/dev/null/cache", SHUNT_REPRODUCIBLE=reproducible)
    assert "cannot store its profile" in done.stderr
    assert ("SHUNT_REPRODUCIBLE" in done.stderr) == bool(reproducible)


@pytest.mark.parametrize("flags", [[], ["--report"]])
def test_run_passes_arguments_streams_and_status_through(shunt, flags):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 42'
    done = shunt(
        "run",
        *flags,
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "a b",
        "",
        "--report",
        "--",
        "$HOME",
        status=42,
        stdin="in",
    )
    assert done.stdout == "in[a b][][--report][--][$HOME]"
    assert done.stderr.startswith("oops\n\nshunt saw no") if flags else done.stderr == "oops\n"


@pytest.mark.parametrize("flags", [[], ["--report"]])
def test_run_passes_a_signal_on_and_dies_of_it(shunt, flags):
    command = [shunt.program, "run", *flags, "--", "sh", "-c", "echo ready; exec sleep 100"]
    with subprocess.Popen(command, env=shunt.environment, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline() == b"ready\n"
        program.terminate()
        assert program.wait(timeout=60) == -signal.SIGTERM


def test_run_does_not_need_the_dashes_and_keeps_another_preload(shunt):
    done = shunt(
        "run",
        "--devices",
        "cpu",
        "--report",
        "printenv",
        "LD_PRELOAD",
        "SHUNT_DEVICES",
        LD_PRELOAD="libm.so.6",
    )
    assert done.stdout == f"{shunt.tree.resolve()}/lib/libshunt_preload.so:libm.so.6\ncpu\n"


def test_run_works_from_a_folder_with_a_space_in_its_name(shunt):
    moved = shunt.folder / "my tools"
    for part in ("bin", "lib"):
        shutil.copytree(shunt.tree / part, moved / part, symlinks=True)
    done = shunt.execute(
        moved / "bin/shunt",
        "run",
        "--force=cpu",
        "--report",
        "--",
        shunt.parts / "bench/bench_dgemm",
        8,
        0,
        1,
    )
    assert done.stderr.splitlines()[5].split()[:5] == ["gemm", "float64", "1-16", "cpu", "2"]


def test_the_report_has_the_documented_form(shunt):
    shunt.use_mock()
    report = shunt.report("--force", "mock", "--", shunt.parts / "bench/bench_dgemm", 8, 0, 2)
    assert report["operations"][0].pop("seconds") > 0
    assert report.pop("wall_seconds") > report.pop("overhead_seconds") > 0
    assert 0 < report.pop("reachable_share") < 1
    assert set(report.pop("breakdown")) == {
        "language",
        "seconds",
        "import_seconds",
        "obstacle",
        "libraries",
        "lines",
    }
    assert isinstance(report.pop("advice"), str)
    assert report == {
        "version": 1,
        "saved_seconds": 0,
        "most_saved_seconds": 0,
        "omissions": [],
        "lines": [],
        "interruptions": [],
        "operations": [
            {
                "name": "gemm",
                "dtype": "float64",
                "size": "1-16",
                "device": "mock:0",
                "calls": 3,
                "predicted_seconds": 0,
                "saved_seconds": 0,
                "reason": "forced",
            }
        ],
        "devices": [
            {
                "id": "mock:0",
                "bytes_in": 3072,
                "bytes_out": 1536,
                "peak_bytes": 1536,
                "kernels_compiled": 0,
                "checkpoints": 0,
                "checkpoint_seconds": 0,
                "commit_seconds": 0,
                "check_seconds": 0,
                "bytes_from_peers": 0,
            }
        ],
        "failovers": [],
    }


def test_the_report_variable_gathers_all_processes(shunt):
    file = shunt.folder / "all.json"
    shunt(
        "run",
        "--",
        "sh",
        "-c",
        '"$0" 4 0 1; "$0" 4 0 2',
        shunt.parts / "bench/bench_dgemm",
        SHUNT_REPORT=file,
    )
    assert json.loads(file.read_text())["operations"][0]["calls"] == 5


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "Usage"),
        (["frobnicate"], 2, "frobnicate"),
        (["run"], 2, "run needs a command"),
        (["run", "--report", "out.txt", "--", "true"], 2, "write --report=out.txt for a file"),
        (["run", "--fast", "--", "true"], 2, "--fast"),
        (["run", "--devices", "abacus", "--", "true"], 2, '--devices="abacus": unknown device "abacus"'),
        (["run", "--force", "cpu:x", "--", "true"], 2, '--force="cpu:x": expected devices'),
        (["run", "--force", "cpu:1", "--", "true"], 2, "there is no cpu:1"),
        (["run", "--", "no-such-program"], 1, 'cannot run "no-such-program": command not found'),
        (["run", "--report", "--", "/dev/null"], 1, 'cannot run "/dev/null": Permission denied'),
        (
            ["run", "--report=/dev/null/r.json", "--", "echo", "ran"],
            1,
            "cannot write the report to /dev/null/r.json",
        ),
    ],
)
def test_bad_input_is_named(shunt, words, status, message):
    done = shunt(*words, status=status)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "setting", [{"SHUNT_MEMORY_LIMIT": "lots"}, {"SHUNT_FORCE": "abacus"}, {"SHUNT_LOG": "loud"}]
)
def test_a_bad_variable_costs_one_warning_and_the_program_goes_on(shunt, setting):
    ((name, value),) = setting.items()
    done = shunt("run", "--", shunt.parts / "bench/bench_dgemm", 1100, 0, 1, **setting)
    assert json.loads(done.stdout)["error"] < 1e-12
    assert done.stderr.startswith(f'shunt: {name}="{value}": ')
    assert done.stderr.count("\n") == 1
    assert name in shunt("devices", status=2, **setting).stderr


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGWINCH, signal.SIGXCPU, signal.SIGRTMIN])
def test_a_program_that_handles_a_signal_gets_it_and_still_has_a_report(shunt, number):
    script = f"""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
print(flush=True)
signal.sigwait([{number:d}])
"""
    file = shunt.folder / "report.json"
    command = [shunt.program, "run", f"--report={file}", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, env=shunt.environment, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        program.send_signal(number)
        assert program.wait(timeout=60) == 0
    assert json.loads(file.read_text())["version"] == 1


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_an_old_file_survives_a_report_or_trace_that_cannot_be_written(shunt, flag):
    file = shunt.folder / "old.json"
    file.write_text("old")
    done = shunt.execute("prlimit", "--fsize=16", shunt.program, "run", f"{flag}={file}", "--", "true")
    assert "File too large" in done.stderr
    assert file.read_text() == "old"


def test_a_report_goes_through_a_link_to_a_file_that_does_not_exist_yet(shunt):
    (shunt.folder / "link.json").symlink_to("report.json")
    shunt("run", "--report=link.json", "--", "true")
    assert (shunt.folder / "link.json").is_symlink()
    assert json.loads((shunt.folder / "report.json").read_text())["version"] == 1


def test_an_unaccelerated_run_does_not_leave_an_old_report_standing(shunt):
    file = shunt.folder / "report.json"
    file.write_text("old")
    shunt("run", f"--report={file}", "--", "true", SHUNT_LOG="loud")
    assert json.loads(file.read_text())["operations"] == []
