#pragma once

#include <complex>

#include "core/kernel.hpp"
#include "runtime/storage.hpp"

namespace shunt::blas {

/// A matrix of one of BLAS's types in host memory, column by column.
struct HostMatrix {
  HostMatrix(const HostCopy& copy, const Kernel& kernel, const Operand& operand, const Value& value);

  [[nodiscard]] std::complex<double> at(int64_t row, int64_t column) const;

  const std::byte* data;
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  Triangle::Side side;
};

/// The largest of its real and imaginary parts, to six digits, or infinity if one is not finite. Of a
/// triangle's diagonal, only the real parts count.
double largest_magnitude(const HostMatrix& matrix);

}  // namespace shunt::blas
