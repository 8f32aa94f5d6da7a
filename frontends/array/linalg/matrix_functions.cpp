// The functions of `linalg` that are formulas of others.
#include <fmt/core.h>

#include <cmath>
#include <shunt/error.hpp>

#include "frontends/array/linalg/matrices.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt::linalg {
namespace {

Array sizes_in(const Array& x) { return abs(astype(x, working_type_of(floating_type_of(x.dtype())))); }
Array as_a_norm_of(const Array& x, const Array& norm) {
  return astype(norm, real_type_of(floating_type_of(x.dtype())));
}

/// 0 if there is nothing to choose from.
Array greatest_size(const Array& sizes, const Axes& axis, bool keepdims = false) {
  return sizes.size() > 0 ? max(sizes, axis, keepdims) : sum(sizes, axis, keepdims);
}

Array with_both_axes_if(bool keepdims, const Array& norms) {
  return keepdims ? expand_dims(norms, {-2, -1}) : norms;
}

}  // namespace

Array diagonal(const Array& x, int64_t offset) {
  const auto [rows, columns] = sides_of("diagonal", x);
  const int64_t top = -std::clamp(offset, -rows, int64_t{0});
  const int64_t left = std::clamp(offset, int64_t{0}, columns);
  Access access{dense_strides(x.shape()), (top * columns) + left};
  access.strides.pop_back();
  access.strides.back() = columns + 1;
  return wrap(
      expression::view(unwrap(x), followed_by(batch_of(x), {std::min(rows - top, columns - left)}), access));
}

Array trace(const Array& x, int64_t offset) {
  sides_of("trace", x);
  return sum(diagonal(x, offset), -1);
}

Array outer(const Array& x, const Array& y) {
  if (x.ndim() != 1 || y.ndim() != 1) {
    throw Error(fmt::format("outer: needs two vectors, but the shapes are {} and {}", to_string(x.shape()),
                            to_string(y.shape())));
  }
  return expand_dims(x, 1) * y;
}

Array cross(const Array& x, const Array& y, int64_t axis) {
  const auto vectors = [&](const Array& each) {
    const size_t along = axis_index("cross", axis, each.shape());
    if (each.shape()[along] != 3) {
      throw Error(fmt::format("cross: needs 3 elements along axis {}, but the shape is {}", axis,
                              to_string(each.shape())));
    }
    return AxesLast(each, {along}).array;
  };
  const Array a = vectors(x);
  const Array b = vectors(y);
  const auto part = [&](int i, int j) {
    return (a[{ellipsis, i}] * b[{ellipsis, j}]) - (a[{ellipsis, j}] * b[{ellipsis, i}]);
  };
  return stack({part(1, 2), part(2, 0), part(0, 1)}, axis);
}

Array inv(const Array& x) { return solve(x, eye(order_of("inv", x), floating_type_of(x.dtype()))); }

Array matrix_power(const Array& x, int64_t n) {
  const int64_t order = order_of("matrix_power", x);
  Array square = n < 0 ? inv(x) : x;
  std::optional<Array> power;
  for (; n != 0; n /= 2) {
    if (n % 2 != 0) power = power ? matmul(*power, square) : square;
    if (n / 2 != 0) square = matmul(square, square);
  }
  return power.value_or(broadcast_to(eye(order, x.dtype()), x.shape()));
}

Array vector_norm(const Array& x, const Axes& axis, bool keepdims, double ord) {
  const Array sizes = sizes_in(x);
  if (ord == 0) return as_a_norm_of(x, count_nonzero(x, axis, keepdims));
  if (ord == 1) return as_a_norm_of(x, sum(sizes, axis, keepdims));
  if (std::isinf(ord))
    return as_a_norm_of(x, ord > 0 ? greatest_size(sizes, axis, keepdims) : min(sizes, axis, keepdims));
  if (ord != 2) return as_a_norm_of(x, pow(sum(pow(sizes, ord), axis, keepdims), 1 / ord));
  const Array squares = is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(sizes);
  return as_a_norm_of(x, sqrt(sum(squares, axis, keepdims)));
}

Array matrix_norm(const Array& x, MatrixNorm ord, bool keepdims) {
  sides_of("matrix_norm", x);
  return with_both_axes_if(keepdims,
                           ord == MatrixNorm::nuclear ? sum(svdvals(x), -1) : vector_norm(x, {-2, -1}));
}

Array matrix_norm(const Array& x, double ord, bool keepdims) {
  sides_of("matrix_norm", x);
  const double kind = std::abs(ord);
  if (kind != 1 && kind != 2 && !std::isinf(kind)) {
    throw Error(
        fmt::format("matrix_norm: the order is {}, but must be 1, 2 or infinite, with either sign", ord));
  }
  const Array candidates = kind == 2 ? svdvals(x) : sum(sizes_in(x), kind == 1 ? -2 : -1);
  return with_both_axes_if(keepdims,
                           as_a_norm_of(x, ord > 0 ? greatest_size(candidates, -1) : min(candidates, -1)));
}

}  // namespace shunt::linalg
