"""An assignment that would change no array fails to compile, and the message names `update`."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
HEADERS = ["core/abi", "core/include", "runtime/include", "frontends/array/include"]
COMPOUND = ["+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="]
# The compiler reports a message once for each type of value, so each statement has its own.
MISTAKES = [
    "u[{Slice{}, 0}] = ones({3});",
    "u[0] = 1.0;",
    "u[0][1] = 'a';",
    "u[u] = true;",
    "u[0] = {1.0F, 2.0F};",
    "matrix_transpose(u) = 1;",
    "topk(u, 1).values = 1L;",
    *(f"u[0] {symbol} Number<{index}>();" for index, symbol in enumerate(COMPOUND)),
]
PREAMBLE = """#include <shunt/shunt.hpp>
using namespace shunt;
template <int> struct Number { operator double() const; };
"""


def errors_of(source):
    command = ["c++", "-std=c++20", "-fsyntax-only", *(f"-I{ROOT / each}" for each in HEADERS), "-xc++", "-"]
    done = subprocess.run(command, input=PREAMBLE + source, capture_output=True, text=True, check=False)
    return [line for line in done.stderr.splitlines() if "error:" in line]


def test_each_assignment_to_a_temporary_is_refused_with_advice():
    errors = errors_of("void f(Array u) {\n" + "\n".join(MISTAKES) + "}")
    assert len(errors) == len(MISTAKES)
    assert all("x = update(x, indices, value)" in error for error in errors)


def test_arrays_are_still_values_for_the_standard_library():
    compound = "".join(f"a {symbol} 1; all[0] {symbol} b;" for symbol in COMPOUND)
    source = """
        static_assert(std::semiregular<Array> && std::is_nothrow_move_assignable_v<Array>);
        void f(std::vector<Array> all, Array a, Array b, std::optional<Array> maybe) {
          all.insert(all.erase(all.begin()), a);
          std::ranges::sort(all, {}, &Array::size);
          std::stable_sort(all.begin(), all.end(), [](auto& x, auto& y) { return x.ndim() < y.ndim(); });
          std::ranges::fill(all, std::exchange(a, b));
          std::swap(a, b);
          std::tie(a, b) = std::pair(b, a + b);
          maybe = all[0] = a = {};
          TopK best;
          best = topk(a, 1);
    """
    assert errors_of(source + compound + "}") == []
