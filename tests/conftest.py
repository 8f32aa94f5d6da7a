import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TREE = Path(os.environ["SHUNT_TEST_TREE"]).resolve()
TRANSPORTS = {"shared memory": "self,vader", "tcp": "self,tcp"}
REQUIRED = set(filter(None, os.environ.get("SHUNT_TEST_REQUIRE", "").split(",")))


class Shunt:
    """The command line, with a cache of its own and none of the user's settings."""

    tree = TREE
    program = TREE / "bin/shunt"
    parts = TREE / "lib/shunt" if (TREE / "lib/shunt/bench").exists() else TREE  # it has the folder `bench`

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.journal = folder / "journal"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("SHUNT_")}
        # Containers often set it, and it would hide what depends on the order of buffered output.
        self.environment.pop("PYTHONUNBUFFERED", None)
        self.environment["SHUNT_CACHE_DIR"] = str(self.cache)
        # Otherwise PoCL compiles each kernel a second time, for its group size.
        self.environment.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")

    @staticmethod
    def needs(name, is_present):
        """Skips the test if something is not installed, unless SHUNT_TEST_REQUIRE has `packages`."""
        assert is_present or "packages" not in REQUIRED, f"{name} is required"
        if not is_present:
            pytest.skip(f"{name} is not installed")

    @staticmethod
    def spare_pocl(device, letter):
        """d and c have both precisions and both kinds of number, and the code for all four is the same."""
        if letter in "sz" and device.startswith("opencl") and listed_devices()[device]["is_host_cpu"]:
            pytest.skip("CLBlast takes a minute to compile each type's routines for the host's CPU")

    def notebook(self, cells):
        """A command that runs the cells in a kernel, and prints their output and then how each ended."""
        self.needs("ipykernel", importlib.util.find_spec("ipykernel"))
        script = f"""
            from jupyter_client.manager import KernelManager
            manager = KernelManager(transport="ipc", ip="kernel")
            manager.start_kernel()
            client = manager.client()
            client.wait_for_ready(60)
            def show(message):
                content = message["content"]
                print(content.get("text") or content.get("ename") or content.get("data", ""), end="")
            replies = [client.execute_interactive(each, output_hook=show, timeout=60) for each in {cells}]
            print([each["content"]["status"] for each in replies])
            manager.shutdown_kernel(now=True)"""
        return sys.executable, "-c", textwrap.dedent(script)

    def use_mock(self):
        self.environment |= {
            "SHUNT_PLUGIN_PATH": str(TREE / "tests/mock"),
            "SHUNT_DEVICES": "mock",
            "MOCK_JOURNAL": str(self.journal),
        }

    def execute(self, *words, status=0, stdin="", timeout=600, **variables):
        done = subprocess.run(
            [str(word) for word in words],
            env=self.environment | {name: str(value) for name, value in variables.items()},
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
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

    def invent_profile(self, start_seconds, link_rate=1e18, flops=None):
        """Stores a profile, so that no decision hangs on a timing. By default the mock takes no time."""
        self("tune", "--quick")
        (file,) = self.cache.glob("profiles/mock-*.json")
        profile = json.loads(file.read_text())
        measured = profile["devices"][0]["measured"]
        measured |= {"start_seconds": start_seconds, "launch_seconds": 0, "memory_bytes_per_second": 1e18}
        measured["link"] |= {f"{way}_bytes_per_second": link_rate for way in ("upload", "download", "both")}
        measured["link"]["latency_seconds"] = 0
        for rate in measured["rates"]:
            rate["seconds"] = rate["work"] / flops if flops else 1e-12
        file.write_text(json.dumps(profile))
        self.journal.unlink()


class Report(dict):
    def __init__(self, fields, stdout):
        super().__init__(fields)
        self.stdout = stdout

    def calls(self, device=None, reason="", name=None):
        rows = [
            row
            for row in self["operations"]
            if device in (None, row["device"]) and name in (None, row["name"])
        ]
        return sum(row["calls"] for row in rows if reason in row["reason"])

    def names(self, device):
        return {row["name"] for row in self["operations"] if row["device"] == device}


@pytest.fixture
def shunt(tmp_path, request):
    made = Shunt(tmp_path)
    # Those tests count routines, and take their expected values from NumPy's own `einsum`.
    if request.path.parent.name == "blas":
        made.environment["SHUNT_DISABLE"] = "python"
    return made


@pytest.fixture
def mpirun(shunt):
    """Starts a job that talks over shared memory or loopback, and nothing else."""
    shunt.needs("Open MPI", shutil.which("mpirun") and (shunt.tree / "tests/mpi_ranks").exists())
    parameters = {"pml": "ob1", "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo"}
    shunt.environment |= {f"OMPI_MCA_{name}": value for name, value in parameters.items()}
    shunt.environment["GTEST_COLOR"] = "no"

    def run(ranks, *words, transport="shared memory", **options):
        start = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--timeout", 500, "-np", ranks]
        return shunt.execute(*start, *words, OMPI_MCA_btl=TRANSPORTS[transport], **options)

    return run


@functools.cache
def listed_devices():
    environment = os.environ | {"SHUNT_CACHE_DIR": "/dev/null/none"}
    listing = subprocess.check_output([Shunt.program, "devices", "--json"], env=environment)
    devices = {device["id"]: device for device in json.loads(listing)["devices"]}
    for required in REQUIRED - {"packages"}:
        assert any(device.startswith(required) for device in devices), f"{required} is required:\n{listing}"
    return devices


@pytest.fixture
def cuda_is_present():
    return "cuda:0" in listed_devices()


@pytest.fixture
def lapack_device(request, shunt):
    if request.param == "mock:0":
        shunt.use_mock()
    return request.param


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", list(listed_devices()))
    if "lapack_device" in metafunc.fixturenames:
        # OpenCL has no LAPACK. The mock takes its turn, as a device with memory of its own.
        devices = [device for device in listed_devices() if not device.startswith("opencl")]
        metafunc.parametrize("lapack_device", [*devices, "mock:0"], indirect=True)
