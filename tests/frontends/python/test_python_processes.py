"""The package in a process of its own: signals, threads, forks, settings and other libraries."""

import signal
import sys

from built import PACKAGES


def run(shunt, script, **options):
    return shunt.execute(
        sys.executable, "-B", "-c", "import shunt\n" + script, PYTHONPATH=PACKAGES, **options
    )


LONG = "long = shunt.sum(shunt.sin(shunt.arange(1e13)))\n"


def test_control_c_interrupts_a_wait_in_which_other_threads_run(shunt):
    script = """
import os, signal, threading
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
float(long)
"""
    assert "KeyboardInterrupt" in run(shunt, LONG + script, status=-signal.SIGINT, SHUNT_DEVICES="cpu").stderr


def test_it_goes_on_after_an_interrupt(shunt):
    script = """
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
total = shunt.sum(shunt.arange(1 << 29) & 1)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    while True:
        int(total)
except KeyboardInterrupt:
    print(int(total) >> 28)
"""
    assert run(shunt, script, SHUNT_DEVICES="cpu").stdout == "1\n"


def test_threads_and_forked_workers_compute(shunt):
    script = """
import concurrent.futures as futures, multiprocessing
shared = shunt.zeros(4)
def work(place):
    for _ in range(1500):
        shared[place] += 1
    return shunt.sum(shunt.arange(place + 2))
print([int(each) for each in futures.ThreadPoolExecutor(4).map(work, range(4))], shared.tolist())
with multiprocessing.get_context("fork").Pool(2) as pool:
    print([int(each) for each in pool.map(work, range(2))])
"""
    assert run(shunt, script, SHUNT_DEVICES="cpu").stdout == f"[1, 3, 6, 10] {[1500.0] * 4}\n[1, 3]\n"


def test_a_plugins_operation_is_called_by_name(shunt):
    script = """
outputs = shunt.call("affine", shunt.ones(2), shunt.ones(2, dtype=shunt.uint8), scale=3)
print(shunt.plugin_operations()[0], outputs[0])
"""
    assert run(shunt, script, SHUNT_PLUGIN_PATH=shunt.tree / "tests/toy").stdout == "affine [3. 3.]\n"


def test_scikit_learn_runs_on_its_arrays(shunt):
    script = """
import numpy as np, sklearn
from sklearn import datasets, decomposition, discriminant_analysis, linear_model
x, y = datasets.make_classification(200, 8, n_informative=5, n_redundant=0, n_classes=3, random_state=1)
for make, method, target in [
    (lambda: decomposition.PCA(3, svd_solver="full"), "transform", y),
    (lambda: decomposition.PCA(3, svd_solver="covariance_eigh"), "transform", y),
    (lambda: linear_model.Ridge(solver="svd"), "predict", y * 1.0),
    (discriminant_analysis.LinearDiscriminantAnalysis, "predict_proba", y),
]:
    expected = getattr(make().fit(x, target), method)(x)
    with sklearn.config_context(array_api_dispatch=True):
        found = getattr(make().fit(shunt.asarray(x), shunt.asarray(target)), method)(shunt.asarray(x))
    assert isinstance(found, shunt.Array)
    np.testing.assert_allclose(found, expected, atol=1e-9)
"""
    run(shunt, script, SCIPY_ARRAY_API=1)


def test_a_fork_waits_only_until_the_work_in_the_background_is_done(shunt):
    script = """
import os
a = y = shunt.full((600, 600), 1 / 600)
shunt.eval(a @ a)
for _ in range(20):
    y = y @ a
shunt.async_eval(y)
if os.fork() == 0:
    os._exit(0)
print(os.wait()[1], round(float(shunt.sum(y))))
"""
    assert run(shunt, script, SHUNT_DEVICES="cpu", timeout=25).stdout == "0 600\n"


def test_a_library_may_use_the_arrays_of_c_plus_plus_with_or_without_the_gil(shunt):
    script = f"""
import ctypes
for kind in (ctypes.CDLL, ctypes.PyDLL):
    print(kind("{shunt.tree}/tests/liblong_loop.so").run_a_long_loop())
"""
    assert run(shunt, script, SHUNT_DEVICES="cpu").stdout == "204950\n" * 2


def test_a_device_that_is_not_there_spoils_no_other_setting(shunt):
    script = """
try:
    shunt.configure(isolate=1, force="nosuch")
except ValueError:
    shunt.configure(log="warning", report=None)
print([shunt.settings()[name] for name in ("isolate", "force", "report")])
"""
    assert run(shunt, script).stdout == "['1', '', '']\n"


def test_plugins_are_found_after_a_change_of_folder(shunt):
    (shunt.folder / "lib").symlink_to(shunt.tree / "lib")
    listing = "print([each.id for each in shunt.devices()])"
    moved = run(shunt, f"import os; os.chdir('/'); {listing}", LD_LIBRARY_PATH="lib")
    assert moved.stdout == run(shunt, listing).stdout


def test_an_imported_array_outlasts_its_device(shunt):
    script = """
x = shunt.from_dlpack(shunt.to_dlpack(shunt.arange(5), device="mock:0"))
with shunt.placement("mock:0"):
    print({int(shunt.sum(x * n) // n) for n in range(1, 40)}, len(shunt.report()["failovers"]))
"""
    shunt.use_mock()
    assert run(shunt, script, MOCK_DEVICES="all", MOCK_FAIL_AT=30).stdout == "{10} 1\n"
