"""A program that did not ask for shunt keeps its limits, its signals and its ways of ending."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from test_device_process import PREAMBLE

CORES = len(os.sched_getaffinity(0))
# Large enough for threads to share the copies and the product.
WORK = "def work(): blas.multiply(1100)\n"


@pytest.fixture(autouse=True)
def with_the_mock(shunt):
    shunt.use_mock()
    shunt.environment |= {"SHUNT_DEVICES": "cpu,mock", "SHUNT_TEST_TREE": str(shunt.tree)}
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        shunt.environment.pop(name, None)


def run(shunt, script, *flags, **options):
    return shunt.python(PREAMBLE + WORK + script, *flags, **options)


def forced(device):
    return ["--force", device] if device else []


def run_until_the_alarm(shunt, script, *flags, **options):
    """A signal that happens to interrupt `malloc` still hangs `exit`. Any other hang would come again."""
    try:
        return run(shunt, script, *flags, status=signal.SIGALRM, timeout=60, **options)
    except subprocess.TimeoutExpired:
        return run(shunt, script, *flags, status=signal.SIGALRM, **options)


everywhere = pytest.mark.parametrize("place", ["", "cpu", "mock"])


@everywhere
def test_exit_in_a_signal_handler_ends_it(shunt, place):
    script = """
libc.signal(signal.SIGALRM, libc.exit)
work()
libc.ualarm({}, 0)
while True:
    work()
"""
    for microseconds in (300, 5000, 20_000, 70_000):
        run_until_the_alarm(shunt, script.format(microseconds), *forced(place))


def test_exit_in_a_signal_handler_ends_a_factorisation_in_tiles(shunt):
    script = """
import numpy as np
a = np.random.default_rng(0).random((900, 900))
libc.signal(signal.SIGALRM, libc.exit)
np.linalg.det(a)
libc.ualarm({}, 0)
while True:
    np.linalg.det(a)
"""
    for microseconds in range(2000, 60_000, 9000):
        variables = {"MOCK_DEVICES": "gemm", "OPENBLAS_NUM_THREADS": 1}
        report = run_until_the_alarm(shunt, script.format(microseconds), "--force", "mock", **variables)
        assert report.calls("mock:0", "in tiles") > 0


@everywhere
def test_it_ends_with_its_last_thread_after_main_has_left(shunt, place):
    script = """
def outlive_main():
    until(lambda: "zombie" in read("/proc/self/status"))
    work()
    os.write(1, b"last")
work()
threading.Thread(target=outlive_main).start()
libc.pthread_exit(None)
"""
    assert run(shunt, script, *forced(place)).stdout == "last"


@everywhere
def test_no_thread_of_shunts_takes_a_signal_even_after_a_fork(shunt, place):
    script = """
work()
in_a_child(work)()
work()
for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
    for line in read(f"/proc/self/task/{thread}/status").splitlines():
        assert not line.startswith("SigBlk") or int(line.split()[1], 16) >> (signal.SIGTERM - 1) & 1
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
print(signal.sigwait([signal.SIGTERM]).name)
"""
    assert run(shunt, script, *forced(place)).stdout == "SIGTERM\n"


@everywhere
def test_a_thread_may_fork_while_others_are_in_calls(shunt, place):
    script = """
def fork_often():
    for _ in range(10):
        in_a_child(lambda: products(200, 200, 40))()
forker = threading.Thread(target=fork_often)
forker.start()
until(lambda: not forker.is_alive(), lambda: blas.multiply(400))
"""
    assert run(shunt, script, *forced(place)).calls() > 60


def test_a_fork_that_began_before_shunt_had_loaded_gives_a_sound_child(shunt):
    # A handler of the program's holds the fork up until another thread is in a call that shunt has taken.
    script = """
caller = threading.Thread(target=products)
def hold_up():
    caller.start()
    until(lambda: times_opened())
handler = ctypes.CFUNCTYPE(None)(hold_up)
libc.__register_atfork(handler, None, None, None)
child = libc.fork()
if child == 0:
    signal.alarm(60)
    products()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
caller.join()
"""
    assert run(shunt, script, "--force", "mock", MOCK_KERNEL_MS=200).calls() == 12


def test_a_small_limit_on_files_costs_only_the_counts(shunt):
    script = """
import resource
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
os.execv("/bin/sh", ["sh", "-c", f"{os.environ['SHUNT_TEST_TREE']}/tests/linked_to_the_preload && echo well"])
"""
    assert run(shunt, script).stdout.endswith("well\n")


def test_a_timeline_that_reaches_the_limit_on_files_ends_no_process(shunt):
    script = """
import resource, signal, numpy as np
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
print(sum((np.ones((40, 40)) @ np.ones((40, 40)))[0, 0] for _ in range(2000)))
"""
    twice = "sh", "-c", '"$@" && "$@"', "sh", sys.executable, "-c", script
    assert shunt("run", "--force", "cpu", "--trace=trace.json", "--", *twice).stdout == "80000.0\n" * 2


def test_its_descriptors_stay_its_own_while_devices_are_measured(shunt):
    script = """
def close_all_and_open_others():
    work()
    os.closerange(3, 1024)
    files = [os.open(f"file{number}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC) for number in range(8)]
    for _ in range(20):
        time.sleep(0.002)
        for file in files:
            os.write(file, b"x")
    assert {read(f"file{number}") for number in range(8)} == {"x" * 20}
profiles = Path(os.environ["SHUNT_CACHE_DIR"], "profiles")
def is_measured():
    return any('"provisional": false' in read(file) for file in profiles.glob("mock*.json"))
until(is_measured, close_all_and_open_others)
"""
    assert run(shunt, script)["failovers"] == []


@pytest.mark.parametrize(
    ("limit", "most"),
    [(resource.RLIMIT_AS, 1 << 30), (resource.RLIMIT_DATA, 1 << 30), (resource.RLIMIT_NPROC, 3)],
)
def test_a_limit_that_leaves_no_room_keeps_calls_with_the_original(shunt, limit, most):
    script = f"""
import resource
resource.setrlimit({limit}, ({most}, {most}))
products()
bytes(800 << 20)
assert len(os.listdir("/proc/self/task")) == 1 and not device_processes()
"""
    assert run(shunt, script, "--force", "mock").calls("original", "leave no room") == 6


@pytest.mark.parametrize(("limit", "most"), [(resource.RLIMIT_AS, 4 << 30), (resource.RLIMIT_NPROC, 3)])
def test_a_limit_holds_from_the_call_after_it_is_set(shunt, limit, most):
    script = f"""
import resource
products()
before = resource.getrlimit({limit})
resource.setrlimit({limit}, ({most}, before[1]))
products()
resource.setrlimit({limit}, before)
products()
"""
    report = run(shunt, script, "--force", "mock")
    assert (report.calls("original", "leave no room"), report.calls("mock:0")) == (6, 12)


@pytest.mark.parametrize("place", ["cpu", "mock"])
def test_a_thread_limit_holds_for_as_long_as_it_is_set(shunt, place):
    shunt.needs("a second core", CORES > 1)
    script = """
import numpy as np
from threadpoolctl import threadpool_limits
a = np.ones((1500, 1500))
def share_of_other_threads():
    everyone, mine = time.process_time(), time.thread_time()
    a @ (a + 1)
    return 1 - (time.thread_time() - mine) / (time.process_time() - everyone)
until(lambda: share_of_other_threads() > 0.2)
with threadpool_limits(1):
    until(lambda: share_of_other_threads() < 0.02)
until(lambda: share_of_other_threads() > 0.2)
"""
    assert run(shunt, script, "--force", place).calls("original") == 0


def test_shunts_threads_get_the_cores_of_the_job_when_openmp_pins_main(shunt):
    shunt.needs("a second core", CORES > 1)
    script = """
cores = os.sched_getaffinity(0)
ctypes.CDLL("libgomp.so.1")
pinned = os.sched_getaffinity(0)
work()
assert os.sched_getaffinity(0) == pinned != cores
others = set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}
assert others and all(os.sched_getaffinity(each) == cores for each in [*others, *device_processes()])
"""
    assert run(shunt, script, "--force", "cpu,mock", OMP_PROC_BIND="true").calls("mock:0") == 1


def test_counters_do_not_grow_with_the_children_that_have_ended(shunt):
    script = f"""
import subprocess
for _ in range(30):
    subprocess.run([sys.executable, "-S", "-c", {PREAMBLE + "products()"!r}], check=True)
print(len(os.listdir(os.environ["SHUNT_COUNTERS_DIR"])))
"""
    report = run(shunt, script)
    assert int(report.stdout) <= 3
    assert report.calls("original", "too small") == 30 * 6


@pytest.mark.parametrize(
    ("launcher", "variables", "is_shared_out"),
    [
        ([], {"SLURM_LOCALID": "1", "SLURM_NODEID": "0", "SLURM_STEP_TASKS_PER_NODE": "2"}, True),
        (
            [],
            {
                "SLURM_LOCALID": "1",
                "SLURM_NODEID": "0",
                "SLURM_STEP_TASKS_PER_NODE": "2",
                "SLURM_CPUS_PER_TASK": "2",
            },
            False,
        ),
        (["-np", "2"], {"PRTE_LAUNCHED": "1"}, True),
        (["--bind-to", "none"], {"PRTE_LAUNCHED": "1"}, False),
    ],
    ids=["slurm", "slurm_as_told", "open_mpi_5", "open_mpi_5_as_told"],
)
def test_a_rank_takes_its_share_of_the_cores_unless_the_user_has_chosen(
    shunt, launcher, variables, is_shared_out
):
    shunt.needs("a second core", CORES > 1)
    if launcher:
        variables = variables | {"OMPI_COMM_WORLD_LOCAL_RANK": "1", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
    rank = [
        str(shunt.program),
        "run",
        "--",
        sys.executable,
        "-c",
        "import os; print(len(os.sched_getaffinity(0)))",
    ]
    script = f"import os, subprocess; subprocess.run({rank}, env=os.environ | {variables})"
    cores = int(shunt.execute(sys.executable, "-c", script, *launcher).stdout)
    assert cores in ((CORES // 2, (CORES + 1) // 2) if is_shared_out else (CORES,))
