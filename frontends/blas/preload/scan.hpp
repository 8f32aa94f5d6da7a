#pragma once

#include <cmath>

#include "frontends/blas/validity.hpp"

namespace shunt::blas {

/// Whether `is_odd` holds for a real or imaginary part in the call's matrix. `uplo` is 0 for all of it.
template <class Predicate>
bool matrix_has(const Signature& signature, const Call& call, int index, char uplo, const Predicate& is_odd) {
  const MatrixShape shape = shape_of(signature.routine->id, call, index);
  const int64_t parts = signature.is_complex() ? 2 : 1;
  const auto scan = [&]<class Real>(const Real* data) {
    int found = 0;
    for (int64_t column = 0; column < shape.columns; ++column) {
      const Real* top = data + (column * call.matrices[index].length * parts);
      const Real* end = top + ((uplo == 'U' ? column + 1 : shape.rows) * parts);
      for (const Real* x = top + (uplo == 'L' ? column * parts : 0); x < end; ++x)
        found |= is_odd(*x) ? 1 : 0;
    }
    return found != 0;
  };
  const void* data = call.matrices[index].data;
  return signature.is_double() ? scan(static_cast<const double*>(data))
                               : scan(static_cast<const float*>(data));
}

}  // namespace shunt::blas
