"""Whatever happens to a process or to its disk, there is no crash, no hang and no damaged file."""

import json
import resource
import signal
import subprocess
import time

import pytest

SUM = "10100\n"


@pytest.fixture
def endings(shunt):
    return shunt.tree / "tests/endings"


def use_faulty(shunt, fault):
    shunt.environment |= {
        "SHUNT_PLUGIN_PATH": str(shunt.tree / "tests/faulty"),
        "SHUNT_DEVICES": "cpu,faulty",
        "SHUNT_FORCE": "faulty",
        "SHUNT_PLUGIN_OPTIONS": f"faulty.{fault}",
    }


def compiling_device(shunt):
    devices = json.loads(shunt("devices", "--json").stdout)["devices"]
    shunt.needs("a device with a compiler", len(devices) > 1)
    return devices[1]["id"]


@pytest.mark.parametrize(("way", "printed"), [("static", SUM), ("fork", SUM * 2), ("threads", SUM)])
def test_arrays_on_a_device_survive(shunt, endings, device, way, printed):
    done = shunt.execute(endings, way, SHUNT_FORCE=device)
    assert (done.stdout, done.stderr) == (printed, "")


def test_a_device_that_is_wrong_while_it_is_tuned_gets_no_work(shunt, endings):
    shunt.use_mock()
    assert shunt.execute(endings, "tune", MOCK_WRONG="idle").stdout == "refused\n" + SUM


def test_a_driver_that_ends_before_a_static_array_is_read_costs_no_warning(shunt, endings):
    shunt.use_mock()
    shunt.environment |= {"SHUNT_DEVICES": "cpu,mock", "SHUNT_FORCE": "mock", "MOCK_EXITS": "1"}
    done = shunt.execute(endings, "static")
    assert (done.stdout, done.stderr) == (SUM, "")
    assert "the driver has ended" in shunt.execute(endings, "static", SHUNT_LOG="info").stderr


@pytest.mark.parametrize("fault", ["hang=3", "hang=22", "silence=22", "failure=22"])
def test_a_device_that_never_answers_costs_one_warning_and_a_row(shunt, endings, fault):
    use_faulty(shunt, fault)
    done = shunt.execute(endings, SHUNT_TIMEOUT="0.5", SHUNT_REPORT="report.json")
    assert done.stdout == SUM
    (warning,) = done.stderr.splitlines()
    (row,) = json.loads((shunt.folder / "report.json").read_text())["failovers"]
    assert row["device"] == "faulty:0"
    assert row["reason"] in warning
    assert ("SHUNT_TIMEOUT" in warning) == ("failure" not in fault)


@pytest.mark.parametrize("fault", ["hang=100000000", "hang=60", "silence=60"])
def test_an_interrupt_ends_a_program_whatever_its_device_is_doing(shunt, endings, fault):
    use_faulty(shunt, fault)
    words = [shunt.program, "run", "--report=report.json", "--", endings, "never"]
    with subprocess.Popen(
        words, env=shunt.environment, cwd=shunt.folder, stdout=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.readline() == SUM
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == -signal.SIGINT
    assert json.loads((shunt.folder / "report.json").read_text())["operations"]


def test_a_signal_ends_a_program_whose_device_hangs_as_it_opens(shunt, endings):
    use_faulty(shunt, "hang=3")
    shunt.execute("timeout", "--kill-after=60", "1", endings, status=124)


def test_run_does_not_wait_for_ever_for_a_driver_that_it_is_to_force(shunt):
    use_faulty(shunt, "hang=1")
    done = shunt("run", "--", "echo", "hello", SHUNT_TIMEOUT="0.3")
    assert done.stdout == "hello\n"
    assert "silent for 0.3 s" in done.stderr


def test_a_device_that_cannot_be_open_twice_can_be_asked_for_its_health(shunt, endings):
    shunt.use_mock()
    done = shunt.execute(endings, "health", SHUNT_FORCE="mock", MOCK_EXCLUSIVE=1, MOCK_DEVICES="fused")
    assert (done.stdout, done.stderr) == ("healthy\n" + SUM, "")


def test_an_option_for_a_plugin_that_is_not_there_costs_one_warning(shunt):
    done = shunt("devices", SHUNT_PLUGIN_OPTIONS="fgpa.a=1;fgpa.b=2")
    assert done.stderr == 'shunt: SHUNT_PLUGIN_OPTIONS: there is no plugin named "fgpa".\n'


def test_time_for_which_a_process_is_stopped_is_no_silence(shunt, endings):
    shunt.use_mock()
    variables = shunt.environment | {"SHUNT_FORCE": "mock", "SHUNT_TIMEOUT": "2", "MOCK_START_MS": "2300"}
    with subprocess.Popen(
        [endings], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        while not shunt.journal.exists():
            assert run.poll() is None
        time.sleep(0.4)  # for the mock's own sleep to begin, which the stop then overlaps
        run.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(2.5)
        run.send_signal(signal.SIGCONT)
        assert run.stdout.read() == SUM


def test_a_disk_with_no_room_leaves_every_file_as_it_was(shunt, endings):
    shunt.use_mock()
    report = shunt.folder / "report.json"
    shunt("tune", "--quick")
    report.write_text("{}")
    before = {file: file.read_bytes() for file in shunt.folder.rglob("*.json")}
    del shunt.environment["MOCK_JOURNAL"]

    def run_without_room(*words, **variables):
        return subprocess.run(
            words,
            env=shunt.environment | variables,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )

    done = run_without_room(endings, SHUNT_FORCE="mock", SHUNT_REPORT=str(report))
    assert (done.returncode, done.stdout) == (0, SUM)
    assert "cannot write the report" in done.stderr
    done = run_without_room(shunt.program, "tune", "--quick")
    assert done.returncode == 1
    assert "cannot store its profile" in done.stderr
    assert {file: file.read_bytes() for file in shunt.folder.rglob("*.json")} == before
    assert not [*shunt.folder.rglob("*.json.*"), *shunt.folder.rglob(".shunt-*")]


def test_a_home_that_cannot_be_written_costs_nothing_but_the_cache(shunt, endings):
    shunt.use_mock()
    done = shunt.execute(
        endings, SHUNT_FORCE="mock", SHUNT_CACHE_DIR="", XDG_CACHE_HOME="", HOME="/proc/self"
    )
    assert (done.stdout, done.stderr) == (SUM, "")


def test_many_processes_fill_one_cold_cache(shunt, endings):
    device = compiling_device(shunt)
    variables = shunt.environment | {"SHUNT_FORCE": device, "SHUNT_CACHE_DIR": str(shunt.folder / "cold")}
    runs = [
        subprocess.Popen(
            [endings], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for _ in range(6)
    ]
    assert [(run.communicate()[0], run.returncode) for run in runs] == [(SUM, 0)] * 6
    report = shunt.report("--", endings, **variables)
    assert [row["kernels_compiled"] for row in report["devices"]] == [0]


def test_the_cache_is_shown_distrusted_and_cleared(shunt, endings):
    def compiled():
        done = shunt.execute(endings, SHUNT_FORCE=device, SHUNT_REPORT="report.json")
        return json.loads((shunt.folder / "report.json").read_text())["devices"][0][
            "kernels_compiled"
        ], done.stderr

    def shown(*words):
        return json.loads(shunt("cache", *words, "--json").stdout)

    device = compiling_device(shunt)
    count, _ = compiled()
    assert shown()["kernels"] == count > 0
    assert shown()["bytes"] == sum(file.stat().st_size for file in (shunt.cache / "kernels").iterdir())

    shunt.cache.chmod(0o777)
    again, warnings = compiled()
    assert again == count
    assert warnings.count(f"others can write to {shunt.cache}") == 1
    assert "It is not used, because others can write" in shunt("cache").stdout
    shunt.cache.chmod(0o700)
    assert compiled() == (0, "")

    (shunt.cache / "kernels/notes.txt").write_text("mine")
    assert shown("clear")["removed_kernels"] == count
    assert [file.name for file in (shunt.cache / "kernels").iterdir()] == ["notes.txt"]
    assert list(shunt.cache.glob("profiles/*.json"))
    assert "SHUNT_CACHE_LIMIT" in shunt("cache", status=2, SHUNT_CACHE_LIMIT="lots").stderr
