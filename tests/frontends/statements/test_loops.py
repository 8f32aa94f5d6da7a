"""Where a loop's statements run, what brings its arrays back, and what the report says of that."""

import importlib.util
import sys
from pathlib import Path

import pytest
from comparing import compare, line_of, steps_on, use_mock, write_program

ARRAY_BYTES = 160_000
EXAMPLES = Path(__file__).parents[3] / "examples/numpy"
LOOP = """
    import io, scipy.fft, scipy.linalg, scipy.special
    rng = np.random.default_rng(0)
    class Model:
        def __init__(self):
            self.fields, self.history = {{"u": a, "v": [b]}}, []
        def step(self):
            u, v = self.fields["u"], self.fields["v"][0]
            u[1:-1] = 0.25 * (u[2:] + u[:-2]) + smooth(v)[1:-1]
            self.fields["v"][0] = v * 0.5
    def smooth(x):
        return (x + np.roll(x, 1, 1)) / 64
    model = Model()
    for step in {steps}:
        model.step()
        {extra}
    print(a[50, 50], model.history)"""


def bytes_back(report):
    return sum(row["bytes"] for row in report["interruptions"])


@pytest.mark.parametrize(
    "extra",
    [
        "print(f'step {step}: {a[50, 50]:.3f}', a[3, :4])",
        "if np.abs(a).max() < 0: break",
        "model.history.append(round(float(np.linalg.norm(a - 1)), 3))",
        "a += rng.standard_normal(a.shape) * rng.random()",
        "a *= scipy.linalg.solve(np.eye(3) + step, a[0, :3] / 1e9)[0] + scipy.special.erf(0.9)",
        "with np.errstate(all='ignore'): a[a > 9000] = 3",
        "high = a > 9000; a[high] = a[high] / 2; model.history.append(a[high & (a < 0)].size)",
        "rows = (a > 9000) * 1; a[:] = a[rows, rows * 5 - 3] + a",
        "model.history.append((a.argmax(), np.argmin(a, 0)[3], np.sort(a)[7, 7], a.argsort(0)[2, 2]))",
        "model.history.append((np.cumsum(a > 500, 1)[-1, -1], np.bincount((a > 500).ravel() * 2)[0]))",
        "np.add.at(a, np.array([3, 3, -1]), 1)",
        "a[:] = np.array([np.round(a, 2), a.conj()])[step % 2] + sum([a, a]) / 1024",
        "a[:] = np.pad(a, ((0, 1), (0, 0)))[1:] + np.repeat(a[::2], 2, 0).T.flatten().reshape(a.shape) / 64",
        "np.divide(a, a - 5, out=a, where=a > 9000); np.fill_diagonal(a, 2); a += np.nan_to_num(a) / 64",
        "a[:3] = a[np.array([7, 1, 2]), :] + np.cross(a[0, :3], a[1, :3])[0] / 1e9",
        "model.history.append(np.einsum('ij,ij->i', a, a)[9].astype(np.float32))",
        "model.history.append((a.reshape(20, 200, 5) @ np.eye(5))[3, 3, 3])",
        "model.history.append(scipy.fft.irfft2(scipy.fft.rfft2(a))[5, 5].astype(np.float32))",
    ],
)
def test_arrays_stay_on_the_device_through_a_loop(shunt, extra):
    report = compare(shunt, LOOP.format(steps="range(40)", extra=extra), SHUNT_TEST_PROTECT_PAGES=0)
    assert steps_on(report, "mock") > 300
    assert bytes_back(report) < 8 * ARRAY_BYTES


def test_they_stay_there_under_a_progress_bar(shunt):
    shunt.needs("tqdm", importlib.util.find_spec("tqdm"))
    steps = "__import__('tqdm').tqdm(range(40), file=io.StringIO(), mininterval=0)"
    report = compare(shunt, LOOP.format(steps=steps, extra="pass"))
    assert steps_on(report, "mock") > 300
    assert bytes_back(report) < 8 * ARRAY_BYTES


def test_the_report_names_the_lines_and_what_brought_their_arrays_back(shunt):
    script = LOOP.format(steps="range(40)", extra="model.history.append(__import__('zlib').crc32(a))")
    report = compare(shunt, script)
    steps = {row["place"].rpartition("/")[2]: row["steps"] for row in report["lines"]}
    assert steps[f"program.py:{line_of(script, 'np.roll')}"] == 4 * 40
    worst = report["interruptions"][0]
    assert worst["place"].endswith(f"program.py:{line_of(script, 'crc32')}")
    assert worst["bytes"] >= 40 * ARRAY_BYTES
    table = shunt("run", "--force", "mock", "--report", "--", sys.executable, "program.py").stderr
    assert f"{worst['place']}  {worst['cause']}" in table


@pytest.mark.parametrize("command", [3, 40, 200, 400])
def test_a_loop_goes_on_with_the_right_values_when_its_device_fails(shunt, command):
    script = LOOP.format(steps="range(40)", extra="model.history.append(a.max())")
    use_mock(shunt)
    expected = shunt.execute(*write_program(shunt, script)).stdout
    done = shunt("run", "--force", "mock", "--", sys.executable, "program.py", MOCK_FAIL_AT=command)
    assert done.stdout == expected
    assert "mock:0" in done.stderr


@pytest.mark.parametrize("step", [1, 9, 10, 25])
def test_a_warning_from_statements_that_run_in_the_background_is_numpys(shunt, step):
    extra = f"a[7] *= 1e308 if step == {step} else 1; a[7] = 1"
    assert steps_on(compare(shunt, LOOP.format(steps="range(40)", extra=extra)), "mock") > 300


@pytest.mark.parametrize("command", [40, 100, 160, 220])
def test_a_device_may_fail_in_the_background(shunt, command):
    use_mock(shunt)
    program = write_program(shunt, LOOP.format(steps="range(400)", extra="pass"))
    done = shunt("run", "--force", "mock", "--", *program, MOCK_FAIL_AT=command * 10)
    assert done.stdout == shunt.execute(*program).stdout
    assert "mock:0" in done.stderr


def test_new_numbers_and_bounds_compile_nothing(shunt, device):
    script = """
        for step in range({}):
            a[step + 2 : step + 40] += b[step : step + 38] * (step + 0.3)
            print(a[50, 50])"""
    kernels = []
    for steps in (4, 30):
        shunt.environment["SHUNT_CACHE_DIR"] = str(shunt.folder / f"cache_{steps}")
        report = compare(shunt, script.format(steps), device)
        assert steps_on(report, device) > 2 * steps
        kernels.append(sum(row["kernels_compiled"] for row in report["devices"]))
    assert kernels[0] == kernels[1]


@pytest.mark.parametrize("place", ["cpu", "mock"])
def test_memory_is_bounded_in_a_loop_of_any_length(shunt, place):
    script = """
        import resource, sys
        rng, x = np.random.default_rng(0), np.ones(300_000)
        for step in range(int(sys.argv[1])):
            x = 0.5 * x + rng.random(x.size)
            for _ in range(40):
                a[0] = a[1] + 1
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)"""
    use_mock(shunt) if place == "mock" else None
    words = "run", "--force", place, "--", *write_program(shunt, script)
    short, long = (int(shunt(*words, steps).stdout) for steps in (60, 600))
    assert long < short + 60


@pytest.mark.parametrize("place", ["cpu", "mock"])
def test_zeros_that_the_program_hardly_uses_take_no_memory(shunt, place):
    script = """
        x, y = np.zeros(50_000_000), np.zeros(50_000_000)
        x[:20000] = y[-20000:] = (a + b).ravel()
        print(x[5], y[-1], int(open("/proc/self/statm").read().split()[1]) < 50_000)"""
    assert steps_on(compare(shunt, script, place)) > 3


def test_a_loop_has_the_devices_measured_on_a_new_machine(shunt):
    script = """
        import os, time
        u, end = np.ones((1000, 1000)), time.time() + 60
        while not os.path.exists("journal") and time.time() < end:
            for step in range(20):
                u[1:] += np.sin(u[:-1] * 0.5)"""
    use_mock(shunt)
    shunt("run", "--", *write_program(shunt, script))
    assert shunt.journal.exists()


def test_unforced_a_long_loop_moves_to_a_fast_device_and_not_to_one_with_a_slow_link(shunt):
    script = """
        u = np.ones((1000, 1000))
        for step in range({}):
            u[1:-1] += 0.01 * np.sin(u[2:] * 0.1)
            if step % 10 == 9:
                print(u.max().round(6))"""

    def moves(steps):
        return steps_on(compare(shunt, script.format(steps), flags=[]), "mock") > 0

    use_mock(shunt)
    shunt.environment["SHUNT_DEVICES"] = "cpu,mock"
    shunt.invent_profile(0, link_rate=1e5)
    assert not moves(100)
    shunt.invent_profile(0, link_rate=2e9)
    # On a busy machine, finding the devices takes long, and only more work pays for another try.
    assert any(map(moves, (100, 400, 1600)))


def test_an_installed_package_is_recorded_only_if_it_is_named(shunt):
    folder = shunt.folder / "site-packages/my_solver"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text("def step(x):\n    return (x * 2 + 1).max()\n")
    script = "import my_solver\nprint(my_solver.step(a + b))"
    for setting, is_recorded in (("", False), ("other, my_solver", True)):
        report = compare(shunt, script, PYTHONPATH=folder.parent, SHUNT_PACKAGES=setting)
        assert any("my_solver" in row["place"] for row in report["lines"]) == is_recorded


@pytest.mark.parametrize("setting", [{"SHUNT_DISABLE": "statements"}, {"SHUNT_REPRODUCIBLE": 1}])
def test_a_setting_turns_recording_off(shunt, setting):
    assert compare(shunt, "print((a + b).max())", "cpu", **setting)["lines"] == []


@pytest.mark.parametrize("example", sorted(each.name for each in EXAMPLES.glob("*.py")))
def test_an_example_prints_the_same(shunt, example):
    steps = 1 if example == "mixture_fit.py" else 5
    assert steps_on(compare(shunt, "", "cpu", [sys.executable, EXAMPLES / example, steps], flags=[])) > 20


def test_powers_and_logarithms_that_numpy_gets_exactly_are_exact(shunt, device):
    script = """
        for dtype, most in ((np.float64, 13), (np.float32, 4)):
            k = (a % (most + 1)).astype(dtype)
            twos, tens, threes = 2.0 ** (5 * k - 20), 10.0**k, (k + 3) ** 3
            # With AVX-512, NumPy's own log10 of float32 is not exact.
            found = twos, tens, threes, np.log2(twos), np.log10(tens.astype(float))
            print([each[0, :20].tolist() for each in found])
            decades = np.array([float(f"1e{n}") for n in range(-100, 100)]) * (a > 0)
            print(np.floor(np.log10(decades))[0].tolist(), np.ceil(np.log10(decades))[0].tolist())"""
    assert steps_on(compare(shunt, script, device), device) > 20


def test_that_rounding_moves_no_other_power(shunt):
    script = """
        np.seterr(all="ignore")
        for _ in range(2):
            cubes, decays = (a + 131_000) ** 3, 0.5 ** (a * 5e-11).astype(np.float32)
            print((cubes.astype(int) == (a.astype(int) + 131_000) ** 3).all(), (decays == 1).sum() < 2000)
            for dtype, values in (("d", [1e-323, 1e-320]), ("f", [1e-45, 1e-42])):
                tiny = np.resize(np.array(values, dtype), a.shape)
                print([f"{each:.4f}" for each in (np.log10(tiny * 1) + 0)[0, :2].tolist()])
            bases = np.where(a < 9, 0.0, np.where(a < 19, -2.0, np.where(a < 29, np.inf, 0.25)))
            print((bases ** ((a % 7 - 3) * (a % 2 * 356 + 1)))[0, :40].tolist())"""
    assert steps_on(compare(shunt, script), "mock") > 20
