// Reads a call of a ufunc, and finds the inner loop that gives NumPy's result for it.
#pragma once

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/hooks/loops.hpp"

namespace shunt::numpy {

struct UfuncCall {
  /// False unless each keyword is one that changes nothing, or `out`, or `dtype`.
  bool read(const Arguments& arguments);
  /// For a result of so many elements. Null unless any parts of the operands give NumPy's bits through it.
  [[nodiscard]] const Loop* loop_for(npy_intp size) const;

  PyUFuncObject* ufunc;
  std::array<PyObject*, most_operands> operands{};
  int dtype = no_type;
};

/// `ufunc.outer(left, right)`, as a call on a view of `left` that has more axes.
struct OuterCall {
  /// It reads no element. Nothing unless both are plain arrays, and the ufunc takes two.
  static std::optional<OuterCall> of(PyObject* object, PyObject* left, PyObject* right);

  Object column;
  UfuncCall call;
};

}  // namespace shunt::numpy
