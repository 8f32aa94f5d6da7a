"""What users made with the released version still works: its examples, its plugins and its profiles."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import TREE

ROOT = Path(__file__).parents[2]
RELEASE = "456cf41e35ffee2f9b9a4b2e880e7340f0476f9a"
# Each checks itself against a plain loop.
SIZES = {
    "attention": 700,
    "bootstrap": 200,
    "heat": 130,
    "kmeans": 3000,
    "logistic_regression": 2000,
    "mandelbrot": 101,
    "metropolis": 4,
    "monte_carlo": 3000,
    "nbody": 301,
    "particles": 3000,
}
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(released C CXX)
find_package(shunt REQUIRED)
find_package(OpenMP REQUIRED)
add_compile_options(-ffp-contract=off)
foreach(example black_scholes {" ".join(SIZES)})
  add_executable(${{example}} examples/${{example}}.cpp)
  target_link_libraries(${{example}} shunt::shunt OpenMP::OpenMP_CXX)
endforeach()
add_subdirectory(examples/plugins/dsp dsp)
add_subdirectory(examples/plugins/fpga fpga)
"""


def run(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, timeout=900, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    asked = ["git", "-C", ROOT, "cat-file", "-e", RELEASE]
    if not (TREE / "CMakeCache.txt").exists() or not shutil.which("git") or subprocess.call(asked) != 0:
        pytest.skip("it needs a build tree, and a clone with its history")
    folder = tmp_path_factory.mktemp("released")
    run("git", "-C", ROOT, "archive", "-o", folder / "examples.tar", RELEASE, "examples")
    run("tar", "xf", "examples.tar", cwd=folder)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "--install", TREE, "--prefix", folder / "installed")
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={folder / 'installed'}")
    run("cmake", "--build", folder / "build")
    return folder / "build"


@pytest.mark.parametrize("name", SIZES)
def test_an_example_builds_and_agrees_with_its_plain_loop(shunt, built, name):
    assert "largest difference" in shunt.execute(built / name, SIZES[name], SHUNT_DEVICES="cpu").stdout


def test_the_options_have_todays_prices(shunt, built):
    released, todays = (
        shunt.execute(folder / "black_scholes", 1000, 1, SHUNT_DEVICES="cpu").stdout.splitlines()[1:]
        for folder in (built, TREE / "examples")
    )
    assert released == todays != []


def test_the_plugin_in_c_takes_an_unchanged_programs_product(shunt, built):
    script = "import numpy as np; a = np.ones((70, 70), np.float32); print((a @ (a + 1))[7, 9])"
    report = shunt.python(script, "--force", "fpga", SHUNT_PLUGIN_PATH=built / "fpga")
    assert (report.stdout, report.calls("fpga:0")) == ("140.0\n", 1)


def test_the_plugin_in_cxx_runs_its_own_operation(shunt, built):
    np.save(shunt.folder / "x.npy", np.arange(9, dtype=np.float32)[None])
    np.save(shunt.folder / "taps.npy", np.ones(3, np.float32))
    words = "--force", "dsp", "--", built / "dsp/filter", "x.npy", "taps.npy", "y.npy"
    assert shunt.report(*words, SHUNT_PLUGIN_PATH=built / "dsp").calls("dsp:0", name="fir") == 1
    assert np.load(shunt.folder / "y.npy").tolist() == [[3, 9, 15, 21]]


def test_an_exported_profile_imports_whole(shunt):
    shunt.use_mock()
    shunt.environment["SHUNT_DEVICES"] = "cpu,mock"
    released = json.loads(Path(__file__).with_name("profile_1.json").read_text())
    # A profile goes only to a machine with the same processor.
    released["devices"][0]["name"] = json.loads(shunt("devices", "--json").stdout)["devices"][0]["name"]
    imported = shunt("profile", "import", "-", stdin=json.dumps(released))
    assert imported.stdout == "cpu: imported\nmock:0: imported\n"
    exported = json.loads(shunt("profile", "export").stdout)
    for old, new in zip(released["devices"], exported["devices"], strict=True):
        assert {key: new["measured"][key] for key in old["measured"]} == old["measured"]
