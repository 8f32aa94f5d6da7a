#pragma once

#include <shunt/array.hpp>

namespace shunt::sparse {

/// A matrix in compressed sparse rows. Like an array it is immutable, and stays on the device that uses it.
class SHUNT_API Csr {
 public:
  /// Row i has the entries from `starts[i]` up to `starts[i + 1]`. Its columns may be in any order, and those
  /// that repeat add up. This computes the three arrays, and throws unless they make a matrix of that shape.
  Csr(const Array& values, const Array& columns, const Array& starts, Shape shape);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return values_.dtype(); }
  [[nodiscard]] const Array& values() const { return values_; }
  [[nodiscard]] const Array& columns() const { return columns_; }
  [[nodiscard]] const Array& starts() const { return starts_; }

 private:
  Array values_;
  Array columns_;
  Array starts_;
  Shape shape_;
};

/// `x` is a vector or a matrix.
SHUNT_API Array matmul(const Csr& a, const Array& x);

}  // namespace shunt::sparse
