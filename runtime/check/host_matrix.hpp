#pragma once

#include <complex>
#include <vector>

#include "core/kernel/kernel.hpp"
#include "runtime/device/storage.hpp"

/// Passes over a routine's matrices, on the copy threads. They call no BLAS, since they are there to judge
/// one, and they give the same bits on any number of threads.
namespace shunt {

/// A matrix of one of BLAS's types in host memory, column by column. Of a triangle's diagonal, only the real
/// parts count.
struct HostMatrix {
  HostMatrix(const HostCopy& copy, const Kernel& kernel, const Operand& operand, const Value& value);

  [[nodiscard]] std::complex<double> at(int64_t row, int64_t column) const;
  [[nodiscard]] HostMatrix rows_between(int64_t first, int64_t end) const;

  const std::byte* data;
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  Triangle::Side side;
};

/// The largest of its real and imaginary parts, to six digits, or infinity if one is not finite.
double largest_magnitude(const HostMatrix& matrix);

// For the rest, a triangle stands for its Hermitian matrix.

struct LineMagnitudes {
  std::vector<double> of_rows;  ///< the largest of each, as above
  std::vector<double> of_columns;
};
LineMagnitudes line_magnitudes(const HostMatrix& matrix);

/// Of its entries, but for a triangle's diagonal, the share that are smaller than the bound.
double share_below(const HostMatrix& matrix, double bound);

double sum_of_squares(const HostMatrix& matrix);

using HostVector = std::vector<std::complex<double>>;

/// The matrix, or else its conjugate transpose, times x, in float64.
HostVector product_of(const HostMatrix& matrix, bool is_adjoint, const HostVector& x);

}  // namespace shunt
