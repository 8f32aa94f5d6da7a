// None of these takes memory until it is evaluated by itself.
#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

SHUNT_API Array zeros(const Shape& shape, DType dtype = float64);
SHUNT_API Array ones(const Shape& shape, DType dtype = float64);

inline Array zeros_like(const Array& x) { return zeros(x.shape(), x.dtype()); }
inline Array ones_like(const Array& x) { return ones(x.shape(), x.dtype()); }
inline Array full_like(const Array& x, Scalar value) { return full(x.shape(), value, x.dtype()); }

/// From `start` up to, but without, `stop`. Integers give int64, and other numbers their own type.
SHUNT_API Array arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<DType> dtype = std::nullopt);
inline Array arange(Scalar start, Scalar stop, DType dtype) { return arange(start, stop, 1, dtype); }
inline Array arange(Scalar stop, std::optional<DType> dtype = std::nullopt) {
  return arange(0, stop, 1, dtype);
}

SHUNT_API Array linspace(double start, double stop, int64_t num, DType dtype = float64, bool endpoint = true);

/// Ones on the diagonal `k`, which is above the main one if it is positive.
SHUNT_API Array eye(int64_t rows, int64_t columns, int64_t k = 0, DType dtype = float64);
inline Array eye(int64_t rows, int64_t columns, DType dtype) { return eye(rows, columns, 0, dtype); }
inline Array eye(int64_t order, DType dtype = float64) { return eye(order, order, 0, dtype); }

/// For each vector, its element at every point of their grid. With `xy`, the first two axes are swapped, as
/// in a plot.
enum class Indexing { xy, ij };
SHUNT_API std::vector<Array> meshgrid(const std::vector<Array>& vectors, Indexing indexing = Indexing::xy);

/// Each matrix with zeros above, or below, the diagonal `k`.
SHUNT_API Array tril(const Array& x, int64_t k = 0);
SHUNT_API Array triu(const Array& x, int64_t k = 0);

}  // namespace shunt
