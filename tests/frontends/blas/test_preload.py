"""The preload inside real programs: when it starts a device, and that it changes nothing else."""

import json
import subprocess
import sys

import pytest

PREAMBLE = """
import multiprocessing, os, signal, time
import numpy as np
def product(size):
    assert (np.full((size, size), 2.0) @ np.full((size, size), 3.0) == 6 * size).all()
    return size
def journal():
    path = os.environ["MOCK_JOURNAL"]
    return open(path).read() if os.path.exists(path) else ""
def work_until(word):
    while word not in journal():
        product(1100)
def in_children(method="fork"):
    # At the parent's size, its cached decision could keep a child's first call, under the parent's reason.
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(product, [1101] * 4) == [1101] * 4
"""


def test_numpy_and_scipy_from_one_process_are_offloaded(shunt, device):
    script = """
import numpy as np, scipy.linalg.blas as blas
random = np.random.default_rng(0)
for dtype, gemm in ((np.float32, blas.sgemm), (np.float64, blas.dgemm)):
    a, b = (random.integers(-4, 5, shape) for shape in ((70, 90), (90, 50)))
    x, y = a.astype(dtype), b.astype(dtype)
    assert (x @ y == a @ b).all()
    assert (y.T @ x.T == b.T @ a.T).all()
    assert (x[5:60, :40] @ y[10:50, 3:] == a[5:60, :40] @ b[10:50, 3:]).all()
    assert (gemm(2, x, y, 3, np.ones((70, 50), dtype)) == 2 * a @ b + 3).all()
    x += 1
    assert (x @ y == (a + 1) @ b).all()
"""
    report = shunt.python(script, "--force", device)
    assert report.calls(device) == report.calls() == 10


def test_a_call_that_stays_with_the_original_gives_the_same_bits_and_flags(shunt):
    script = """
import hashlib, numpy as np
a, b = np.random.default_rng(0).random((2, 1500, 1500))
with np.errstate(all="raise"):
    print([hashlib.sha1(x @ b).hexdigest() for x in (a, a.T, a[:700])])
    try:
        np.full((1500, 1500), 1e200) @ np.full((1500, 1500), 1e200)
    except FloatingPointError as error:
        print(error)
"""
    shunt.use_mock()
    report = shunt.python(script, MOCK_DEVICES="fused", OPENBLAS_NUM_THREADS=1)
    assert report.stdout == shunt.execute(sys.executable, "-c", script, OPENBLAS_NUM_THREADS=1).stdout
    assert report.calls("original") == 4


def test_small_calls_load_nothing_and_make_no_thread(shunt):
    script = f"""{PREAMBLE}
threads = os.listdir("/proc/self/task")
for _ in range(100):
    product(50)
assert os.listdir("/proc/self/task") == threads
assert "libshunt.so" not in open("/proc/self/maps").read()
"""
    report = shunt.python(script)
    assert report.calls("original", "too small") == 100
    assert not shunt.cache.exists()


def test_the_preload_needs_only_libc(shunt):
    needed = shunt.execute("ldd", shunt.tree / "lib/libshunt_preload.so").stdout
    assert [line.split()[0] for line in needed.splitlines() if "=>" in line] == ["libc.so.6"]


def test_a_program_that_cannot_repay_the_start_never_starts_the_driver(shunt):
    shunt.use_mock()
    shunt.invent_profile(start_seconds=1e6)
    report = shunt.python(PREAMBLE + "for _ in range(5): product(1100)")
    assert report.calls("original", "too little work so far to pay for starting mock:0") >= 4
    assert not shunt.journal.exists()


def test_a_call_that_repays_the_start_goes_to_the_device_and_says_why(shunt):
    shunt.use_mock()
    shunt.invent_profile(start_seconds=1e-9)
    report = shunt.python(PREAMBLE + "for _ in range(3): product(1500)")
    assert (
        report.calls("mock:0", "faster than original")
        == 3 - report.calls("original", "to learn its speed")
        >= 2
    )
    assert report["devices"][0]["bytes_out"] == report.calls("mock:0") * 8 * 1500**2


def until_measured(shunt, devices):
    return f"""{PREAMBLE}
import glob
profiles = "{shunt.cache}/profiles/mock*.json"
while sum(open(file).read().count('"provisional": false') for file in glob.glob(profiles)) < {devices}:
    product(1100)
"""


def test_devices_are_measured_once_there_is_enough_work_and_only_once(shunt):
    shunt.use_mock()
    command = [shunt.program, "run", "--", sys.executable, "-c", until_measured(shunt, devices=1)]
    environment = shunt.environment | {"SHUNT_LOG": "info"}
    programs = [
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) for _ in range(3)
    ]
    logs = "".join(program.communicate(timeout=300)[1] for program in programs)
    assert [program.returncode for program in programs] == [0, 0, 0]
    assert logs.count("mock:0 measured in") == 1
    devices = json.loads(shunt("devices", "--json").stdout)["devices"]
    assert next(device for device in devices if device["id"] == "mock:0")["measured"]["rates"]


def test_measuring_inside_a_program_copies_nothing_between_devices(shunt):
    shunt.use_mock()
    shunt.environment |= {"MOCK_DEVICES": "gemm,gemm", "MOCK_PEERS": "a wire"}

    def peers():
        devices = json.loads(shunt("devices", "--json").stdout)["devices"]
        return [list(each["measured"].get("peers", [])) for each in devices if each["id"].startswith("mock")]

    shunt.python(until_measured(shunt, devices=2))
    assert peers() == [[], []]
    shunt("devices", "--topology")
    assert peers() == [["mock:1"], ["mock:0"]]


def test_children_forked_after_a_device_started_use_it_too(shunt, device):
    report = shunt.python(PREAMBLE + "product(300); in_children(); product(300)", "--force", device)
    assert report.calls(device) == 6


def test_children_forked_with_a_driver_in_the_program_keep_the_original(shunt, device):
    script = PREAMBLE + "product(300); in_children(); product(300)"
    report = shunt.python(script, "--force", device, SHUNT_ISOLATE="off")
    assert report.calls(device) == 2
    assert report.calls("original", "forked") == 4


def test_children_forked_before_any_call_use_the_device_themselves(shunt, device):
    assert shunt.python(PREAMBLE + "in_children()", "--force", device).calls(device) == 4


def test_spawned_children_are_in_the_report(shunt):
    script = shunt.folder / "script.py"
    script.write_text(PREAMBLE + "if __name__ == '__main__': product(300); in_children('spawn')")
    assert shunt.report("--force", "cpu", "--", sys.executable, script).calls("cpu") == 5


@pytest.fixture(params=["on", "off"])
def isolates(shunt, request):
    shunt.environment["SHUNT_ISOLATE"] = request.param
    return request.param == "on"


def test_children_can_be_forked_while_a_device_is_starting(shunt, isolates):
    shunt.use_mock()
    script = PREAMBLE + "work_until('starting'); in_children(); work_until('open'); product(1100)"
    assert shunt.python(script, MOCK_START_MS=1500).calls("original", "forked") == (0 if isolates else 4)


@pytest.mark.usefixtures("isolates")
def test_children_can_be_forked_at_any_moment_of_a_real_devices_start(shunt, device):
    script = f"""{PREAMBLE}
import threading
first_call = threading.Thread(target=product, args=[8])
first_call.start()
while "libshunt.so" not in open("/proc/self/maps").read():
    pass
while first_call.is_alive():
    child = multiprocessing.get_context("fork").Process(target=lambda: __import__("sqlite3") and product(8))
    child.start()
    child.join()
    assert child.exitcode == 0
product(8)
"""
    # OpenBLAS's own fork handler is not safe against a call on another thread, unless it has no threads.
    assert shunt.python(script, "--force", device, OPENBLAS_NUM_THREADS=1).calls(device) >= 2


@pytest.mark.usefixtures("isolates")
@pytest.mark.parametrize("ending", ["raise SystemExit(7)", "os._exit(7)"])
def test_a_program_can_end_while_a_device_is_starting(shunt, ending):
    shunt.use_mock()
    assert (
        shunt.python(f"{PREAMBLE}work_until('starting'); {ending}", status=7, MOCK_START_MS=1500).calls() > 0
    )


@pytest.mark.usefixtures("isolates")
def test_a_starting_driver_does_not_keep_the_programs_signals(shunt):
    shunt.use_mock()
    script = f"""{PREAMBLE}
signal.signal(signal.SIGUSR2, lambda *_: print("mine"))
product(8)
signal.raise_signal(signal.SIGUSR2)
"""
    assert shunt.python(script, "--force", "mock").stdout == "mine\n"


def test_many_threads_call_at_once(shunt, device):
    script = f"""{PREAMBLE}
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(6) as pool:
    assert len(list(pool.map(product, range(100, 160)))) == 60
"""
    assert shunt.python(script, "--force", device).calls(device) == 60


def test_plain_ld_preload_writes_the_report_and_warns_once_of_a_bad_setting(shunt):
    preload = shunt.tree / "lib/libshunt_preload.so"
    command = [sys.executable, "-c", PREAMBLE + "product(1100); product(1100); product(5)"]
    file = shunt.folder / "report.json"
    assert shunt.execute(*command, LD_PRELOAD=preload, SHUNT_REPORT=file).stderr == ""
    assert sum(row["calls"] for row in json.loads(file.read_text())["operations"]) == 3

    warnings = shunt.execute(*command, LD_PRELOAD=preload, SHUNT_MEMORY_LIMIT="lots").stderr.splitlines()
    assert len(warnings) == 1
    assert 'SHUNT_MEMORY_LIMIT="lots": expected a fraction' in warnings[0]


def test_a_damaged_or_unwritable_cache_never_fails_a_run(shunt, device):
    command = ["--force", device, "--", shunt.tree / "examples/black_scholes", 100_000, 1]

    def kernels_compiled(**variables):
        report = shunt.report(*command, **variables)
        assert report.calls(device) == 1
        return sum(each["kernels_compiled"] for each in report["devices"])

    one = 0 if device == "cpu" else 1
    assert [kernels_compiled(), kernels_compiled()] == [one, 0]
    for file in shunt.cache.glob("*/*"):
        file.write_bytes(file.read_bytes()[:-40] + b"\0" * 40)
    assert [kernels_compiled(), kernels_compiled()] == [one, 0]
    assert kernels_compiled(SHUNT_CACHE_DIR="/dev/null/cache") == one
