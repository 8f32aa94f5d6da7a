"""Where the time went: what `shunt run --report` finds by sampling."""

import ctypes
import json
import platform
import shutil
import struct
import sys

import pytest

# Its work is counted in time on a core, so a busy machine gives it no fewer samples.
SPINNING = """\
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(20000))
"""
SPINNING_LINE = 4
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}.get(platform.machine())


def may_sample():
    """Opens a clock for this process, as far as a user may."""
    attributes = struct.pack("IIQQQQQ80x", 1, 128, 1, 0, 0, 0, 1 << 5 | 1 << 6)
    libc = ctypes.CDLL(None)
    event = libc.syscall(PERF_EVENT_OPEN, attributes, 0, -1, -1, 0) if PERF_EVENT_OPEN else -1
    return event >= 0 and libc.close(event) == 0


needs_perf_events = pytest.mark.skipif(not may_sample(), reason="perf_event_open is not allowed here")


def run_python(shunt, script, name="program.py", python=sys.executable):
    (shunt.folder / name).write_text(SPINNING + script)
    return shunt.report("--", python, name)


def lines_of(report):
    return {row["place"].rpartition("/")[2]: row for row in report["breakdown"]["lines"]}


def libraries_of(report):
    return {row["name"]: row for row in report["breakdown"]["libraries"]}


@pytest.mark.parametrize("python", [sys.executable, "python3.12", "python3.13", "python3.14"])
def test_time_goes_to_the_programs_own_lines_whether_they_work_or_wait(shunt, python):
    if shutil.which(python) is None or shunt.execute("sh", "-c", f"{python} -V || true").stdout == "":
        pytest.skip(f"{python} is not installed")
    script = "spin(0.5)\n" + "\n" * 200 + "import threading\nthreading.Event().wait(0.5)\n"
    report = run_python(shunt, script, "mödel λ.py", python)
    lines = lines_of(report)
    assert lines[f"mödel λ.py:{SPINNING_LINE}"]["function"] == "spin"
    assert lines["mödel λ.py:207"]["function"] == "<module>"
    assert not any(place.startswith("threading.py") for place in lines)
    assert "(waiting)" in libraries_of(report)
    breakdown = report["breakdown"]
    assert breakdown["language"] == "Python"
    assert sum(row["seconds"] for row in breakdown["libraries"]) == pytest.approx(breakdown["seconds"])
    assert 0.5 < breakdown["seconds"] < report["wall_seconds"] + 0.1


def test_threads_children_and_what_a_shell_becomes_are_followed(shunt):
    script = """\
import os, threading
def on_a_thread():
    end = time.thread_time() + 0.5
    while time.thread_time() < end: sum(range(20000))
thread = threading.Thread(target=on_a_thread)
thread.start(), thread.join()
if os.fork() == 0:
    spin(0.5), os._exit(0)
os.wait()
"""
    (shunt.folder / "program.py").write_text(SPINNING + script)
    report = shunt.report("--", "sh", "-c", 'sleep 0.1; exec "$0" program.py', sys.executable)
    assert {f"program.py:{SPINNING_LINE}", "program.py:8"} <= set(lines_of(report))


def test_a_sampled_program_gets_no_signal_descriptor_thread_or_tracer(shunt):
    script = """\
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
spin(0.3)
print(signal.sigpending(), signal.getitimer(signal.ITIMER_PROF))
print(sorted(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")))
print([line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigIgn", "TracerPid"))])
"""
    report = run_python(shunt, script)
    assert f"program.py:{SPINNING_LINE}" in lines_of(report)
    assert report.stdout == shunt.execute(sys.executable, "program.py").stdout


@needs_perf_events
def test_time_goes_to_a_library_and_its_function(shunt):
    script = """\
import ctypes
text = ctypes.create_string_buffer(b"a" * 20000)
zlib = ctypes.CDLL("libz.so.1")
while time.thread_time() < 1: zlib.adler32_z(1, text, 20000)
"""
    functions = libraries_of(run_python(shunt, script))["libz"]["functions"]
    assert functions[0]["name"] == "adler32_z"


@needs_perf_events
def test_a_cpp_function_is_named_without_its_types(shunt):
    shunt.needs("a C++ compiler", shutil.which("c++"))
    (shunt.folder / "model.cpp").write_text("""
        #include <ctime>
        namespace model {
        template <class T> struct Grid {
          template <int N> T* relax(T (*)(T)) const {
            for (volatile int i = 0; i < N;) i = i + 1;
            return new T;
          }
        };
        }
        int main() {
          while (std::clock() < CLOCKS_PER_SEC / 2) delete model::Grid<long>().relax<99999>(0);
        }""")
    shunt.execute("c++", "model.cpp", "-o", "model")
    report = shunt.report("--", "./model")
    assert report["breakdown"]["language"] == "C++"
    assert libraries_of(report)["model"]["functions"][0]["name"] == "model::Grid::relax"
    assert "the program's own code" in report["advice"]
    assert "Eigen" not in report["advice"]


@needs_perf_events
@pytest.mark.parametrize("damage", ["os.remove(copy)", "os.truncate(copy, 4096)"])
def test_a_library_that_is_gone_or_cut_short_keeps_its_time(shunt, damage):
    script = f"""\
import ctypes, os, shutil
ctypes.CDLL("libz.so.1")
original = next(line.split()[-1] for line in open("/proc/self/maps") if "/libz." in line)
copy = shutil.copy(original, "libcopy.so")
zlib = ctypes.CDLL(os.path.abspath(copy))
while time.thread_time() < 0.7: zlib.adler32_z(1, b"a" * 20000, 20000)
{damage}
os._exit(0)
"""
    assert [row["name"] for row in libraries_of(run_python(shunt, script))["libcopy"]["functions"]] == [""]


@needs_perf_events
def test_threads_that_switch_too_often_to_sample_throughout_keep_their_time(shunt):
    script = """\
import os
(ping, to_ping), (pong, to_pong) = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(to_ping)
    while os.read(ping, 1): os.write(to_pong, b".")
    os._exit(0)
while time.thread_time() < 0.7: os.write(to_ping, b"."), os.read(pong, 1)
"""
    breakdown = run_python(shunt, script)["breakdown"]
    assert "(the kernel)" in {row["name"] for row in breakdown["libraries"]}
    assert breakdown["seconds"] > 0.6


def test_an_r_script_gets_advice_for_r(shunt):
    shunt.needs("R", shutil.which("Rscript"))
    report = shunt.report("--", "Rscript", "-e", "while (proc.time()[[1]] < 1) for (i in 1:1e5) i + 1")
    assert report["breakdown"]["language"] == "R"
    assert "crossprod" in report["advice"]
    assert not any(word in report["advice"] for word in ("Eigen", "NumPy", "MATMUL"))


def test_a_julia_script_is_known_as_one(shunt):
    shunt.needs("Julia", shutil.which("julia"))
    script = "began = time(); while time() < began + 1 end"
    assert shunt.report("--", "julia", "--startup-file=no", "-e", script)["breakdown"]["language"] == "Julia"


@pytest.mark.skipif(PERF_EVENT_OPEN is None, reason="the number of perf_event_open is not known here")
def test_where_perf_events_are_refused_the_report_says_so_and_still_has_the_lines(shunt):
    # As a container's filter does: load the call's number, and answer this one with EPERM.
    refusing = f"""
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {PERF_EVENT_OPEN}), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])"""
    (shunt.folder / "program.py").write_text(SPINNING + "spin(0.5)")
    words = shunt.program, "run", "--report=report.json", "--", sys.executable, "program.py"
    shunt.execute(sys.executable, "-c", refusing, *words)
    report = json.loads((shunt.folder / "report.json").read_text())
    assert "perf_event_open failed: Operation not permitted" in report["breakdown"]["obstacle"]
    assert set(libraries_of(report)) <= {"(running, not sampled)", "(waiting)"}
    assert f"program.py:{SPINNING_LINE}" in lines_of(report)
    assert "whole arrays" in report["advice"]


def test_the_table_has_the_lines_after_its_verdict(shunt):
    verdict, _, rest = (
        shunt("run", "--report", sys.executable, "-c", SPINNING + "spin(0.5)").stderr[1:].partition("\n\n")
    )
    assert len(verdict.splitlines()) == 2
    assert rest.startswith("where the time went")
    assert f"\n<string>:{SPINNING_LINE} " in rest


def test_calls_that_are_too_small_to_move_are_not_within_reach(shunt):
    report = shunt.python("import numpy as np; a = np.eye(3)\nfor _ in range(5000): np.linalg.inv(a)")
    assert report.calls(reason="too small") == report.calls() == 5000
    assert report["reachable_share"] == 0
