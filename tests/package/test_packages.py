"""What users get: the tarball, the .deb, the wheel, the symbols, and shunt inside another project."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRODUCT = "import numpy; a = numpy.ones((300, 300)); print((a @ (a + 1))[7, 9])"


@pytest.fixture
def pack(shunt):
    if not (shunt.tree / "CPackConfig.cmake").exists():
        pytest.skip("this is not a build tree")

    def run(generator, ending):
        shunt.execute(
            "cpack", "--config", shunt.tree / "CPackConfig.cmake", "-G", generator, "-B", shunt.folder
        )
        (file,) = shunt.folder.glob(f"shunt*{ending}")
        return file

    return run


def test_the_tarball_runs_anywhere_on_its_own_libraries(shunt, pack):
    shunt.execute("tar", "xf", pack("TGZ", ".tar.gz"))
    (unpacked,) = shunt.folder.glob("shunt-*/")
    tree = unpacked.rename(shunt.folder / "elsewhere")
    for file in ("bin/shunt", "lib/libshunt.so", "lib/shunt/bench/bench_arrays"):
        found = dict(re.findall(r"lib(tbb|fmt|xxhash)\S* => (\S+)", shunt.execute("ldd", tree / file).stdout))
        assert found
        for name, path in found.items():
            assert Path(path).resolve().parent == tree / "lib/shunt/bundled"
            assert list(tree.glob(f"share/doc/shunt/bundled/lib{name}*"))
    shunt.program = tree / "bin/shunt"
    report = shunt.python(PRODUCT, "--force", "cpu")
    assert (report.stdout, report.calls("cpu", name="gemm"), report.calls("cpu", name="add")) == (
        "600.0\n",
        1,
        1,
    )
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    assert (
        "predicted: 2.0x on 2"
        in shunt.execute(tree / "bin/shunt-bench", "--only", "predicted_scaling", PATH=path).stdout
    )
    assert "Apache License" in (tree / "share/doc/shunt/LICENSE").read_text()


def test_a_packaged_tree_needs_no_compiling_of_its_python(shunt, pack):
    shunt.execute("tar", "xf", pack("TGZ", ".tar.gz"), "--touch")
    (tree,) = shunt.folder.glob("shunt-*/")
    python = sys.executable, "-B", "-v", "-c", "import numpy, shunt"
    said = shunt.execute(
        tree / "bin/shunt", "run", "--", *python, PYTHONPATH=tree / "lib/shunt/python"
    ).stderr
    loaded = re.findall(rf"code object from '?{re.escape(str(tree))}/lib/shunt/(\w+)/.*(\.pyc?)", said)
    assert set(loaded) == {("startup", ".pyc"), ("python", ".pyc")}


def test_the_deb_needs_neither_mpi_nor_opencl(shunt, pack):
    shunt.needs("dpkg-dev", shutil.which("dpkg-shlibdeps"))
    file = pack("DEB", ".deb")
    needs = shunt.execute("dpkg-deb", "--field", file, "Depends").stdout
    assert {"libtbb12", "libopenblas0"} <= set(re.findall(r"lib[\w+.-]+", needs))
    assert not re.search("mpi|opencl|cuda", needs)
    contents = shunt.execute("dpkg-deb", "--contents", file).stdout
    assert "./usr/bin/shunt\n" in contents
    assert "lib/shunt/bundled" not in contents


def test_the_wheel_gives_the_module_and_the_command_with_no_system_package(shunt):
    if shunt.tree != ROOT / "build/release":
        pytest.skip("it would be built from nothing")
    name = shunt.execute(ROOT / "dev", "wheel").stdout.split()[-1]
    assert "-cp311-abi3-manylinux_" in name
    shunt.execute(sys.executable, "-m", "venv", "new")
    programs = shunt.folder / "new/bin"
    shunt.execute(programs / "pip", "install", "-q", "--no-compile", ROOT / "build/packages" / name, "numpy")
    script = """
import shunt
x = shunt.linalg.solve(2 * shunt.eye(3), shunt.fft.fft(shunt.ones(3)))
print(abs(x).tolist(), [each.id for each in shunt.devices()][0])
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line})
"""
    answer, libraries = shunt.execute(
        programs / "python", "-c", script, OCL_ICD_VENDORS="/dev/null"
    ).stdout.splitlines()
    assert answer == "[1.5, 0.0, 0.0] cpu"
    of_the_system = {
        Path(each).name.split(".")[0]
        for each in libraries.split()
        if str(shunt.folder) not in each and "python3" not in each and "cuda" not in each
    }
    assert of_the_system <= {
        "ld-linux-x86-64",
        "ld-linux-aarch64",
        "libc",
        "libm",
        "libmvec",
        "libdl",
        "librt",
        "libpthread",
        "libgcc_s",
        "libstdc++",
        "libz",
        "libexpat",
    }
    shunt.program = programs / "shunt"
    report = shunt.report("--force", "cpu", "--", programs / "python", "-c", PRODUCT)
    assert "gemm" in shunt.execute(programs / "python", "-m", "shunt", "--report", "-c", PRODUCT).stderr
    assert (report.stdout, report.calls("cpu", name="gemm"), report.calls("cpu", name="add")) == (
        "600.0\n",
        1,
        1,
    )


def test_only_shunts_own_names_are_exported(shunt):
    def symbols(file):
        return [
            line.split(maxsplit=2)[2]
            for line in shunt.execute("nm", "-DC", "--defined-only", file).stdout.splitlines()
        ]

    for plugin in shunt.tree.glob("lib/shunt/plugins/*.so"):
        assert symbols(plugin) == ["shunt_plugin_entry"]
    headers = [
        *ROOT.glob("*/include/shunt/*.hpp"),
        *ROOT.glob("frontends/*/include/shunt/*.hpp"),
        ROOT / "frontends/array/bridge.hpp",
    ]
    declared = {word for header in headers for word in re.findall(r"\w+", header.read_text())}
    for library in shunt.tree.glob("lib/libshunt*.so"):
        for symbol in symbols(library) if "preload" not in library.name else []:
            name = re.sub(r"^.* for |\[abi.*|\(.*|operator.*|~", "", symbol)
            assert (
                name.startswith(("shunt_blas_front_end", "shunt_numpy_front_end"))
                or set(filter(None, name.split("::"))) <= declared
            ), symbol


def test_a_project_that_fetches_shunt_gets_it_optimised_and_without_its_tests(shunt, pack):
    (shunt.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(outside CXX)\n"
        + re.search(
            r"(?s)```cmake\n(include\(FetchContent.*?)```", (ROOT / "docs/installing.md").read_text()
        )[1]
    )
    shutil.copy(ROOT / "tests/package/user.cpp", shunt.folder / "model.cpp")
    options = [
        f"-DFETCHCONTENT_SOURCE_DIR_SHUNT={ROOT}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DCMAKE_UNITY_BUILD=OFF",
    ]
    shunt.execute("cmake", "-S", ".", "-B", "build", "-DSHUNT_URL=unused", *options)
    commands = {
        each["file"]: each["command"]
        for each in json.loads((shunt.folder / "build/compile_commands.json").read_text())
    }
    own = commands.pop(str(shunt.folder / "model.cpp"))
    assert "frontends/array/include" in own
    assert "-O3" not in own
    assert "-O3" in commands[str(ROOT / "backends/cpu/fused.cpp")]
    assert not [
        file
        for file in commands
        if file.startswith(tuple(str(ROOT / each) for each in ("tests", "bench", "examples")))
    ]


@pytest.mark.parametrize("header", ["shunt.hpp", "plugin.hpp", "blocking_device.hpp"])
def test_an_older_language_gets_one_error_that_names_the_flag(shunt, header):
    folders = [f"-I{each}" for each in (ROOT / "frontends/array/include", ROOT / "plugins/include")]
    words = "c++", "-std=c++17", "-fsyntax-only", "-xc++", *folders, "-"
    said = shunt.execute(*words, stdin=f"#include <shunt/{header}>", status=1).stderr
    assert (said.count("error:"), "-std=c++20" in said) == (1, True)
