"""The example plugins, each copied out of the tree and built against the installed package."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import TREE, Shunt

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples/plugins"

PRODUCTS = """
import numpy as np
a, b = np.random.default_rng(0).integers(-3, 4, (2, 1003, 1003))
x = np.arange(1003) % 5
for dtype in (np.float32, np.float64):
    assert np.array_equal((a.astype(dtype) @ b.astype(dtype)).astype(int) @ x, a @ (b @ x))
"""

EVERY_MODE = """
import itertools, numpy as np
from scipy.linalg.blas import sgemm
generator = np.random.default_rng(0)
for trans_a, trans_b, beta in itertools.product((0, 1), (0, 1), (0, 3)):
    a, b, c = (generator.integers(-3, 4, shape) for shape in ((37, 530), (530, 21), (37, 21)))
    old = np.full(c.shape, np.nan) if beta == 0 else c
    found = sgemm(2, a.T if trans_a else a, b.T if trans_b else b, beta, old, trans_a, trans_b)
    assert np.array_equal(found, 2 * a @ b + beta * c)
"""


def cmake(*words):
    subprocess.run(["cmake", *map(str, words)], check=True, timeout=900)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    Shunt.needs("cmake", shutil.which("cmake"))
    folder = tmp_path_factory.mktemp("outside")
    prefix = TREE  # a bundle is an installed tree already
    if not (TREE / "lib/cmake/shunt").exists():
        prefix = folder / "installed"
        cmake("--install", TREE, "--prefix", prefix)

    def build_example(name, build_type):
        source = shutil.copytree(EXAMPLES / name, folder / name)
        output = source / "build"
        cmake("-S", source, "-B", output, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_BUILD_TYPE={build_type}")
        cmake("--build", output)
        return output

    return build_example


@pytest.fixture(scope="module")
def fpga_folder(build):
    return build("fpga", "Release")


@pytest.fixture(scope="module")
def dsp_folder(build):
    return build("dsp", "")


@pytest.fixture
def fpga(shunt, fpga_folder):
    shunt.environment |= {"SHUNT_PLUGIN_PATH": str(fpga_folder), "SHUNT_DEVICES": "fpga"}
    return shunt


@pytest.fixture
def dsp(shunt, dsp_folder):
    shunt.environment |= {"SHUNT_PLUGIN_PATH": str(dsp_folder), "SHUNT_DEVICES": "cpu,dsp"}
    return shunt


def stored_profile(shunt, plugin):
    (file,) = shunt.cache.glob(f"profiles/{plugin}-*.json")
    return file, json.loads(file.read_text())


def kinds_measured(shunt, plugin):
    rates = stored_profile(shunt, plugin)[1]["devices"][0]["measured"]["rates"]
    return {(rate["operation"], rate["dtype"]) for rate in rates}


def invent_speed(shunt, plugin, flops_per_second):
    """Keeps the sizes that were measured, and makes up their times, so that no decision hangs on a timing."""
    file, profile = stored_profile(shunt, plugin)
    measured = profile["devices"][0]["measured"]
    measured |= {"start_seconds": 1e-9, "launch_seconds": 0}
    if measured["link"]:
        measured["link"] |= {f"{way}_bytes_per_second": 1e18 for way in ("upload", "download", "both")}
        measured["link"]["latency_seconds"] = 0
    for rate in measured["rates"]:
        rate["seconds"] = rate["work"] / flops_per_second
    file.write_text(json.dumps(profile))
    shutil.rmtree(shunt.cache / "timings", ignore_errors=True)


def test_the_card_is_measured_and_gets_a_programs_sgemm_if_it_is_faster(fpga):
    fpga.environment |= {"SHUNT_DEVICES": "cpu,fpga", "SHUNT_REPRODUCIBLE": "1"}
    fpga("tune", "--quick")
    assert kinds_measured(fpga, "fpga") == {("gemm", "float32")}

    invent_speed(fpga, "fpga", 1e15)
    rows = [row for row in fpga.python(PRODUCTS)["operations"] if row["name"] == "gemm"]
    assert {(row["dtype"], row["device"]) for row in rows} == {("float32", "fpga:0"), ("float64", "original")}
    assert any("faster than original" in row["reason"] for row in rows)

    invent_speed(fpga, "fpga", 1e6)
    assert fpga.python(PRODUCTS).calls("original", name="gemm") == 2


def test_the_card_multiplies_in_every_mode(fpga):
    assert fpga.python(EVERY_MODE, "--force", "fpga").calls("fpga:0", name="gemm") >= 8


def test_the_card_takes_a_bitstream_and_is_measured_for_each(fpga):
    bitstream = fpga.folder / "Fast GEMM.bit"
    options = f"fpga.bitstream={bitstream}"
    for text in ("first", "the second"):
        bitstream.write_text(text)
        done = fpga("tune", "--quick", SHUNT_PLUGIN_OPTIONS=options, SHUNT_LOG="info")
        assert f"programmed with {bitstream}" in done.stderr
    assert len(list(fpga.cache.glob("profiles/fpga-*.json"))) == 2

    for wrong, reason in (
        (f"{options}.absent", "No such file"),
        ("fpga.clock=9", "its only option is bitstream"),
    ):
        assert reason in fpga("tune", "--quick", status=2, SHUNT_PLUGIN_OPTIONS=wrong).stderr


def filtered(shunt, dtype, *flags, taps=33, **variables):
    """Runs the example program, compares its result with NumPy's, and gives its report and its warnings."""
    generator = np.random.default_rng(0)
    most = 32767 if dtype == np.int16 else 50  # the sums saturate, or are exact
    x, weights = (generator.integers(-most, most, shape) for shape in ((3, 20_001), taps))
    np.save(shunt.folder / "x.npy", x.astype(dtype))
    np.save(shunt.folder / "taps.npy", weights.astype(dtype))
    program = Path(shunt.environment["SHUNT_PLUGIN_PATH"]) / "filter"
    done = shunt(
        "run", "--report=report.json", *flags, "--", program, "x.npy", "taps.npy", "y.npy", **variables
    )

    sums = np.array([np.convolve(row, weights, "valid")[::2] for row in x])
    expected = np.clip(sums >> 15, -32768, 32767) if dtype == np.int16 else sums
    np.testing.assert_array_equal(np.load(shunt.folder / "y.npy"), expected.astype(dtype), strict=True)
    return json.loads((shunt.folder / "report.json").read_text()), done.stderr


def places(report):
    return [(row["name"], row["dtype"], row["device"]) for row in report["operations"]]


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_the_filter_runs_on_its_board(dsp, dtype):
    report, warnings = filtered(dsp, np.dtype(dtype), "--force", "dsp")
    assert (places(report), warnings) == ([("fir", dtype, "dsp:0")], "")


def test_the_filter_is_measured_and_goes_where_it_is_faster(dsp):
    dsp("tune", "--quick")
    assert kinds_measured(dsp, "dsp") == {("fir", "int16"), ("fir", "float32")} < kinds_measured(dsp, "cpu")
    invent_speed(dsp, "cpu", 1e4)
    for speed, taps, device in ((1e15, 33, "dsp:0"), (1e15, 257, "cpu"), (1e3, 33, "cpu")):
        invent_speed(dsp, "dsp", speed)
        report, warnings = filtered(dsp, np.int16, taps=taps)
        assert (places(report), warnings) == ([("fir", "int16", device)], "")


def test_the_filter_finishes_on_the_cpu_if_its_board_breaks(dsp):
    report, warnings = filtered(dsp, np.int16, "--force", "dsp", SHUNT_PLUGIN_OPTIONS="dsp.breaks_after=0")
    assert places(report) == [("fir", "int16", "cpu")]
    assert [(row["name"], row["device"]) for row in report["failovers"]] == [("fir", "dsp:0")]
    assert warnings.count("the board has broken") == 1


def test_the_filter_runs_on_the_cpu_where_there_is_no_board(dsp):
    dsp.environment |= {"SHUNT_PLUGIN_OPTIONS": "dsp.boards=0", "SHUNT_REPRODUCIBLE": "1"}
    report, warnings = filtered(dsp, np.float32)
    assert (places(report), warnings) == ([("fir", "float32", "cpu")], "")


def test_the_filters_user_hears_of_a_mistake_and_of_a_plugin_that_was_skipped(dsp, dsp_folder):
    np.save(dsp.folder / "x.npy", np.ones(5))
    words = (dsp_folder / "filter", "x.npy", "x.npy", "y.npy")
    assert "fir: the signal and the taps must both be int16" in dsp.execute(*words, status=1).stderr
    error = dsp.execute(*words, status=1, SHUNT_PLUGIN_OPTIONS="dsp.boards=many").stderr
    assert 'no plugin has an operation "fir"' in error
    assert "expected a number from 0 to 8" in error


def test_the_tutorial_shows_only_code_of_the_examples():
    def lines_of(text):
        return "\n".join(line.strip() for line in text.splitlines())

    sources = [lines_of(file.read_text()) for file in EXAMPLES.glob("*/*") if file.is_file()]
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / "docs/plugins.md").read_text(), re.M | re.S)
    assert {language for language, _ in blocks} == {"c", "cpp", "cmake", "sh"}
    for language, code in blocks:
        assert language == "sh" or any(lines_of(code) in source for source in sources), code
