"""The program's threads may do anything while one of them has statements put off, or is running them."""

import pytest
from comparing import compare, steps_on


@pytest.mark.parametrize("place", ["cpu", "mock"])
def test_threads_that_compute_at_once_each_get_their_own_results(shunt, place):
    script = """
        import sys, zlib
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-4)
        turn = np.roll(np.eye(200), 1, axis=0)
        def work(seed):
            u = a + seed
            for step in range(12):
                u = (u * 3 + b) % 1000 @ turn
                u[1:] -= u[:-1] // 2
            return zlib.crc32(u)
        with ThreadPoolExecutor(6) as pool:
            print(list(pool.map(work, range(36))))"""
    assert steps_on(compare(shunt, script, place, SHUNT_TEST_PROTECT_PAGES=0), place) > 0


def test_a_loop_waits_while_a_thread_that_woke_up_runs_its_statements(shunt):
    script = """
        import threading, time, zlib
        turn, end = np.roll(np.eye(200), 1, axis=0), time.monotonic() + 2
        def tick():
            while time.monotonic() < end:
                time.sleep(0.002)
        threading.Thread(target=tick).start()
        digests = set()
        while not digests or time.monotonic() < end:
            u = a
            for step in range(20):
                u = (u * 3 + b) % 1000 @ turn
            digests.add(zlib.crc32(u))
        print(digests)"""
    assert steps_on(compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0)) > 0


def test_a_program_may_end_while_a_daemon_computes(shunt):
    script = """
        import atexit, numpy.fft, os, threading, time
        class Last:
            def __del__(self, write=os.write):
                write(1, b"ended")
        def work(u):
            while True:
                u = np.fft.fft(u * 1e-3 + 1)
        threading.Thread(target=work, args=(np.ones(1 << 20, complex),), daemon=True).start()
        os.last = Last()
        atexit.register(time.sleep, 0.5)
        print("ending")"""
    compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0, timeout=20)


def test_what_a_thread_writes_beside_a_loops_rows_is_not_overwritten(shunt):
    script = """
        import os, threading, time
        source, sink = os.pipe()
        reader = threading.Thread(target=os.readv, args=(source, [a[0]]))
        reader.start()
        time.sleep(0.2)
        writer = f"sleep 0.3; head -c 1600 /dev/zero > /proc/{os.getpid()}/fd/{sink}"
        os.system(f"({writer}) &")
        for step in range(3):
            a[1:] += (b + 1)[1:]
        print(a[1:].max())
        time.sleep(0.6)
        reader.join()
        print(a[0].max(), a[1, 1])"""
    assert steps_on(compare(shunt, script, SHUNT_TEST_PROTECT_PAGES=0), "mock") > 1


def test_a_watch_may_begin_and_end_while_threads_of_c_code_come_and_go(shunt):
    script = """
        import ctypes, sys, time
        libc, thread = ctypes.PyDLL(None), ctypes.c_ulong()
        start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: None)
        end = time.monotonic() + 1.5
        while time.monotonic() < end:
            libc.pthread_create(ctypes.byref(thread), None, start, None)
            for _ in range(30):
                a[0, :2] + 1, sys.settrace(None)
            ctypes.CDLL(None).pthread_join(thread, None)
        print(a[0, 0])"""
    assert compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0)["operations"]


def test_a_finaliser_may_end_a_thread_as_a_watch_begins(shunt):
    script = """
        import gc, threading, time
        def wait(depth, stop):
            return wait(depth - 1, stop) if depth else stop.wait()
        class Worker:
            def __init__(self):
                self.cycle, self.stop = self, threading.Event()
                self.thread = threading.Thread(target=wait, args=(30, self.stop))
                self.thread.start()
            def __del__(self):
                self.stop.set(), self.thread.join(), time.sleep(1e-3)
        for count in range(500, 750):
            gc.collect(), Worker()
            nearly_a_collection = [[] for _ in range(count)]
            time.sleep(1e-3)
            a + 1
            del nearly_a_collection
        gc.collect()
        print(a[0, 0])"""
    assert compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0)["operations"]


def test_a_callback_on_a_thread_of_c_code_finds_the_arrays_up_to_date(shunt):
    script = """
        import ctypes, threading, time
        libc, lock, rounds, found = ctypes.CDLL(None), threading.Lock(), 0, []
        @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        def look(_):
            with lock:
                found.append(b[0, 0] == 2 + rounds)
        ON_A_THREAD, timer = 2, ctypes.c_void_p()
        event = (ctypes.c_long * 8)(0, ON_A_THREAD << 32, ctypes.cast(look, ctypes.c_void_p).value)
        libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer))
        libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 5_000_000, 0, 5_000_000), None)
        while len(found) < 40:
            with lock:
                b = (b * 2 + 2) / 2
                rounds += 1
        libc.timer_delete(timer)
        time.sleep(0.5)
        print(all(found))"""
    assert steps_on(compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0)) > 0


def test_a_signal_does_not_hold_up_a_callback_that_the_main_thread_waits_for(shunt):
    script = """
        import ctypes, signal, time
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        start = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: None)
        signal.signal(signal.SIGALRM, lambda *_: None)
        end, rounds = time.monotonic() + 2, 0
        while rounds == 0 or time.monotonic() < end:
            rounds += 1
            b = a * 2 + 1 if rounds % 2 else b
            libc.pthread_create(ctypes.byref(thread), None, start, None)
            b = a * 2 + 1
            signal.setitimer(signal.ITIMER_REAL, (1 + rounds % 101) * 1e-6)
            libc.pthread_join(thread, None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(b[0, 0])"""
    compare(shunt, script, "cpu", SHUNT_TEST_PROTECT_PAGES=0, timeout=60)
