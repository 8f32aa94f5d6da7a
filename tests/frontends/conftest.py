import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TREE = Path(os.environ["SHUNT_TEST_TREE"])


class Shunt:
    """The command line, with a cache of its own and none of the user's settings."""

    tree = TREE
    program = TREE / "bin/shunt"

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.journal = folder / "journal"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("SHUNT_")}
        self.environment["SHUNT_CACHE_DIR"] = str(self.cache)

    def use_mock(self):
        self.environment |= {
            "SHUNT_PLUGIN_PATH": str(TREE / "tests/mock"),
            "SHUNT_DEVICES": "mock",
            "MOCK_JOURNAL": str(self.journal),
        }

    def execute(self, *words, status=0, stdin="", **variables):
        done = subprocess.run(
            [str(word) for word in words],
            env=self.environment | {name: str(value) for name, value in variables.items()},
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def __call__(self, *words, **options):
        return self.execute(self.program, *words, **options)

    def report(self, *words, **options):
        """Runs `shunt run` with these words, which must print no warning."""
        file = self.folder / "report.json"
        done = self("run", f"--report={file}", *words, **options)
        assert "shunt:" not in done.stderr
        return Report(json.loads(file.read_text()), done.stdout)

    def python(self, script, *flags, **options):
        return self.report(*flags, "--", sys.executable, "-c", script, **options)

    def invent_profile(self, start_seconds):
        """Stores a profile by which the mock takes no time, so that no decision hangs on a timing."""
        self("tune", "--quick")
        (file,) = self.cache.glob("profiles/mock-*.json")
        profile = json.loads(file.read_text())
        measured = profile["devices"][0]["measured"]
        measured |= {"start_seconds": start_seconds, "launch_seconds": 0, "memory_bytes_per_second": 1e18}
        measured["link"] |= {f"{way}_bytes_per_second": 1e18 for way in ("upload", "download", "both")}
        measured["link"]["latency_seconds"] = 0
        for rate in measured["rates"]:
            rate["seconds"] = 1e-12
        file.write_text(json.dumps(profile))
        self.journal.unlink()


class Report(dict):
    def __init__(self, fields, stdout):
        super().__init__(fields)
        self.stdout = stdout

    def calls(self, device=None, reason=""):
        rows = self["operations"]
        return sum(
            row["calls"] for row in rows if device in (None, row["device"]) and reason in row["reason"]
        )


@pytest.fixture
def shunt(tmp_path):
    return Shunt(tmp_path)


def pytest_generate_tests(metafunc):
    if "device" not in metafunc.fixturenames:
        return
    environment = os.environ | {"SHUNT_CACHE_DIR": "/dev/null/none"}
    listing = subprocess.check_output([Shunt.program, "devices", "--json"], env=environment)
    devices = [device["id"] for device in json.loads(listing)["devices"]]
    for required in filter(None, os.environ.get("SHUNT_TEST_REQUIRE", "").split(",")):
        assert any(device.startswith(required) for device in devices), f"{required} is required:\n{listing}"
    metafunc.parametrize("device", devices)
