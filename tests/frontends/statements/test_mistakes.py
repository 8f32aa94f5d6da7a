"""A program with a mistake in it shows what it shows without shunt."""

import pytest
from comparing import compare, steps_on

pytestmark = pytest.mark.parametrize("place", ["cpu", "mock"])


@pytest.mark.parametrize(
    "mistake",
    [
        "a + b[:7]",
        "a[100, 0] = 1",
        "b.flags.writeable = False; b += 1",
        "a.astype(int) ** -1",
        "a[np.array([3, 100])]",
    ],
)
def test_an_exception_comes_from_its_line_after_all_before_it(shunt, place, mistake):
    script = f"""
        import atexit
        atexit.register(lambda: print(a.tobytes()[80000:80008]))
        def step():
            a[1:] += b[:-1] / (a[1:] - 201) * 3
            {mistake}
        step()"""
    assert steps_on(compare(shunt, script, place, status=1)) > 0


def test_a_module_with_a_syntax_error_and_a_ctrl_c_end_the_program(shunt, place):
    (shunt.folder / "broken.py").write_text("a = (1,\n")
    compare(shunt, "a /= b - 2\nimport broken", place, status=1)
    script = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
        try:
            for step in range(100):
                a += 1
                if step == 7:
                    signal.raise_signal(signal.SIGINT)
        finally:
            print(a[50, 50])"""
    compare(shunt, script, place, status=-2)


# In most of these no trace of the flag is left in any array that the program keeps.
@pytest.mark.parametrize(
    "statement",
    [
        "c = 1 / (a - 1); c[0, 0] = 0",
        "c = np.where(a > 5, np.log(a - 5), 0)",
        "c = 1 / (1 + np.exp(a))",
        "c = (b / (a - 1))[1:]",
        "b / (a - 1)",
        "c = np.sqrt(a - 9) > 3",
        "c = (a * 1e300).astype(np.float32).min()",
        "c = (a * 1e15).astype(np.int64)",
        "c = a.astype(int) // (a > 1)",
        "c = (a * 1e303).sum(axis=0)[:0]",
        "c = np.where(a % 8 == 0, 1.0, np.where(a % 8 == 1, -1.0, 0.0)); c *= 1e308; c = c.sum()",
        "c = (a * 1e160) @ (b.T * 1e160) > 0",
        "c = np.logaddexp(a * 5e303, a * -5e303)",
        "c = a + 0j; c[0, 0] = 1e308j; c = np.fft.irfft2(c * 2)[:0]",
        "with np.errstate(under='warn'): c = a * 1e-300 * 1e-300",
    ],
)
def test_a_warning_is_shown_once_for_its_line_and_before_what_follows(shunt, place, statement):
    script = f"""
        import sys
        for step in range(3):
            {statement}
            print(step, file=sys.stderr)"""
    assert steps_on(compare(shunt, script, place)) > 3


@pytest.mark.parametrize("half", ["0.5", "np.full(1, 0.5)"])
@pytest.mark.parametrize("base", ["-0.0", "-np.inf"])
def test_a_power_of_one_half_is_numpys_where_a_square_root_differs(shunt, place, base, half):
    script = f"""
        np.seterr(all="ignore")
        half = {half}
        for step in range(3):
            c = np.power(np.where(a == 7, {base}, a), half)
            print(c[0, 6])"""
    assert steps_on(compare(shunt, script, place)) > 3


def test_a_power_of_one_half_keeps_a_mask_of_nan_on_its_device(shunt, place):
    script = """
        np.seterr(all="ignore")
        for step in range(9):
            c = np.power(np.where(a == 7, np.nan, a + step), 0.5)
            print(c[0, 6], round(c[0, 8], 9))"""
    assert steps_on(compare(shunt, script, place), place) > 30


def test_a_sum_overflows_as_numpys_does_although_that_is_ignored(shunt, place):
    script = """
        np.seterr(all="ignore")
        for step in range(3):
            print((np.where(a % 8 == 0, 1.0, np.where(a % 8 == 1, -1.0, 0.0)) * 1e308).sum())"""
    assert steps_on(compare(shunt, script, place)) > 3


def test_filters_and_errstate_count_as_they_were_at_the_statement(shunt, place):
    script = """
        import warnings
        with np.errstate(divide="ignore"):
            c = b / (a - 1)
        with warnings.catch_warnings(record=True) as caught:
            d = np.log(a - 1)
            e = a * 1e308
            warnings.simplefilter("ignore")
            e = np.sqrt(-a)
        print([(each.lineno, str(each.message)) for each in caught])
        for strictness in (np.errstate(all="raise"), warnings.catch_warnings(action="error")):
            try:
                with strictness:
                    a += 1
                    (a - a) / 0
                    a += 1
            except (FloatingPointError, RuntimeWarning) as error:
                print(repr(error), a[50, 50])"""
    assert steps_on(compare(shunt, script, place)) > 3


def test_values_that_nobody_warns_of_are_numpys_too(shunt, place):
    script = """
        np.seterr(all="ignore")
        divisors = a + 0j
        divisors[0, :3] = 0, np.inf, 1e308 + 1e308j
        print(((b + 1j) / divisors)[0, :4], np.logaddexp(a - np.inf, b)[0, 0])
        print((a * np.inf).astype(int)[0, 0])"""
    assert steps_on(compare(shunt, script, place)) > 3


@pytest.mark.parametrize(
    "step",
    [
        "np.where(u < 0, 0.0, u + 1)",
        "np.cumprod((u + 1)[None], 0)[0]",
        "np.add(u, 1, out=np.empty_like(u))",
        "np.concatenate([u[:9].astype(int) + 1, u[9:] + 1])",
    ],
)
def test_a_signal_handler_sees_the_arrays_and_its_exception_is_not_lost(shunt, place, step):
    script = f"""
        import signal
        u, are_even, lost = a * 0, [], 0
        def ring(*_):
            are_even.append(u[0, 0] == u[-1, -1] >= before)
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, ring)
        for trial in range(150):
            try:
                before = u[0, 0]
                signal.setitimer(signal.ITIMER_REAL, 1e-3 + trial * 7e-6)
                while len(are_even) == trial:
                    u = {step}
                    before += 1
                lost += 1
            except KeyboardInterrupt:
                pass
        print(all(are_even), lost)"""
    assert steps_on(compare(shunt, script, place, SHUNT_TEST_PROTECT_PAGES=0, timeout=120)) > 0


def test_showing_a_warning_may_wait_for_another_thread(shunt, place):
    script = """
        import logging, threading, time
        handler, has_it = logging.StreamHandler(), threading.Event()
        logging.basicConfig(handlers=[handler])
        logging.captureWarnings(True)
        def hold():
            with handler.lock:
                has_it.set()
                time.sleep(0.3)
        threading.Thread(target=hold).start()
        has_it.wait()
        print(((a + 1) / (a - 1))[0, 0])"""
    assert steps_on(compare(shunt, script, place, timeout=60)) > 1


def test_a_program_that_handles_warnings_itself_gets_them_in_time(shunt, place):
    script = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            c = (b + 1) / (a - 1)
            assert len(caught) == 1
        def attempt():
            try:
                np.log(a * 2 - 2)
            except Exception as error:
                print(repr(error))
        b + 1
        warnings.filters.insert(0, ("error", None, Warning, None, 0))
        attempt()
        warnings.resetwarnings()
        warnings.showwarning = lambda *_: 1 / 0
        attempt()"""
    assert steps_on(compare(shunt, script, place)) > 1
