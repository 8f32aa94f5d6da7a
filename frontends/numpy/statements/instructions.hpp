#pragma once

#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/calls.hpp"
#include "frontends/numpy/statements/interpreter.hpp"

namespace shunt::numpy {

/// `core` is NumPy's extension module. `squares_for_two` says whether `x ** 2.0` calls `square`.
bool prepare_operators(PyObject* core, bool squares_for_two);

/// Records the instruction, or brings up to date what it will touch. One that is recorded finds a stand-in on
/// its stack, which only gives the result.
Verdict prepare_instruction(const Instruction& instruction, Stack stack, bool may_record);

}  // namespace shunt::numpy
