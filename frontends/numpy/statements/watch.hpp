// Watches the interpreter's instructions while a program works on large arrays, so that its statements can be
// put off and fused. At any other time the program runs as it would without shunt.
#pragma once

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

/// For `_native`, whose stub describes it.
PyObject* hook_statements(PyObject* module, PyObject* arguments);

}  // namespace shunt::numpy
