#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/operations/cumulative_sum.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/running_products.hpp"

namespace shunt {
namespace {

Array reduce(const char* name, shunt_reduction reduction, const Array& x, const Axes& axes, bool keep_dims) {
  return wrap(expression::reduce(name, reduction, unwrap(x), ArrayAccess::axes(axes, x), keep_dims));
}

/// How many elements go into each result.
int64_t length_of(const char* name, const Array& x, const Axes& axes) {
  const std::vector<bool> is_reduced =
      axis_set(name, ArrayAccess::axes(axes, x), x.shape(), x.shape().size());
  int64_t length = 1;
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) length *= is_reduced[axis] ? x.shape()[axis] : 1;
  return length;
}

Array for_working(const Array& x) { return astype(x, working_type_of(floating_type_of(x.dtype()))); }
Array rounded_like(const Array& result, const Array& x) {
  return astype(result, floating_type_of(x.dtype()));
}

// In two passes: the mean of the squares less the square of the mean would cancel.
Array variance(const char* name, const Array& x, const Axes& axes, double correction, bool keep_dims) {
  const auto length = static_cast<double>(length_of(name, x, axes));
  const Array centre = mean(for_working(x), axes, true);
  const Array off = for_working(x) - centre;
  return sum(is_complex(x.dtype()) ? square(real(off)) + square(imag(off)) : square(off), axes, keep_dims) /
         std::max(length - correction, 0.0);
}

Array test(const char* name, shunt_reduction reduction, const Array& x, const Axes& axes, bool keep_dims) {
  if (length_of(name, x, axes) > 0) return reduce(name, reduction, astype(x, boolean), axes, keep_dims);
  return full(sum(x, axes, keep_dims).shape(), reduction == SHUNT_REDUCE_MIN);
}

}  // namespace

Array sum(const Array& x, const Axes& axis, bool keepdims) {
  return reduce("sum", SHUNT_REDUCE_SUM, x, axis, keepdims);
}
Array prod(const Array& x, const Axes& axis, bool keepdims) {
  if (is_complex(x.dtype())) return product_of_complex(x, axis, keepdims);
  return reduce("prod", SHUNT_REDUCE_PRODUCT, x, axis, keepdims);
}
Array min(const Array& x, const Axes& axis, bool keepdims) {
  return reduce("min", SHUNT_REDUCE_MIN, x, axis, keepdims);
}
Array max(const Array& x, const Axes& axis, bool keepdims) {
  return reduce("max", SHUNT_REDUCE_MAX, x, axis, keepdims);
}
Array argmin(const Array& x, const Axes& axis, bool keepdims) {
  return reduce("argmin", SHUNT_REDUCE_ARGMIN, x, axis, keepdims);
}
Array argmax(const Array& x, const Axes& axis, bool keepdims) {
  return reduce("argmax", SHUNT_REDUCE_ARGMAX, x, axis, keepdims);
}
Array any(const Array& x, const Axes& axis, bool keepdims) {
  return test("any", SHUNT_REDUCE_MAX, x, axis, keepdims);
}
Array all(const Array& x, const Axes& axis, bool keepdims) {
  return test("all", SHUNT_REDUCE_MIN, x, axis, keepdims);
}

Array mean(const Array& x, const Axes& axis, bool keepdims) {
  const int64_t length = length_of("mean", x, axis);
  return rounded_like(sum(for_working(x), axis, keepdims) / length, x);
}

Array var(const Array& x, const Axes& axis, double correction, bool keepdims) {
  return rounded_like(variance("var", x, axis, correction, keepdims), real(x));
}

Array std(const Array& x, const Axes& axis, double correction, bool keepdims) {
  return rounded_like(sqrt(variance("std", x, axis, correction, keepdims)), real(x));
}

Array diff(const Array& x, int64_t axis, int64_t n) {
  const size_t along = axis_index("diff", axis, x.shape());
  if (n < 0) throw Error(fmt::format("diff: n is {}, but must not be negative", n));
  const auto part = [&](const Array& all, const Slice& slice) {
    std::vector<Index> indices(along, Slice{});
    indices.emplace_back(slice);
    return all[indices];
  };
  if (n >= x.shape()[along]) return part(x, {0, 0});
  Array differences = x;
  for (; n > 0; --n) {
    differences =
        (x.dtype() == boolean ? not_equal : subtract)(part(differences, {1}), part(differences, {0, -1}));
  }
  return differences;
}

Array softmax(const Array& x, const Axes& axis) {
  if (length_of("softmax", x, axis) == 0) return rounded_like(x, x);
  const Array scores = for_working(x);
  const Array weights = exp(scores - max(scores, axis, true));
  return rounded_like(weights / sum(weights, axis, true), x);
}

Array cumulative_sum(const Array& x, std::optional<int64_t> axis, bool include_initial) {
  if (!axis && x.ndim() > 1)
    throw Error(fmt::format("cumulative_sum: needs an axis for the shape {}", to_string(x.shape())));
  Shape shape = x.ndim() == 0 ? Shape{1} : x.shape();
  const size_t along = axis_index("cumulative_sum", axis.value_or(0), shape);
  const DType dtype = total_type_of(x.dtype());
  if (is_complex(dtype)) {
    return make_complex(cumulative_sum(real(x), axis, include_initial),
                        cumulative_sum(imag(x), axis, include_initial));
  }
  Array sums = zeros(shape, dtype);
  if (x.size() > 0) {
    const int64_t inner = dense_strides(shape)[along];
    const Expression terms{expression::cast(unwrap(x), backend_type_of(working_type_of(dtype))).node,
                           {x.size() / shape[along] / inner, shape[along], inner}};
    sums = astype(wrap({expression::cumulative_sum(terms).node, shape}), dtype);
  }
  shape[along] = 1;
  return include_initial ? concat({zeros(shape, dtype), sums}, along) : sums;
}

}  // namespace shunt
