// NumPy's own inner loops, which give its bits on any thread.
#pragma once

#include "frontends/numpy/hooks/grid.hpp"

namespace shunt::numpy {

inline constexpr int no_type = -1;
// Python's numbers, which in NumPy 2 take their types from the other operands.
inline constexpr int weak_integer = -2;
inline constexpr int weak_real = -3;
inline constexpr int weak_complex = -4;
using Types = std::array<int, most_operands>;

struct Loop {
  /// Some loops move the pointers that they are given.
  void operator()(Pointers data, const Axis& row) const {
    function(context, data.data(), &row.length, row.steps.data(), own_data);
  }

  int (*function)(void* context, char* const* data, const npy_intp* sizes, const npy_intp* steps,
                  void* own_data);
  void* context;
  void* own_data;
  bool raises_flags;
  Types types;
};

/// The loop that the ufunc would choose for operands of these types, and for `dtype=` if that is given. Null
/// unless there is one of plain types that needs no GIL. Only the thread whose turn it is may ask.
const Loop* loop_of(PyUFuncObject* ufunc, const Types& given, int dtype = no_type);

}  // namespace shunt::numpy
