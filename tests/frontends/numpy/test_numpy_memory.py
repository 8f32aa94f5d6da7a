"""The memory of freed arrays is used again, within bounds."""

import json
import textwrap

from running import forced, with_and_without

MEMORY = """
    import resource, threading, time, numpy as np
    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20
    def faults():
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    np.ones(20_000_000)
"""


def memory_run(shunt, script, **options):
    return json.loads(forced(shunt, textwrap.dedent(MEMORY) + textwrap.dedent(script), **options).stdout)


def test_freed_memory_is_used_again_in_any_thread_and_given_back_when_idle(shunt):
    script = """
        def work():
            global touched
            before = faults()
            for _ in range(10):
                np.ones(20_000_000)
            touched = faults() - before
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        held = resident()
        end = time.monotonic() + 30
        while held > 150 and resident() > 150 and time.monotonic() < end:
            time.sleep(0.1)
        print([touched, held, resident()])"""
    touched, held, left = memory_run(shunt, script)
    touched_alone, held_alone, _ = memory_run(shunt, script, SHUNT_DISABLE="memory")
    assert touched < touched_alone / 5 or touched_alone == 0
    assert held > 150 > max(left, held_alone)


def test_what_is_kept_stays_near_the_programs_own_peak(shunt):
    script = """
        for size in range(1, 20):
            np.ones(size * 1_000_000)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)"""
    assert memory_run(shunt, script) < 1.25 * memory_run(shunt, script, SHUNT_DISABLE="memory") + 100


def test_memory_that_is_used_again_is_zero_where_it_was_and_can_be_resized(shunt):
    script = """
        counts = []
        for size in (40_000, 1_000_001, 20_000_000):
            np.ones(size)
            counts.append(int(np.count_nonzero(np.zeros(size))))
        np.ones(20_000_000)
        counts.append(int(np.count_nonzero(np.empty(20_000_000))))
        x = np.ones(100_000)
        x.resize(3_000_000, refcheck=False)
        before = resident()
        for _ in range(5):
            np.zeros(100_000_000)[0] = 1
        print([*counts, x.sum().item(), int(resident() < before + 50)])"""
    assert memory_run(shunt, script) == [0, 0, 0, 0, 100_000, 1]


def test_spare_memory_gives_way_to_a_limit_that_is_set_later(shunt):
    script = """
        import resource, time, numpy as np
        np.sin(np.arange(1e6))
        np.empty(70 << 17)
        time.sleep(0.1)  # the thread that frees idle memory has started, and has its own heap
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        np.empty(120 << 17)
        resource.setrlimit(resource.RLIMIT_AS, (used + (140 << 20), -1))
        print([np.ones(megabytes << 17).sum() for megabytes in (120, 70, 130, 120)])"""
    with_and_without(shunt, script)
