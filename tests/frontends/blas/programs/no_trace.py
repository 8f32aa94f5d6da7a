"""What the programs that look for traces share. Its BLAS makes no threads, so any thread is shunt's."""

import ctypes
import os
import time
from pathlib import Path

libc = ctypes.CDLL(None)
blas = ctypes.CDLL(f"{os.environ['SHUNT_TEST_TREE']}/tests/libcheck_plain.so")


def products(m=40, n=30, k=20):
    """Six, each checked."""
    assert blas.check_gemm(m, n, k, 3, ctypes.c_double(2), ctypes.c_double(-3), 1) == 6


def read(path):
    """Nothing if the file is not there, as that of a process which has just ended."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def times_opened():
    return read(os.environ["MOCK_JOURNAL"]).count("open")


def device_processes(cache=None):
    """Each test has a cache of its own, which they have among their arguments."""
    cache = str(cache or os.environ["SHUNT_CACHE_DIR"])
    commands = {folder: read(folder / "cmdline").split("\0") for folder in Path("/proc").glob("[0-9]*")}
    return [
        int(folder.name)
        for folder, words in commands.items()
        if words[0].endswith("/shunt-device") and cache in words
    ]


def until(condition, meanwhile=lambda: time.sleep(0.01)):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()


def in_a_child(work):
    """Gives a function that waits for it to end well."""
    child = os.fork()
    if child == 0:
        work()
        os._exit(0)

    def wait():
        assert os.waitpid(child, 0)[1] == 0

    return wait
