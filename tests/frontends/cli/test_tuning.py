"""`shunt tune`, profiles, `--what-if` and SHUNT_REPRODUCIBLE."""

import copy
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys

import pytest

PRODUCTS = """
import numpy as np
a, b = np.ones((400, 500)), np.ones((500, 600))
print([a @ b for _ in range(5)][0][0, 0])
"""


def use_cpu_and_mock(shunt):
    shunt.use_mock()
    shunt.environment["SHUNT_DEVICES"] = "cpu,mock"


def measured(shunt, device):
    listing = json.loads(shunt("devices", "--json").stdout)
    return next(each["measured"] for each in listing["devices"] if each["id"] == device)


def machine(gemm_flops, start_seconds=0.25):
    """A CPU of 1 MFLOP/s, and a device whose link takes no time."""

    def device(name, flops, link):
        kinds = [(operation, dtype) for operation in ("gemm", "fused") for dtype in ("float32", "float64")]
        rates = [
            {"operation": operation, "dtype": dtype, "work": flops, "seconds": 1}
            for operation, dtype in kinds
        ]
        facts = dict.fromkeys(["float64", "float16", "bfloat16", "is_host_cpu", "portable_api"], False)
        facts |= dict.fromkeys(["name", "driver", "compute_capability", "address"], "made up")
        figures = {"start_seconds": start_seconds, "launch_seconds": 0, "memory_bytes_per_second": 1e18}
        figures |= {"preparation_seconds": {}, "rates": rates, "routines": {}, "link": link}
        return facts | {"id": name, "memory_bytes": 1 << 33, "compute_units": 4, "measured": figures}

    link = {f"{way}_bytes_per_second": 1e18 for way in ("upload", "download", "both")}
    link |= {"latency_seconds": 0, "bypasses_cache": False, "provisional": False}
    return {"version": 1, "devices": [device("cpu", 1e6, None), device("<card>:0", gemm_flops, link)]}


def test_a_full_tune_shows_its_progress_and_what_it_found(shunt):
    use_cpu_and_mock(shunt)
    terminal, its_end = pty.openpty()
    os.set_blocking(its_end, False)  # only the first of the progress is read
    words = [shunt.program, "tune", "--budget", "30", "--json"]
    with subprocess.Popen(words, env=shunt.environment, stdout=subprocess.PIPE, stderr=its_end) as process:
        assert b"\r\x1b[K[  " in os.read(terminal, 100)
        result = json.loads(process.communicate()[0])
    assert process.returncode == 0
    ring, shape, tile = (row for row in result["tuned"] if row["device"] == "mock:0")
    devices = json.loads(shunt("devices", "--json").stdout)["devices"]
    link = next(each for each in devices if each["id"] == "mock:0")["measured"]["link"]
    threads = link["copy_threads"] or len(os.sched_getaffinity(0))
    assert ring["note"] == f"{link['ring_slots']} ring slots, {threads} copy threads"
    has_changed = (link["ring_slots"], link["copy_threads"]) != (4, 0)
    assert (ring["after_seconds"] < ring["before_seconds"]) == has_changed
    assert shape["work"].endswith("on the device")
    assert tile["work"].endswith("host to host")
    assert {row["work"] for row in result["crossovers"]} > {
        "gemm float64",
        "potrf float64",
        "formula float64",
    }
    assert f"{measured(shunt, 'mock:0')['link']['ring_slots']} ring slots" in ring["note"]
    assert "gemm" in {each["class"] for each in measured(shunt, "cpu")["timings"]}


def test_tuning_for_a_command_runs_it_once_and_times_its_kernels(shunt):
    use_cpu_and_mock(shunt)
    done = shunt("tune", "--json", "--", sys.executable, "-c", PRODUCTS)
    assert re.fullmatch("500.0\n(shunt: the machine is busy.*\n)?", done.stderr)
    rows = json.loads(done.stdout)["tuned"]
    assert {row["device"] for row in rows if "gemm float64 (600, 400, 500)" in row["work"]} == {
        "cpu",
        "mock:0",
    }
    assert [each["class"] for each in measured(shunt, "mock:0")["tunings"]] == ["gemm"]

    # On a busy machine the first measurements may be so slow that no trial seems to fit the usual budget.
    text = shunt("tune", "--budget", 1e6, "--", shunt.tree / "examples/black_scholes", 300_000).stdout
    assert re.search(r"fused float64 \(300000,\) in \d+ steps, on the device", text)
    assert "beats the CPU from" in text
    assert len(measured(shunt, "mock:0")["tunings"]) == 2


def test_tuning_keeps_to_its_budget_and_says_so(shunt):
    rows = json.loads(
        shunt("tune", "--json", "--budget", "1e-6", "--", sys.executable, "-c", PRODUCTS).stdout
    )["tuned"]
    assert [row["note"] for row in rows if row["device"] == "cpu"] == ["the budget was spent"]


def test_tuning_can_be_ended_once_its_command_has_run(shunt):
    use_cpu_and_mock(shunt)
    terminal, its_end = pty.openpty()
    words = [shunt.program, "tune", "--budget", "30", "--", sys.executable, "-c", PRODUCTS]
    with subprocess.Popen(words, env=shunt.environment, stdout=subprocess.PIPE, stderr=its_end) as process:
        shown = b""
        while b"\r\x1b[K[" not in shown:
            assert select.select([terminal], [], [], 120)[0]
            shown += os.read(terminal, 100)
        os.set_blocking(its_end, False)
        process.terminate()
    assert process.returncode == -signal.SIGTERM


def test_tuning_refuses_wrong_usage_and_a_command_that_fails(shunt):
    for words in (["--budget", "0"], ["--budget", "soon"], ["--quick", "--", "true"], ["--"]):
        shunt("tune", *words, status=2)
    assert (
        "ended with status 1, so nothing was tuned"
        in shunt("tune", "--budget", "5", "false", status=1).stderr
    )


def test_a_profile_goes_to_a_like_machine_whole(shunt):
    use_cpu_and_mock(shunt)
    assert "Run `shunt tune` first" in shunt("profile", "export", status=1).stderr
    shunt("tune", "--", sys.executable, "-c", PRODUCTS)
    shunt("profile", "export", "mine.json")
    shunt.environment["SHUNT_CACHE_DIR"] = str(shunt.folder / "other")
    assert shunt("profile", "import", "mine.json").stdout == "cpu: imported\nmock:0: imported\n"
    assert shunt("profile", "export").stdout == (shunt.folder / "mine.json").read_text()

    (shunt.folder / "theirs.json").write_text(json.dumps(machine(1e9)))
    assert "is of another machine" in shunt("profile", "import", "theirs.json", status=1).stderr
    assert shunt("profile", "export").stdout == (shunt.folder / "mine.json").read_text()


def spoilt(profile, path, value):
    profile = copy.deepcopy(profile)
    *way, last = path
    place = profile
    for key in way:
        place = place[key]
    place[last] = value
    return json.dumps(profile).replace("Infinity", "1e999")


def flaws(profile, index):
    figures = ["devices", index, "measured"]
    yield json.dumps(profile)[:-40], "it is damaged"
    yield spoilt(profile, ["version"], 2), "it has version 2, and this shunt reads version 1"
    yield (
        spoilt(profile, [*figures, "rates", 0, "seconds"], 0),
        '"seconds" is 0, but must be a positive number',
    )
    yield spoilt(profile, [*figures, "rates", 1, "work"], float("inf")), "it is damaged"
    yield spoilt(profile, [*figures, "memory_bytes_per_second"], 0), '"memory_bytes_per_second" is 0'
    yield (
        spoilt(profile, [*figures, "link", "upload_bytes_per_second"], -1),
        '"upload_bytes_per_second" is -1',
    )
    yield spoilt(profile, [*figures, "link", "ring_slots"], 99), '"ring_slots" is 99'


def test_a_bad_profile_that_the_user_gave_is_refused_by_name(shunt):
    for text, cause in flaws(machine(1e9), 1):
        (shunt.folder / "bad.json").write_text(text)
        for words in (
            ["profile", "import", "bad.json"],
            ["run", "--what-if", "bad.json", "--", "touch", "ran"],
        ):
            message = shunt(*words, status=1).stderr
            assert f"cannot use the profile {shunt.folder}/bad.json: " in message
            assert cause in message
    assert not (shunt.folder / "ran").exists()
    rateless = spoilt(machine(1e9), ["devices", 1, "measured", "rates"], [])
    assert "there are no rates" in shunt("profile", "import", "-", stdin=rateless, status=1).stderr
    assert "would replace" in shunt("run", "--what-if=bad.json", "--report=bad.json", "true", status=2).stderr
    assert "come with shunt are: h100" in shunt("run", "--what-if", "h9", "true", status=1).stderr


def test_a_bad_profile_in_the_cache_is_measured_again(shunt):
    use_cpu_and_mock(shunt)
    shunt("tune", "--quick")
    (file,) = shunt.cache.glob("profiles/mock-*.json")
    for text, _ in flaws(json.loads(file.read_text()), 0):
        file.write_text(text)
        assert measured(shunt, "mock:0") is None
    shunt.python(PRODUCTS, SHUNT_REPRODUCIBLE=1)
    assert measured(shunt, "mock:0")["link"]["upload_bytes_per_second"] > 0


def test_what_if_predicts_by_the_profile_and_changes_no_answer(shunt):
    (shunt.folder / "big.json").write_text(json.dumps(machine(1e9)))
    done = shunt("run", "--what-if", "big.json", "--report=report.json", "--", sys.executable, "-c", PRODUCTS)
    assert done.stdout == "500.0\n"
    assert "is predicted to take" in done.stderr
    prediction = json.loads((shunt.folder / "report.json").read_text())["what_if"]
    (row,) = prediction["operations"]
    # A product's work is its arithmetic, and 8 for each of its bytes.
    work = 2 * 400 * 500 * 600 + 8 * 8 * (400 * 500 + 500 * 600 + 400 * 600)
    # The driver's end adds 0.6 of its start.
    assert (row["device"], row["calls"], prediction["start_seconds"]) == ("<card>:0", 5, 0.4)
    assert row["predicted_seconds"] == pytest.approx(5 * work / 1e9)
    assert row["predicted_seconds_without_devices"] == pytest.approx(5 * work / 1e6)
    without, with_card = prediction["wall_seconds_without_devices"], prediction["wall_seconds"]
    assert without - with_card == pytest.approx(5 * work / 1e6 - 5 * work / 1e9 - 0.4)
    assert f"The devices make it {without / with_card:.1f}x as fast" in done.stderr


def test_what_if_credits_no_card_with_the_speed_of_its_host(shunt):
    (shunt.folder / "big.json").write_text(json.dumps(machine(1e9, start_seconds=1e6)))
    done = shunt("run", "--what-if", "big.json", "--report=report.json", "--", sys.executable, "-c", PRODUCTS)
    assert "No device there would be worth starting" in done.stderr
    assert "x as fast" not in done.stderr
    prediction = json.loads((shunt.folder / "report.json").read_text())["what_if"]
    assert prediction["wall_seconds"] == pytest.approx(prediction["wall_seconds_without_devices"])


def test_what_if_counts_the_time_of_calls_that_overlap_once(shunt):
    (shunt.folder / "big.json").write_text(json.dumps(machine(1e18, start_seconds=0)))
    script = (
        "import time, threading, numpy as np; a = np.ones((1200, 1200)); time.sleep(0.5);"
        "[threading.Thread(target=lambda: [a @ (a + 1) for _ in range(3)]).start() for _ in range(8)]"
    )
    shunt("run", "--what-if", "big.json", "--report=report.json", "--", sys.executable, "-c", script)
    report = json.loads((shunt.folder / "report.json").read_text())
    assert report["what_if"]["wall_seconds"] >= 0.5


STEPS = """
import numpy as np, zlib
u = np.arange(1e6)
for _ in range(30):
    u = 0.5 * u + np.sqrt(u * u + 1)
    {extra}
print(u.sum())
"""


def predict(shunt, script, profile):
    (shunt.folder / "big.json").write_text(json.dumps(profile))
    report = shunt.python(script, "--what-if", "big.json", SHUNT_DEVICES="cpu")
    assert report.stdout == shunt.python(script, SHUNT_DEVICES="cpu").stdout
    return report


def test_what_if_predicts_a_python_programs_statements(shunt):
    report = predict(shunt, STEPS.format(extra=""), machine(1e12))
    rows = [row for row in report["what_if"]["operations"] if row["name"] == "statements"]
    assert {row["device"] for row in rows} == {"<card>:0"}
    assert 0 < sum(row["seconds"] for row in rows) < report["wall_seconds"]
    assert report["what_if"]["wall_seconds"] < report["what_if"]["wall_seconds_without_devices"]


def test_what_if_charges_a_loop_for_each_time_that_its_array_must_come_back(shunt):
    slow_link = machine(1e12)
    slow_link["devices"][1]["measured"]["link"]["download_bytes_per_second"] = 8e6  # a second for the array

    def seconds_there(extra):
        rows = predict(shunt, STEPS.format(extra=extra), slow_link)["what_if"]["operations"]
        return sum(row["predicted_seconds"] for row in rows)

    assert seconds_there("") < 15 < seconds_there("zlib.crc32(u)")


def test_what_if_predicts_a_transform_once(shunt):
    script = "import numpy as np; a = np.ones((1024, 1024), complex); print(np.fft.fft2(a)[0, 0])"
    h100 = json.loads((shunt.tree / "lib/shunt/profiles/h100.json").read_text())
    rows = predict(shunt, script, h100)["what_if"]["operations"]
    (name,) = {row["name"] for row in rows}
    assert "fft" in name
    assert min(sum(row[time] for row in rows) for time in ("seconds", "predicted_seconds")) > 0


def test_what_if_predicts_routines_that_are_newer_than_the_profile(shunt):
    script = "import numpy as np; np.linalg.eig(np.random.default_rng(0).random((300, 300)))"
    h100 = json.loads((shunt.tree / "lib/shunt/profiles/h100.json").read_text())
    for device in h100["devices"]:
        routines = device["measured"]["routines"]
        routines["float64"] = [name for name in routines["float64"] if name != "geev"]
    (row,) = (row for row in predict(shunt, script, h100)["what_if"]["operations"] if row["name"] == "geev")
    assert row["predicted_seconds"] > 0


def test_a_quick_tune_says_what_it_stored_and_what_changed(shunt):
    use_cpu_and_mock(shunt)
    first = shunt("tune", "--quick").stdout
    assert f"Stored the figures of cpu, mock:0 in {shunt.cache}/profiles.\n" in first
    assert first.endswith("Measured for the first time: cpu, mock:0.\n")
    shunt.invent_profile(start_seconds=500)
    assert re.search(r"\nmock:0 +start +500 s ", shunt("tune", "--quick").stdout)
    shunt.invent_profile(start_seconds=500)
    result = json.loads(shunt("tune", "--quick", "--json").stdout)
    assert result["stored"] == {"folder": f"{shunt.cache}/profiles", "devices": ["cpu", "mock:0"], "new": []}
    (start,) = (row for row in result["changes"] if row["figure"] == "start")
    assert (start["before"], start["after"]) == (500, measured(shunt, "mock:0")["start_seconds"])


def test_a_tune_warns_when_other_processes_have_its_cores(shunt):
    on_one_core = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    spinning = [*on_one_core, sys.executable, "-uc", "print()\nwhile True: pass"]
    with subprocess.Popen(spinning, stdout=subprocess.PIPE) as other:
        try:
            os.setpriority(os.PRIO_PROCESS, other.pid, 0)
            other.stdout.readline()
            done = shunt.execute(*on_one_core, shunt.program, "tune", "--quick", SHUNT_DEVICES="cpu")
        except PermissionError:
            pytest.skip("the tests are niced, and such work does not count as busy")
        finally:
            other.kill()
    assert "the machine is busy" in done.stderr


def test_the_shipped_profile_has_a_short_name(shunt):
    script = "import numpy as np; a = np.ones((1024, 1024)); [a @ (a + 1) for _ in range(2)]"
    done = shunt("run", "--what-if", "H100", "--report=report.json", "--", sys.executable, "-c", script)
    assert "on H100" in done.stderr
    rows = json.loads((shunt.folder / "report.json").read_text())["what_if"]["operations"]
    assert 1e-3 < sum(row["predicted_seconds"] for row in rows) < 1


@pytest.mark.parametrize("reproducible", [0, 1])
def test_a_forced_run_stores_the_profile_that_sets_its_tiles_if_it_is_to_be_reproducible(shunt, reproducible):
    use_cpu_and_mock(shunt)
    script = "import numpy as np; a = np.ones((200, 200)); a @ a"
    assert shunt.python(script, "--force", "mock", SHUNT_REPRODUCIBLE=reproducible).calls("mock:0") == 1
    assert bool(measured(shunt, "mock:0")) == bool(reproducible)


def test_reproducible_runs_agree_to_the_bit_and_learn_nothing(shunt):
    use_cpu_and_mock(shunt)
    shunt.environment |= {"MOCK_DEVICES": "all,all", "SHUNT_REPRODUCIBLE": "1"}
    script = (
        "import hashlib, numpy as np; a = np.random.default_rng(1).random((20000, 60));"
        "print({hashlib.sha1(a.T @ a).hexdigest() for _ in range(9)})"
    )
    reports = [shunt.python(script, *flags) for flags in [["--force", "cpu,mock"], []] * 3]
    for alike in (reports[::2], reports[1::2]):
        (digests,) = {report.stdout for report in alike}
        assert "," not in digests
    assert reports[0].calls("mock:1", "split over") == 9
    assert not list(shunt.cache.glob("timings/*"))
    assert (
        'SHUNT_REPRODUCIBLE="maybe": expected 1 or 0'
        in shunt("devices", status=2, SHUNT_REPRODUCIBLE="maybe").stderr
    )
