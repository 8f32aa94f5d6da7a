"""The process in which a plugin runs for an unchanged program."""

import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
PREAMBLE = f"""
import os, signal, sys, threading
sys.dont_write_bytecode = True
sys.path.insert(0, {str(PROGRAMS)!r})
from no_trace import *
"""
NO_PROCESS = PREAMBLE + "until(lambda: not device_processes())"


@pytest.fixture(autouse=True)
def on_the_mock(shunt):
    shunt.use_mock()
    shunt.environment |= {"SHUNT_FORCE": "mock", "SHUNT_TEST_TREE": str(shunt.tree)}


def run(shunt, script, **options):
    return shunt.python(PREAMBLE + script, **options)


def warnings_of(shunt, script, **options):
    """Without `shunt run`, which would start the driver itself."""
    preload = {"LD_PRELOAD": shunt.tree / "lib/libshunt_preload.so", "SHUNT_REPORT": "report.json"}
    done = shunt.execute(sys.executable, "-S", "-c", PREAMBLE + script, **preload, **options)
    return done.stderr.splitlines()


def assert_that_no_process_is_left(shunt):
    shunt.execute(sys.executable, "-S", "-c", NO_PROCESS)


@pytest.mark.parametrize(("setting", "is_isolated"), [("", True), ("on", True), ("off", False)])
def test_an_unchanged_program_has_no_driver_in_it_unless_asked(shunt, setting, is_isolated):
    script = "products(); print(len(device_processes()), 'libshunt_mock' in read('/proc/self/maps'))"
    report = run(shunt, script, SHUNT_ISOLATE=setting)
    assert report.stdout == ("1 False\n" if is_isolated else "0 True\n")
    assert report.calls("mock:0") == 6


@pytest.mark.parametrize(("setting", "status"), [("", -signal.SIGSEGV), ("on", 0)])
def test_a_program_that_links_shunt_has_its_drivers_in_it_unless_asked(shunt, setting, status):
    use_faulty(shunt)
    program = shunt.tree / "tests/endings"
    done = shunt.execute(
        program, status=status, SHUNT_ISOLATE=setting, SHUNT_PLUGIN_OPTIONS="faulty.crash=22"
    )
    assert done.stdout == ("10100\n" if setting else "")


@pytest.mark.parametrize("status", [1, 2, 3])
def test_launches_that_are_sent_together_lose_no_failure(shunt, status):
    command = [shunt.tree / "tests/endings", "steps"]
    shunt.environment |= {"SHUNT_DEVICES": "cpu,mock", "MOCK_NEVER_WAITS": "1", "MOCK_FAILURE": str(status)}
    right = shunt.execute(*command, SHUNT_FORCE="cpu").stdout
    for call in itertools.count(1, 5):
        done = shunt.execute(*command, SHUNT_ISOLATE="on", MOCK_FAIL_AT=call)
        assert done.stdout == right
        if not done.stderr:
            break
    assert call > 50


def use_faulty(shunt):
    shunt.environment |= {
        "SHUNT_PLUGIN_PATH": str(shunt.tree / "tests/faulty"),
        "SHUNT_DEVICES": "cpu,faulty",
        "SHUNT_FORCE": "faulty",
    }


@pytest.mark.parametrize(
    ("fault", "cause", "step"),
    [
        ("crash", "crashed with signal 11", 1),
        ("kill", "was killed", 1),
        ("hang", "silent for", 1),
        ("exit", "ended its process with status 3", 7),
    ],
)
def test_a_fault_in_any_call_costs_one_failover_and_leaves_nothing(shunt, fault, cause, step):
    use_faulty(shunt)
    # The process has to go while the program still runs, with the memory that they shared.
    script = """
blas.multiply(8)
is_struck = ctypes.c_long.in_dll(blas, "toy_calls").value > 0
products()
if is_struck:
    until(lambda: not device_processes())
print(int(is_struck), file=open("struck", "w"))
"""
    for call in itertools.count(1, step):
        variables = {
            "SHUNT_PLUGIN_OPTIONS": f"faulty.{fault}={call}",
            "SHUNT_TIMEOUT": 0.5 if fault == "hang" else 60,
        }
        warnings = warnings_of(shunt, script, **variables)
        assert len(warnings) == 1, call
        assert cause in warnings[0]
        if (shunt.folder / "struck").read_text() == "0\n":
            break
    assert call > 15
    assert_that_no_process_is_left(shunt)


def test_a_process_that_is_killed_from_outside_is_started_again(shunt):
    script = """
products()
(first,) = device_processes()
os.kill(first, signal.SIGKILL)
until(lambda: times_opened() == 2, products)
products()
assert len(device_processes()) == 1
shared = {line.split()[4] for line in read("/proc/self/maps").splitlines() if "shunt-device" in line}
assert len(shared) == 1
"""
    warnings = warnings_of(shunt, script)
    report = json.loads((shunt.folder / "report.json").read_text())
    assert len(warnings) == len(report["failovers"]) == 1
    assert sum(row["calls"] for row in report["operations"] if row["device"] == "mock:0") >= 12


@pytest.mark.parametrize("fault", ["hang=100000000", "hang=2", "hang=22"])
def test_it_does_not_outlive_a_program_that_is_killed(shunt, fault):
    use_faulty(shunt)
    script = """
threading.Thread(target=products).start()
until(lambda: read(os.environ["MOCK_JOURNAL"]) and device_processes())
os.kill(os.getpid(), signal.SIGKILL)
"""
    preload = shunt.tree / "lib/libshunt_preload.so"
    command = [sys.executable, "-c", PREAMBLE + script]
    shunt.execute(
        *command, status=-signal.SIGKILL, LD_PRELOAD=preload, SHUNT_PLUGIN_OPTIONS=f"faulty.{fault}"
    )
    assert_that_no_process_is_left(shunt)


def test_exit_does_not_wait_for_a_driver_that_hangs(shunt):
    script = """
threading.Thread(target=products, daemon=True).start()
until(lambda: read(os.environ["MOCK_JOURNAL"]))
"""
    # Either of these would outlast the limit on a test.
    assert warnings_of(shunt, script, MOCK_START_MS=10**8, SHUNT_TIMEOUT=10**5) == []
    assert_that_no_process_is_left(shunt)


@pytest.mark.parametrize("inherits_orphans", [False, True])
def test_the_program_sees_no_child_and_no_descriptor(shunt, inherits_orphans):
    script = f"""
SET_CHILD_SUBREAPER = 36
libc.prctl(SET_CHILD_SUBREAPER, {int(inherits_orphans)}, 0, 0, 0)
signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
def look():
    assert os.listdir("/proc/self/fd") == descriptors
    try:
        print(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        pass
descriptors = os.listdir("/proc/self/fd")
products()
look()
os.closerange(3, 1024)
products()
os.kill(*device_processes(), signal.SIGKILL)
until(lambda: not device_processes())
look()
"""
    report = run(shunt, script)
    assert (report.stdout, report.calls("mock:0")) == ("", 12)


def test_it_has_only_anonymous_channels_and_none_of_the_programs_files(shunt):
    script = """
os.set_inheritable(os.open("mine", os.O_CREAT), True)
products()
folder = Path(f"/proc/{device_processes()[0]}")
files = [os.readlink(each) for each in (folder / "fd").iterdir()]
print(*sorted({file.split(":")[0] for file in files}))
sockets = {file[8:-1] for file in files if file.startswith("socket")}
assert all(len(row) == 7 for row in map(str.split, read("/proc/net/unix").splitlines()) if row[6] in sockets)
assert all("memfd" in line for line in read(folder / "maps").splitlines() if " rw-s " in line)
"""
    assert run(shunt, script).stdout == "/dev/null /memfd pipe socket\n"


def test_nothing_keeps_a_copy_of_standard_error(shunt):
    script = """
saved = os.dup(2)
captured, capture = os.pipe()
os.dup2(capture, 2)
os.close(capture)
blas.multiply(1100)
os.dup2(saved, 2)
signal.alarm(120)
assert os.read(captured, 1) == b""
"""
    assert run(shunt, script, SHUNT_FORCE="cpu,mock", SHUNT_DEVICES="cpu,mock").calls("mock:0") == 1


def test_what_it_prints_reaches_standard_error(shunt):
    script = """
products()
open(f"/proc/{device_processes()[0]}/fd/1", "w").write("a word from the driver")
os.dup2(os.open("heard", os.O_WRONLY | os.O_CREAT), 2)
until(lambda: read("heard"), products)
print(read("heard"))
"""
    assert run(shunt, script).stdout == "a word from the driver\n"


def test_the_first_process_of_a_container_meets_only_its_own_workers(shunt):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*container, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make a namespace")
    script = """
in_a_child(products)()
until(lambda: not device_processes())
try:
    print(os.wait())
except ChildProcessError:
    print(times_opened())
"""
    assert (
        shunt.execute(*container, shunt.program, "run", "--", sys.executable, "-c", PREAMBLE + script).stdout
        == "1\n"
    )


@pytest.mark.parametrize("inherits_orphans", [False, True])
def test_it_does_not_keep_rights_that_the_program_gives_up(shunt, inherits_orphans):
    if os.getuid() != 0:
        pytest.skip("only root can become another user")
    script = f"""
SET_CHILD_SUBREAPER = 36
libc.prctl(SET_CHILD_SUBREAPER, {int(inherits_orphans)}, 0, 0, 0)
products(); os.setuid(54321); until(lambda: not device_processes()); products(); os._exit(0)
"""
    assert "another user" in warnings_of(shunt, script)[0]


def test_an_idle_one_sleeps(shunt):
    script = """
products()
def activity():
    threads = Path(f"/proc/{device_processes()[0]}/task").iterdir()
    lines = [line for each in threads for line in read(each / "status").splitlines()]
    return [line for line in lines if "switches" in line or "State" in line]
def is_asleep():
    before = activity()
    time.sleep(1)
    return activity() == before and "running" not in str(before)
until(is_asleep)
products()
"""
    assert run(shunt, script).calls("mock:0") == 12


def test_one_that_stays_idle_ends_and_starts_again(shunt):
    script = """
products()
assert device_processes()
until(lambda: not device_processes(), lambda: time.sleep(0.5))
products()
print(times_opened())
"""
    report = run(shunt, script)
    assert (report.stdout, report.calls("mock:0"), report["failovers"]) == ("2\n", 12, [])


def test_workers_find_the_plugins_after_a_change_of_folder(shunt):
    (shunt.folder / "plugins").symlink_to(shunt.environment["SHUNT_PLUGIN_PATH"])
    shunt.environment["SHUNT_PLUGIN_PATH"] = "plugins"
    forked = "products()\nos.chdir('/')\nin_a_child(products)()\nassert times_opened() == 2"
    assert warnings_of(shunt, forked) == []
    spawned = (
        f"os.chdir('/')\nos.execv(sys.executable, [sys.executable, '-S', '-c', {PREAMBLE + 'products()'!r}])"
    )
    assert run(shunt, spawned).calls("mock:0") == 6


def test_a_control_c_that_the_program_survives_does_not_reach_it(shunt):
    script = """
os.setsid()
signal.signal(signal.SIGINT, lambda *_: None)
products()
os.killpg(0, signal.SIGINT)
products()
"""
    assert run(shunt, script).calls("mock:0") == 12


def test_only_so_many_workers_have_a_device_open_at_once(shunt):
    script = """
done, tell = os.pipe()
leave, dismiss = os.pipe()
def work():
    products()
    os.write(tell, b".")
    os.read(leave, 1)
workers = [in_a_child(work) for _ in range(11)]
for _ in workers:
    os.read(done, 1)
print(times_opened())
os.write(dismiss, b"." * 11)
for wait in workers:
    wait()
until(lambda: not device_processes())
products()
"""
    report = run(shunt, script)
    assert report.stdout == "8\n"
    assert (report.calls("mock:0"), report.calls("original")) == (9 * 6, 3 * 6)


def test_a_forked_child_has_its_own_and_leaves_its_parents_alone(shunt):
    script = """
def with_a_grandchild():
    products()
    in_a_child(products)()
    sys.exit(0)
products()
in_a_child(with_a_grandchild)()
in_a_child(lambda: in_a_child(products)())()
products()
print(times_opened())
"""
    report = run(shunt, script)
    assert (report.stdout, report.calls("mock:0")) == ("4\n", 30)


@pytest.mark.parametrize("variables", [{}, {"SHUNT_MEMORY_LIMIT": "1M"}])
def test_a_plugin_that_takes_only_its_own_pinned_memory_works(shunt, variables):
    report = run(shunt, "products(350, 330, 210); products()", MOCK_OWN_PINNED=1, **variables)
    assert report.calls("mock:0") == 12


def test_a_plugin_of_the_first_abi_works(shunt):
    variables = {
        "SHUNT_PLUGIN_PATH": shunt.tree / "tests/frozen",
        "SHUNT_DEVICES": "",
        "SHUNT_FORCE": "frozen",
    }
    report = run(shunt, "products(64, 64, 64); assert device_processes()", **variables)
    assert report.calls("frozen:0") == 3


def test_it_says_what_it_is_when_started_by_hand(shunt):
    done = subprocess.run(
        [shunt.tree / "lib/shunt/shunt-device"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "shunt starts it itself" in done.stderr) == (2, True)
