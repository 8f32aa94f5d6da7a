"""The manual's code compiles and runs, and what it names exists. The plugin tutorial has tests of its own."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MANUAL = "\n".join(PAGES.values())
INCLUDES = ("core/abi", "core/include", "runtime/include", "frontends/array/include", "frontends/mpi/include")

GENERATOR = np.random.default_rng(1)
ARRAYS = {
    name: GENERATOR.normal(size=shape) for name, shape in {"x": (4, 6), "a": (6, 6), "b": (6, 6)}.items()
}
ARRAYS["i"] = np.array([2, 0, 2])


def blocks_of(text, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```$", text, re.M | re.S)


def cpp_blocks(with_mpi):
    blocks = [
        block for path, text in PAGES.items() if path.name != "plugins.md" for block in blocks_of(text, "cpp")
    ]
    return [re.sub(r"(?m)^#include .*", "", block) for block in blocks if ("mpi::" in block) == with_mpi]


def build(shunt, bodies, definitions="", compiler="g++", libraries=("-lshunt",)):
    """A program that runs the body whose number is its argument."""
    shunt.needs(compiler, shutil.which(compiler))
    for name, array in ARRAYS.items():
        np.save(shunt.folder / name, array)
    for name, shape in {"plate": (5, 5), "w1": (6, 8), "w2": (8, 3)}.items():
        np.save(shunt.folder / name, np.ones(shape))
    cases = "".join(f"if (number == {n}) {{\n{body}\n}}\n" for n, body in enumerate(bodies))
    (shunt.folder / "manual.cpp").write_text(f"""
        #include "context.hpp"
        {definitions}
        using namespace shunt;
        struct Blocks : Context {{ void run(int number) {{ {cases} }} }};
        int main(int, char** words) {{ Blocks().run(std::stoi(words[1])); }}
    """)
    includes = [f"-I{ROOT / folder}" for folder in (*INCLUDES, "tests/docs")]
    library = shunt.tree / "lib"
    flags = ["-std=c++20", f"-L{library}", f"-Wl,-rpath,{library}", *libraries]
    shunt.execute(compiler, *includes, "manual.cpp", "-o", "manual", *flags)
    return shunt.folder / "manual"


def test_each_block_of_cpp_runs_and_the_numpy_table_is_true(shunt):
    blocks = cpp_blocks(with_mpi=False)
    definitions = [block for block in blocks if block.startswith("double mean_time")]
    # Mocks stand in for the cards that some blocks name.
    bodies = [block.replace("cuda:", "mock:") for block in blocks if block not in definitions]
    bodies.append("""
        const std::vector<double> starts(9, 0.0), drifts(50, 1000.0);
        if (mean_time(starts, drifts) != 1 || mean_time(asarray(starts), asarray(drifts)) != 1) std::abort();
    """)
    table = PAGES[ROOT / "docs/arrays.md"].split("## From NumPy")[1].split("\n## ")[0]
    pairs = re.findall(r"(?m)^\| `([^`]+)` \| `([^`]+)` \|$", table)
    assert len(bodies) > 10
    assert len(pairs) == table.count("\n| `") > 20
    bodies += [f'save("pair{n}.npy", {ours});' for n, (_, ours) in enumerate(pairs)]
    program = build(shunt, bodies, "".join(definitions))

    shunt.use_mock()
    del shunt.environment["SHUNT_DEVICES"]
    for number, body in enumerate(bodies):
        # The example plugin's own tests run its operation.
        if 'call("fir"' not in body:
            shunt.execute(program, number, MOCK_DEVICES="all,all")
    for n, (theirs, _) in enumerate(pairs):
        expected, found = eval(theirs, {"np": np, **ARRAYS}), np.load(shunt.folder / f"pair{n}.npy")
        np.testing.assert_allclose(found, expected, rtol=1e-10, err_msg=theirs, strict=True)


@pytest.mark.parametrize("block", blocks_of(MANUAL, "python"), ids=lambda block: str(len(block)))
def test_each_block_of_python_runs(shunt, block):
    package = shunt.tree / "lib/shunt/python"
    shunt.needs("the Python module", package.exists())
    printed = shunt.execute(sys.executable, "-c", block, PYTHONPATH=package).stdout
    assert re.search(r"\d\.\d", printed)
    assert "nan" not in printed


def test_each_block_with_mpi_runs(shunt, mpirun):
    bodies = cpp_blocks(with_mpi=True)
    assert bodies
    program = build(shunt, bodies, "#include <shunt/mpi.hpp>", "mpicxx", ("-lshunt_mpi", "-lshunt"))
    for number in range(len(bodies)):
        mpirun(2, program, number)


def test_each_command_has_the_flags_that_the_manual_gives_it(shunt):
    commands = re.findall(
        r"(?:^|[$`] ?|/|-np \d |srun )shunt ([a-z]+(?: export| import)?)\b([^`#\n]*)",
        "\n".join([*blocks_of(MANUAL, "sh|console"), *re.findall(r"`shunt [^`\n]*`", MANUAL)]),
        re.M,
    )
    commands = [(command, rest) for command, rest in commands if command not in ("cannot", "could", "may")]
    assert len(commands) > 30
    helps = {command: shunt(*command.split(), "--help").stdout for command in dict(commands)}
    for command, rest in commands:
        assert f"Examples:\n  shunt {command}" in helps[command]
        for flag in re.findall(r"--[a-z][\w-]*", rest.split(" -- ")[0]):
            assert flag in helps[command], f"shunt {command}{rest}"
    usage = shunt.execute(ROOT / "dev", "--help").stdout
    assert set(re.findall(r"\./dev ([\w-]+)", MANUAL)) == set(re.findall(r"(?m)^  ([a-z-]+) ", usage))


def test_each_public_function_and_setting_is_named(shunt):
    symbols = shunt.execute("nm", "-DC", "--defined-only", *shunt.tree.glob("lib/libshunt*.so")).stdout
    functions = set(
        re.findall(r"(?m) T shunt::(?:linalg::|random::|fft::|sparse::)?([a-z]\w*)(?:\[.*?\])?\(", symbols)
    )
    functions |= set(re.findall(r"shunt::mpi::Group::(?!usable|operator)([a-z]\w*)\(", symbols))
    settings = set(re.findall(r"SHUNT_[A-Z_]+", (ROOT / "core/include/shunt/settings.hpp").read_text()))
    assert len(functions) > 100
    words_in_code = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))))
    assert (functions - {"operator"}) | settings <= words_in_code


def test_each_figure_in_the_readme_is_one_of_the_benchmarks():
    figure = r"\b\d+(?:\.\d+)?(?:x| m?s)\b"
    shown = set(re.findall(figure, PAGES[ROOT / "README.md"]))
    assert shown
    assert shown <= set(re.findall(figure, PAGES[ROOT / "docs/benchmarks.md"]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[ROOT / "README.md"]
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[page])
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
