"""How the hooks get into a Python, and what a program can see of them."""

import sys
import textwrap

import numpy as np
import pytest
from running import forced, with_and_without

WORK = "import numpy as np; print(np.sin(np.arange(9.0)).sum())"
LOADED = "[each for each in ('_native.abi3', 'libshunt.so') if each in open('/proc/self/maps').read()]"


@pytest.fixture
def with_the_package(shunt):
    shunt.environment["PYTHONPATH"] = str(shunt.tree / "lib/shunt/python")


def test_nothing_loads_before_numpy_and_no_runtime_before_large_work(shunt):
    script = f"""
        print({LOADED})
        import numpy as np
        (np.ones(1000) * 2).sum()
        print({LOADED})
        np.sin(np.ones(50_000_000))
        print({LOADED})"""
    printed = shunt("run", "--", sys.executable, "-c", textwrap.dedent(script)).stdout
    assert printed == "[]\n['_native.abi3']\n['_native.abi3', 'libshunt.so']\n"


@pytest.mark.parametrize("has_its_own", [False, True])
def test_the_path_is_as_it_was_and_the_programs_sitecustomize_runs(shunt, has_its_own):
    (shunt.folder / "site").mkdir()
    (shunt.folder / "site/sitecustomize.py").write_text("print('mine')")
    shunt.environment.pop("PYTHONPATH", None)
    script = """
        import os, sys
        print(sys.path, os.environ.get("PYTHONPATH"), sys.modules.get("sitecustomize"))"""
    printed = with_and_without(shunt, script, **({"PYTHONPATH": "site"} if has_its_own else {}))
    assert printed.startswith("mine\n") == has_its_own


def test_a_subprocess_is_reached_though_a_script_sets_its_path(shunt):
    words = "sh", "-c", 'PYTHONPATH=elsewhere "$@"', "sh", sys.executable, "-c", WORK
    assert shunt.report("--force", "cpu", "--", *words).calls("cpu", name="sin") == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_have_threads_of_their_own(shunt, method):
    (shunt.folder / "pool.py").write_text(
        textwrap.dedent(f"""
        import multiprocessing, numpy as np
        def work(n):
            return int(np.square(np.arange(n)).sum())
        if __name__ == "__main__":
            work(300_000)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(work, [300_001] * 4))""")
    )
    report = shunt.report("--force", "cpu", "--", sys.executable, "pool.py")
    assert report.stdout == f"{[300_000 * 300_001 * 600_001 // 6] * 4}\n"
    assert report.calls("cpu", name="square") == 5


@pytest.mark.usefixtures("with_the_package")
@pytest.mark.parametrize("start", [["-O", "-m", "shunt"], ["-Om", "shunt"], ["-O", "-mshunt"]])
def test_python_m_shunt_runs_a_script_with_its_arguments_and_status(shunt, start):
    (shunt.folder / "script.py").write_text(
        f"{WORK}; import sys; print(sys.argv, sys.flags.optimize); sys.exit(3)"
    )
    words = *start, "--force", "cpu", "--report", "script.py", "--force", "x"
    done = shunt.execute(sys.executable, *words, status=3)
    assert done.stdout.endswith("['script.py', '--force', 'x'] 1\n")
    assert "\nsin " in done.stderr
    assert "usage:" in shunt.execute(sys.executable, "-m", "shunt", status=2).stderr


@pytest.mark.usefixtures("with_the_package")
def test_a_running_notebook_is_switched_on_and_shows_one_cells_report(shunt):
    cells = [
        "import numpy as np; from numpy import cos; a = np.ones((9, 9)); known = {np.array}",
        "%load_ext shunt",
        "np.sin(a);",
        "%%shunt_report\nfrom scipy import linalg\n"
        "print((cos(a * 0) @ (2 * a)).sum(), np.array in known)\nb = linalg.lu_factor(a + np.eye(9))",
        "%%shunt_report\n1 / 0",
    ]
    printed = shunt.execute(*shunt.notebook(cells), SHUNT_FORCE="cpu", IPYTHONDIR=shunt.folder).stdout
    names = {line.split()[0] for line in printed.splitlines() if line.endswith("forced")}
    assert {"fused", "gemm", "getrf"} <= names
    assert "interrupted at" in printed
    assert "sin" not in names
    assert printed.startswith("1458.0 True\n")
    assert printed.count("ZeroDivisionError") == 1
    assert printed.endswith("['ok', 'ok', 'ok', 'ok', 'error']\n")


def test_an_unknown_numpy_is_left_alone_and_the_report_says_so(shunt):
    (shunt.folder / "numpy.py").write_text("__version__ = '1.21.0'")
    report = shunt.python(f"import numpy; print({LOADED})")
    assert report.stdout == "[]\n"
    assert report["omissions"] == [
        "NumPy 1.21.0 is not known to work, so only its BLAS and LAPACK calls were intercepted."
    ]


@pytest.mark.parametrize(
    ("setting", "names"),
    [
        ("", "sin sort random gemm"),
        ("ufuncs", "sort random gemm"),
        ("Functions, random", "sin gemm"),
        ("python", "gemm"),
        ("blas", "sin sort random"),
    ],
)
def test_a_setting_turns_each_layer_off(shunt, setting, names):
    script = "import numpy as np; a = np.random.default_rng(1).random((9, 9)); np.sort(np.sin(a @ a))"
    assert forced(shunt, script, SHUNT_DISABLE=setting).names("cpu") & {
        "sin",
        "sort",
        "random",
        "gemm",
    } == set(names.split())


def test_a_bad_setting_costs_only_the_speed(shunt):
    done = shunt("run", "--", sys.executable, "-c", WORK, SHUNT_DISABLE="ufunc")
    assert 'SHUNT_DISABLE="ufunc": expected some of blas, python' in done.stderr
    assert done.stdout == shunt.execute(sys.executable, "-c", WORK).stdout


def test_functions_keep_their_signatures_docstrings_pickles_and_overrides(shunt):
    script = """
        import inspect, pickle, numpy as np, scipy.spatial.distance
        for function in (np.add, np.sort, np.array, np.where, np.fft.fft2, np.ndarray.sort, np.matmul):
            print(type(function), len(function.__doc__), pickle.loads(pickle.dumps(function)) is function)
        print(inspect.signature(np.sort), np.random.Generator.normal.__doc__[:200])

        class Duck(np.ndarray):
            def __array_function__(self, function, *_):
                return function.__name__
            def __array_ufunc__(self, ufunc, method, *_, **__):
                return ufunc.__name__, method

        x, duck = np.ones(50), np.ones(50).view(Duck)
        print(np.sort(duck), np.concatenate([x, duck]), np.where(x, x, duck), np.histogram(x, weights=duck))
        print(np.fft.fft(duck), np.copyto(x, duck), np.bincount(np.arange(50), duck), np.array(x, like=duck))
        print(x + duck, np.sin(x, out=duck), np.add.reduce(duck), np.add.outer(x, duck))"""
    assert "sort concatenate where histogram" in with_and_without(shunt, script)


def test_warnings_and_tracebacks_have_the_programs_lines(shunt):
    script = """
        import numpy as np
        x = np.arange(3000.0)
        np.log(x)
        np.full(3000, 1e308).sum()
        (x * 1e300).astype(np.float32)
        with np.errstate(invalid="call", call=print):
            np.sqrt(2999 - x - 1)
        z = x.astype(np.complex64).reshape(3, -1)
        np.multiply(np.full(z.shape, 1e300), z.real, out=z)
        np.sort(x, axis=3)"""
    printed = with_and_without(shunt, script, status=1)
    assert "program.py:4: RuntimeWarning: divide by zero encountered in log" in printed
    assert "invalid value 8" in printed
    assert "program.py:10: RuntimeWarning: overflow encountered in cast" in printed


def test_the_programs_threads_get_right_answers_and_may_outlive_it(shunt):
    script = """
        import threading, numpy as np
        from concurrent.futures import ThreadPoolExecutor
        def work(seed):
            x = np.random.default_rng(seed).standard_normal(100_000)
            return float(np.sort(np.exp(x)[x > 0]).cumsum()[-1] + np.linalg.det(x.reshape(-1, 5, 5)).sum())
        def forever():
            while True:
                work(0)
        for _ in range(2):
            threading.Thread(target=forever, daemon=True).start()
        print(list(ThreadPoolExecutor(4).map(work, range(24))))"""
    with_and_without(shunt, script, SHUNT_DISABLE="blas")


def test_a_fork_does_not_disturb_a_transform_on_another_thread(shunt):
    script = """
        import os, threading, warnings, numpy as np, scipy.fft
        warnings.simplefilter("ignore", DeprecationWarning)
        forks = []
        def work():
            while len(forks) < 60:
                assert scipy.fft.fft2(np.ones((256, 256)))[0, 0] == 256 * 256
        threading.Thread(target=work).start()
        while len(forks) < 60:
            forks.append(os.waitpid(os.fork() or os._exit(0), 0)[1])
        print(set(forks))"""
    with_and_without(shunt, script, SHUNT_DEVICES="cpu", timeout=120)


def test_a_call_that_is_passed_on_leaves_another_threads_error_state(shunt):
    script = """
        import threading, numpy as np
        with np.errstate(divide="raise"):
            other = threading.Thread(target=lambda: [np.fft.fft(np.ones(1 << 14)) for _ in range(20)])
            other.start(), other.join()
            np.ones(2) / 0"""
    assert "FloatingPointError" in with_and_without(shunt, script, status=1)


def test_an_interrupt_leaves_the_error_state_as_it_was(shunt):
    script = """
        import signal, numpy as np
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = np.ones((40, 40))
        np.cumsum(x, 1), x.argmax(1)
        for trial in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, 3e-4 + trial * 1e-6)
                while True:
                    np.cumsum(x, 1), x.argmax(1)
            except KeyboardInterrupt:
                pass
        print(np.geterr())"""
    with_and_without(shunt, script, SHUNT_DEVICES="cpu", timeout=120)


@pytest.mark.parametrize("kind", ["TimeoutError", "ValueError"])
def test_a_signal_handlers_exception_is_not_lost(shunt, kind):
    script = f"""
        import signal, numpy as np
        def ring(*_):
            raise {kind}
        signal.signal(signal.SIGALRM, ring)
        x = np.random.default_rng(0).random(300_000)
        for delay in range(1, 30):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay * 3e-4)
                for _ in range(10_000):
                    np.sort(x)
            except {kind}:
                print("rang")"""
    assert forced(shunt, script).stdout == "rang\n" * 29


def test_a_signal_handler_may_draw_from_the_same_generator(shunt):
    script = """
        import signal, numpy as np
        generator, drawn = np.random.default_rng(0), []
        signal.signal(signal.SIGALRM, lambda *_: drawn.append(generator.random()))
        for delay in range(1, 12):
            drawn.clear()
            signal.setitimer(signal.ITIMER_REAL, delay * 5e-4)
            x = generator.random(1 << 21)
            while not drawn:
                pass
            print(drawn[0] in x)
        print(generator.random())"""
    with_and_without(shunt, script)


def test_threads_that_share_the_global_state_each_get_an_unbroken_run_of_it(shunt):
    script = """
        import numpy as np
        from concurrent.futures import ThreadPoolExecutor
        serial = np.random.RandomState(1).randn(80, 100_001)
        np.random.seed(1)
        drawn = ThreadPoolExecutor(2).map(np.random.randn, [100_001] * 80)
        print({each.tobytes() for each in drawn} == {each.tobytes() for each in serial})"""
    assert with_and_without(shunt, script) == "True\n"


@pytest.mark.parametrize(
    "call", ["a.sort(axis=1)", "a.partition(9)", "ndimage.correlate1d(a, np.ones(9), output=a)"]
)
def test_an_interrupted_call_in_place_is_done_wholly_or_not_at_all(shunt, call):
    script = f"""
        import signal, numpy as np
        from scipy import ndimage
        def ring(*_):
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, ring)
        before = np.random.default_rng(0).random((1000, 2000))
        for delay in range(1, 12):
            a = before.copy()
            try:
                signal.setitimer(signal.ITIMER_REAL, delay * 5e-4)
                {call}
                while True:
                    pass
            except KeyboardInterrupt:
                print((a != before).any(axis=1).sum() in (0, len(a)))"""
    assert forced(shunt, script).stdout == "True\n" * 11


def test_what_only_warns_in_a_signal_handler_does_not_raise(shunt):
    script = """
        import signal, warnings, numpy as np
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGALRM, lambda *_: np.float64(1) / 0)
        a = np.random.default_rng(0).random((500, 2000))
        signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
        print([a.argsort(axis=1)[9, 9] for _ in range(9)])
        signal.setitimer(signal.ITIMER_REAL, 0)"""
    with_and_without(shunt, script)


def test_odd_arguments_reach_the_original_as_they_were(shunt):
    script = """
        import numpy as np
        print(np.histogram(np.arange(9.0), 3, range=iter([20, 30]), weights=np.ones(9, "f"))[0])
        print(np.histogram(np.arange(9, dtype="f2"), 3, range=iter([0, 30]))[0])
        for arguments in [(np.timedelta64(5),), (40, "2f8")]:
            try:
                print(np.random.default_rng(0).random(*arguments))
            except TypeError as error:
                print(error)"""
    with_and_without(shunt, script)


@pytest.mark.parametrize("work", ["a.fill(1)", "a = np.zeros(3 << 16)"])
def test_no_thread_starts_once_a_tight_limit_is_set(shunt, work):
    script = f"""
        import os, resource, time, numpy as np
        np.empty(1 << 20)
        time.sleep(0.1)
        a = np.empty(1 << 20)
        np.empty(3 << 16)
        threads = set(os.listdir("/proc/self/task"))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (40 << 20), -1))
        {work}
        print(np.sin(a).sum(), set(os.listdir("/proc/self/task")) <= threads)"""
    assert "True" in with_and_without(shunt, script)


def test_the_collector_and_the_warnings_stay_the_programs(shunt):
    script = """
        import gc, importlib.util, os, pickle, threading, warnings
        pickle.dumps(importlib.util.find_spec("numpy"))
        import numpy as np
        x = np.random.default_rng(0).random((300, 3000))
        for _ in range(3):
            x.argsort(1)
            warnings.warn("once")
            os.waitpid(os.fork() or os._exit(0), 0)
        thread = threading.Thread(target=lambda: [x.argsort(1) for _ in range(10)])
        thread.start()
        seen = set()
        while thread.is_alive():
            seen.add(gc.isenabled())
            thread.join(0.001)
        print(seen, gc.isenabled())"""
    assert with_and_without(shunt, script).count("UserWarning: once") == 1


def test_stacks_work_after_a_subinterpreter(shunt):
    script = """
        import importlib, sys
        name = "_xxsubinterpreters" if sys.version_info < (3, 13) else "_interpreters"
        made = importlib.import_module(name)
        made.destroy(made.create())
        import numpy as np
        a = np.ones((2000, 8, 8))
        print((a @ a).sum())"""
    assert forced(shunt, script, SHUNT_DISABLE="blas").stdout == "1024000.0\n"


def test_an_isolated_python_keeps_its_environment_and_the_report_says_what_it_missed(shunt):
    shunt.environment.pop("PYTHONPATH", None)
    words = sys.executable, "-W", "default", "-uI", "-c", "import os; print(os.getenv('PYTHONPATH'))"
    report = shunt.report("--", *words)
    assert report.stdout == "None\n"
    assert "-E, -I or -S" in report["omissions"][0]


@pytest.mark.parametrize("without", ["", "X86_V4 AVX512_SKX AVX512_ICL AVX512_SPR"])
def test_whole_powers_and_remainders_have_numpys_bits_and_warnings(shunt, without):
    script = """
        import warnings, zlib, numpy as np
        warnings.simplefilter("always")
        rng = np.random.RandomState(0)
        for dtype in (np.float32, np.float64):
            usual = (rng.randn(200_001) * np.exp(rng.uniform(-3, 3, 200_001))).astype(dtype)
            near_multiples = np.nextafter((np.arange(-3000, 3000) * 0.1).astype(dtype), usual[:6000])
            info = np.finfo(dtype)
            odd = rng.choice([0, -0.0, 1, -2.5, 0.1, -1e-30, np.inf, info.max, info.tiny], 999).astype(dtype)
            for x in (usual, np.arange(-99, 99, dtype=dtype), near_multiples, odd, np.append(odd, odd * 0)):
                with np.errstate(all="warn"):
                    for y in (x**3, x**4, x**7.0, x**12, x % 2.5, x % 0.1, x % 1, x % -2, x % 1e-30):
                        print(zlib.crc32(np.where(y == y, y, 9)))"""
    features = np.show_config("dicts")["SIMD Extensions"].get("found", ())
    disabled = " ".join(each for each in without.split() if each in features)
    with_and_without(shunt, script, NPY_DISABLE_CPU_FEATURES=disabled)


def test_threads_round_as_the_caller_does(shunt):
    script = """
        import ctypes, platform, numpy as np
        x = np.arange(1.0, 300_000)
        nearest = 1 / x
        ctypes.CDLL("libm.so.6").fesetround(0x800 if platform.machine() == "x86_64" else 0x400000)
        print(np.count_nonzero(1 / x > nearest))"""
    assert int(with_and_without(shunt, script)) > 100_000


def test_a_limit_of_one_thread_is_kept(shunt):
    script = """
        import time, numpy as np
        x = np.ones(4_000_000)
        while time.thread_time() < 3:  # enough work to pay for measuring the machine
            np.sin(x)
        print(1 - time.thread_time() / time.process_time())"""
    shunt.use_mock()  # which finds no device, so there is nothing to measure the CPU for
    variables = {"SHUNT_DEVICES": "cpu,mock", "MOCK_NO_DRIVER": 1, "SHUNT_DISABLE": "memory"}
    report = shunt.python(textwrap.dedent(script), OMP_NUM_THREADS=1, **variables)
    assert float(report.stdout) < 0.01  # threads that look for devices may exist, but none computes
    assert report.calls("cpu") == 0
    assert report.calls("original", "only one thread") > 0
