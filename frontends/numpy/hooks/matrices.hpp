// numpy.linalg on one large matrix. LAPACK wants columns, and NumPy gathers them an element at a time on one
// core.
#pragma once

#include <string_view>

#include "frontends/numpy/hooks/trial.hpp"

namespace shunt::numpy {

/// One operand of one member of a stack. A vector is one column, and a number has one row too.
struct Matrix {
  char* data;
  npy_intp rows;
  npy_intp columns;
  npy_intp row_step;
  npy_intp column_step;
};

struct MatrixCall {
  std::string_view routine;  ///< the gufunc's name
  int type;
  std::span<const Matrix> operands;
  int inputs;
  /// An address in the library that has the gufunc.
  const void* beside;
  /// Runs the gufunc's own loop for operands that lie elsewhere.
  FunctionRef<void(std::span<const Matrix>)> original;
};

inline bool overwrites_its_input(std::string_view routine) { return routine.starts_with("qr_r_raw"); }

/// It reports a failure as NumPy's loops do, with NaN and the flag for an invalid operation. Gives the time
/// that reordering took, or nothing if there is no memory for that. Nothing has then changed.
std::optional<Seconds> run_reordered(const MatrixCall& call, const Split& split);

}  // namespace shunt::numpy
