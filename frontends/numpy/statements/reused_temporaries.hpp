// NumPy's operators write their result into an operand that nothing else holds. That shows in the result's
// strides, and in the order of a product's factors.
#pragma once

#include "frontends/numpy/statements/interpreter.hpp"

namespace shunt::numpy {

/// The large temporary that NumPy would write the result into, or null.
PyObject* reused_operand(int slot, const Stack& stack);
/// Whether a new result would have other strides than the temporary has.
bool would_lie_otherwise(PyArrayObject* temporary, PyObject* other);

}  // namespace shunt::numpy
