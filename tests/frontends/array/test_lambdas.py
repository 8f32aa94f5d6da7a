"""Compiles lambdas for `map` as a user would: the one in the manual, and those that must not compile."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
HEADERS = ["core/abi", "core/include", "runtime/include", "frontends/array/include"]
MISTAKES = {
    "if (x > 0) x = 1;": "Write where(condition, a, b), when(condition",
    "for (int i : shunt::range(3)) x += i;": "cannot become a C++ number",
    "x = shunt::exp(x);": "Call its functions with no namespace",
    "table[x] = 1;": "an element of an Array cannot be assigned to",
}
WALK = """int main() {
  const std::vector<double> starts(20'000, 3.0), drifts(400, 0.05);
  std::printf("%f %f", mean_time(starts, drifts), mean_time(shunt::asarray(starts), shunt::asarray(drifts)));
}"""


def compile_cpp(source, *flags):
    command = ["c++", "-std=c++20", *(f"-I{ROOT / each}" for each in HEADERS), "-xc++", "-", *flags]
    text = "#include <shunt/shunt.hpp>\n" + source
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def linking(shunt, program):
    library = shunt.tree / "lib"
    return ["-o", program, f"-L{library}", f"-Wl,-rpath,{library}", "-lshunt"]


@pytest.mark.parametrize("statement", MISTAKES)
def test_a_mistake_fails_to_compile_with_advice(statement):
    source = f"auto f(shunt::Array table) {{ return map([&](auto x) {{ {statement} return x; }}, table); }}"
    done = compile_cpp(source, "-fsyntax-only")
    assert done.returncode != 0
    assert MISTAKES[statement] in next(line for line in done.stderr.splitlines() if "error" in line)


def test_an_optimiser_hides_no_break_in_a_cpp_loop(shunt, tmp_path):
    source = """int main() {
      using namespace shunt;
      const auto stop = [](const Traced& condition) { break_if(condition); };
      map([&](auto x) { for (auto i : range(3)) { stop(x > i); stop(x < i); } return x; }, arange(2));
      try {
        map([](auto x) {
          for (auto i : range(3)) {
            _Pragma("GCC unroll 2") for (int j = 0; j < 2; ++j) break_if(x + j > i);
          }
          return x;
        }, arange(2));
      } catch (const Error& error) { std::puts(error.what()); }
    }"""
    done = compile_cpp(source, "-O3", *linking(shunt, tmp_path / "breaks"))
    assert done.returncode == 0, done.stderr
    assert "stands in a C++ loop" in shunt.execute(tmp_path / "breaks").stdout


def test_the_loop_that_the_manual_ports_agrees_with_the_plain_one(shunt, tmp_path):
    listings = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/loops.md").read_text(), re.DOTALL)
    done = compile_cpp("#include <random>\n" + "".join(listings) + WALK, *linking(shunt, tmp_path / "walk"))
    assert done.returncode == 0, done.stderr
    plain, traced = map(float, shunt.report("--", tmp_path / "walk").stdout.split())
    assert abs(plain - traced) < 3.5  # five standard errors
