// What each instruction of a code object may do to an array, and where its operands lie.
#pragma once

#include <string>
#include <vector>

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

enum class Action : uint8_t {
  unknown,   ///< it may do anything
  harmless,  ///< it moves references, and any Python code that it runs is heard of
  arithmetic,
  comparison,
  negation,
  inversion,
  truth,
  reading,  ///< of as many values as its argument says
  membership,
  subscript,
  assignment,  ///< to a subscript
  deletion,    ///< of one
  slice,
  slice_assignment,
  attribute,
  attribute_assignment,
  iteration,  ///< over the value at the depth that its argument says
  call,
  call_with_names,  ///< which lie on top of its values
  unpacking_call,   ///< its argument says whether a dict lies on top of the tuple
};

struct Instruction {
  Action action = Action::unknown;
  bool closes_a_loop = false;
  int depth = 0;   ///< of the stack before it
  int height = 0;  ///< the same, with the variables below
  int argument = 0;
  PyObject* names = nullptr;  ///< of a call's keywords, if they are not on the stack
};

enum class Origin : uint8_t {
  user,
  numpy,  ///< or a part of SciPy that is as thin a wrapper. Its statements count as its caller's
  library,
  warnings,
  shunt
};

struct Code {
  [[nodiscard]] const Instruction& at(int offset) const {
    return instructions[static_cast<size_t>(offset) / 2];
  }

  Object object;
  std::string file;
  Origin origin;
  bool only_makes_views = false;  ///< with the iterators and bare addresses that it handles
  std::vector<Instruction> instructions;
};

/// `numbers` has each opcode by its name, and `jumps` lists some. `library` is the standard library's folder.
/// `packages` are the installed ones that count as the user's.
void describe_python(PyObject* numbers, PyObject* jumps, std::string library,
                     std::vector<std::string> packages);

/// It lasts until `forget_codes`.
const Code& code_of(PyObject* object);
/// As in a program that compiles code all the time.
bool knows_too_many_codes();
void forget_codes();

}  // namespace shunt::numpy
