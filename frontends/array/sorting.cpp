// Backends have only `topk`. With all of an axis, that is a stable descending sort.
#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <shunt/error.hpp>

#include "core/operations/topk.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt {
namespace {

TopK sorted(const char* name, const Array& x, int64_t axis, bool descending) {
  const int64_t length = x.shape()[axis_index(name, axis, x.shape())];
  if (descending) return topk(x, length, axis);
  const auto [values, indices] = topk(flip(x, axis), length, axis);
  return {flip(values, axis), length - 1 - flip(indices, axis)};
}

/// The axes that are kept, and then the others as one.
Array with_reduced_axes_last(const Array& x, const std::vector<bool>& is_reduced) {
  std::vector<size_t> reduced;
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) {
    if (is_reduced[axis]) reduced.push_back(axis);
  }
  const Array moved = AxesLast(x, reduced).array;
  const auto kept_end = moved.shape().end() - std::ranges::count(is_reduced, true);
  Shape shape(std::vector<int64_t>(moved.shape().begin(), kept_end));
  shape.push_back(element_count(std::vector<int64_t>(kept_end, moved.shape().end())));
  return reshape(moved, shape);
}

}  // namespace

TopK topk(const Array& x, int64_t k, int64_t axis) {
  const size_t along = axis_index("topk", axis, x.shape());
  const int64_t length = x.shape()[along];
  if (k < 0 || k > length) {
    throw Error(fmt::format("topk: k is {}, but must be from 0 to {} for axis {} of the shape {}", k, length,
                            along, to_string(x.shape())));
  }
  if (is_complex(x.dtype())) {
    throw Error(fmt::format("topk: sorting needs real numbers, but got {}", name_of(x.dtype())),
                Error::Kind::type);
  }
  if (x.dtype() == uint64) {
    const auto [bits, indices] = topk(wrap(expression::as_ordered_bits(unwrap(x))), k, axis);
    return {wrap(expression::from_ordered_bits(unwrap(bits))), indices};
  }
  std::vector<size_t> swapped(x.shape().size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[along], swapped.back());
  const DType whole_type = x.dtype() == boolean ? int32 : working_type_of(x.dtype());
  const Expression rows = expression::permute(
      expression::cast(unwrap(x), is_floating(x.dtype()) ? x.dtype() : whole_type), swapped);
  Shape shape = rows.shape;
  shape.back() = k;
  const std::vector<Expression> found =
      element_count(shape) == 0 ? std::vector{unwrap(zeros(shape, x.dtype())), unwrap(zeros(shape, int64))}
                                : expression::topk({rows.node, {x.size() / length, length}}, k);
  const auto put_back = [&](const Expression& each) {
    return wrap(expression::permute({each.node, shape}, swapped));
  };
  return {astype(put_back(found[0]), x.dtype()), put_back(found[1])};
}

Array sort(const Array& x, int64_t axis, bool descending, bool /*stable*/) {
  return sorted("sort", x, axis, descending).values;
}
Array argsort(const Array& x, int64_t axis, bool descending, bool /*stable*/) {
  return sorted("argsort", x, axis, descending).indices;
}

Array quantile(const Array& x, const Array& q, const Axes& axis, bool keepdims) {
  const std::vector<bool> is_reduced =
      axis_set("quantile", ArrayAccess::axes(axis, x), x.shape(), x.shape().size());
  const Array rows = with_reduced_axes_last(x, is_reduced);
  const int64_t length = rows.shape().back();
  if (length == 0)
    throw Error(fmt::format("quantile: an axis of {} is empty, so it has no quantile", to_string(x.shape())));
  Shape shape = q.shape();
  for (size_t each = 0; each < is_reduced.size(); ++each) {
    if (!is_reduced[each] || keepdims) shape.push_back(is_reduced[each] ? 1 : x.shape()[each]);
  }
  check_shape("quantile", shape);

  std::vector<int64_t> below;
  std::vector<int64_t> above;
  std::vector<double> weights;
  for (const double share : astype(q, float64).to_vector<double>()) {
    if (std::isnan(share) || share < 0 || share > 1)
      throw Error(fmt::format("quantile: q is {}, but must be from 0 to 1", share));
    const double place = share * static_cast<double>(length - 1);
    below.push_back(length - 1 - static_cast<int64_t>(place));
    above.push_back(length - 1 - static_cast<int64_t>(std::ceil(place)));
    weights.push_back(place - std::floor(place));
  }
  const DType dtype = floating_type_of(x.dtype());
  const Array descending = topk(reshape(rows, {x.size() / length, length}), length).values;
  const auto ranks = [&](const Array& positions) {
    return astype(take(matrix_transpose(descending), positions, 0), working_type_of(dtype));
  };
  const Array low = ranks(asarray(below));
  const Array high = ranks(asarray(above));
  const Array greatest = descending[{Slice{}, 0}];
  const Array weight = astype(asarray(weights, {weights.size(), 1}), low.dtype());
  // From the nearer one, so that the result never passes the other.
  const Array between =
      where(weight < 0.5, low + ((high - low) * weight), high - ((high - low) * (1 - weight)));
  const Array beside_infinity = where(isfinite(high - low), between, (low * (1 - weight)) + (high * weight));
  return reshape(astype(where(isnan(greatest), NAN, where(low == high, low, beside_infinity)), dtype), shape);
}

}  // namespace shunt
