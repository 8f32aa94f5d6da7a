#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt {
namespace {

void require_a_vector(const char* name, const char* what, const Array& x) {
  if (x.ndim() != 1) {
    throw Error(
        fmt::format("{}: {} must have one axis, but the shape is {}", name, what, to_string(x.shape())));
  }
}

void require_weights_for(const char* name, const Array& x, const std::optional<Array>& weights) {
  if (!weights || weights->shape() == x.shape()) return;
  throw Error(fmt::format("{}: the weights have the shape {}, but the array {}", name,
                          to_string(weights->shape()), to_string(x.shape())));
}

/// The order of a stable sort. Complex numbers go by their real parts first.
Array ascending_order_of(const Array& x) {
  if (!is_complex(x.dtype())) return argsort(x);
  const Array by_imaginary = argsort(imag(x));
  return elements_at(by_imaginary, argsort(elements_at(real(x), by_imaginary)));
}

}  // namespace

Array weighted_counts(const Array& bins, int64_t count, const std::optional<Array>& weights) {
  if (!weights) return scatter_add(zeros({count}, int64), bins, 1);
  return scatter_add(zeros({count}, result_type(weights->dtype(), float64)), bins, *weights);
}

Array flat_nonzero(const Array& x) {
  const Array is_kept = flattened(astype(x, boolean));
  Array ranks = cumulative_sum(is_kept);
  if (x.size() == 0) return ranks;
  eval(ranks);
  const auto count = ranks[-1].item<int64_t>();
  // A search for each of a few beats a pass over all.
  if (count <= x.size() / 64) return searchsorted(ranks, arange(1, count + 1));
  // The others add 0, and are spread out so that a device's threads do not queue for one place.
  const Array index = arange(x.size());
  const auto spread = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count))) - 1;
  return scatter_add(zeros({count}, int64), where(is_kept, ranks - 1, index & spread),
                     where(is_kept, index, 0));
}

std::vector<Array> nonzero(const Array& x) {
  if (x.ndim() == 0) throw Error("nonzero: needs at least one axis, but the shape is ()");
  Array rest = flat_nonzero(x);
  std::vector<Array> indices(x.shape().size());
  for (size_t axis = indices.size() - 1; axis > 0; --axis) {
    indices[axis] = rest % x.shape()[axis];
    rest = floor_divide(rest, x.shape()[axis]);
  }
  indices[0] = rest;
  return indices;
}

Array count_nonzero(const Array& x, const Axes& axis, bool keepdims) {
  return sum(astype(x, boolean), axis, keepdims);
}

Array searchsorted(const Array& sorted, const Argument& values, Side side) {
  require_a_vector("searchsorted", "the sorted array", sorted);
  const Array wanted = wrap(ArrayAccess::operand("searchsorted", values, sorted));
  require_real("searchsorted", result_type(sorted.dtype(), wanted.dtype()));
  const bool may_be_nan = is_floating(wanted.dtype());
  const auto comes_before = [&](const Array& found) {
    if (side == Side::right) return may_be_nan ? (found <= wanted) | isnan(wanted) : found <= wanted;
    return may_be_nan ? (found < wanted) | (isnan(wanted) & (!isnan(found))) : found < wanted;
  };
  // Each round halves the run that begins at `first`, whatever it finds, so all elements take the same steps.
  Array first = zeros(wanted.shape(), int64);
  if (sorted.size() == 0) return first;
  for (int64_t length = sorted.size(); length > 1; length -= length / 2) {
    const Array middle = first + (length / 2);
    first = where(comes_before(elements_at(sorted, middle)), middle, first);
  }
  return first + astype(comes_before(elements_at(sorted, first)), int64);
}

Unique unique_all(const Array& x) {
  const Array all = flattened(x);
  const int64_t size = x.size();
  if (size == 0) return {all, zeros({0}, int64), zeros(x.shape(), int64), zeros({0}, int64)};
  const Array order = ascending_order_of(all);
  const Array sorted = elements_at(all, order);
  const Array is_first = concat({full({1}, true), sorted[Slice{1}] != sorted[Slice{0, -1}]});
  const Array starts = flat_nonzero(is_first);
  return {elements_at(sorted, starts), elements_at(order, starts),
          reshape(scatter_add(zeros({size}, int64), order, cumulative_sum(is_first) - 1), x.shape()),
          diff(concat({starts, full({1}, size)}))};
}

Array bincount(const Array& x, const std::optional<Array>& weights, int64_t minlength) {
  require_a_vector("bincount", "the array", x);
  require_weights_for("bincount", x, weights);
  if (is_inexact(x.dtype()))
    throw Error(fmt::format("bincount: needs integers, but got {}", name_of(x.dtype())), Error::Kind::type);
  if (minlength < 0)
    throw Error(fmt::format("bincount: minlength is {}, but must not be negative", minlength));
  const Array bins = astype(x, int64);
  const std::vector<int64_t> ends =
      x.size() > 0 ? stack({min(bins), max(bins)}).to_vector<int64_t>() : std::vector<int64_t>{0, -1};
  if (ends[0] < 0 || ends[1] == INT64_MAX)
    throw Error(fmt::format("bincount: cannot count {}", ends[0] < 0 ? ends[0] : ends[1]));
  return weighted_counts(bins, std::max(minlength, ends[1] + 1), weights);
}

// What lies outside goes to one more bin at either end.
Array counts_between(const Array& x, const Array& edges, const std::optional<Array>& weights) {
  const int64_t count = edges.size() - 1;
  const Array bins = where(x == edges[-1], count, searchsorted(edges, x, Side::right));
  return weighted_counts(bins, count + 2, weights)[Slice{1, -1}];
}

Histogram histogram(const Array& x, const Array& edges, const std::optional<Array>& weights) {
  require_a_vector("histogram", "the edges", edges);
  require_weights_for("histogram", x, weights);
  if (edges.size() < 2 || !all(edges[Slice{0, -1}] <= edges[Slice{1}]).item<bool>()) {
    throw Error(
        fmt::format("histogram: needs at least 2 edges that ascend, but these {} do not", edges.size()));
  }
  return {counts_between(x, edges, weights), edges};
}

Histogram histogram(const Array& x, int64_t bins, std::optional<std::pair<double, double>> range,
                    const std::optional<Array>& weights) {
  if (bins < 1 || bins == INT64_MAX) throw Error(fmt::format("histogram: cannot make {} bins", bins));
  if (!range && x.size() > 0) {
    const std::vector<double> ends = astype(stack({min(x), max(x)}), float64).to_vector<double>();
    range = {ends[0], ends[1]};
  }
  const auto [low, high] = range.value_or(std::pair(0.0, 1.0));
  if (!std::isfinite(low) || !std::isfinite(high) || low > high)
    throw Error(fmt::format("histogram: cannot divide the range from {} to {}", low, high));
  const double margin = low == high ? 0.5 : 0;
  const DType dtype = working_type_of(floating_type_of(x.dtype()));
  const double largest = std::max(std::abs(low), std::abs(high));
  const double spacing = largest * (dtype == float32 ? 0x1p-24 : 0x1p-53);
  if ((high - low + (2 * margin)) / static_cast<double>(bins) < spacing) {
    throw Error(fmt::format("histogram: {} cannot tell {} bins from {} to {} apart", name_of(dtype), bins,
                            low, high));
  }
  return histogram(x, linspace(low - margin, high + margin, bins + 1, dtype), weights);
}

Array interp(const Array& x, const Array& xp, const Array& fp, std::optional<Scalar> left,
             std::optional<Scalar> right) {
  require_a_vector("interp", "xp", xp);
  if (xp.size() == 0 || fp.shape() != xp.shape()) {
    throw Error(fmt::format("interp: xp and fp need one length of at least 1, but have the shapes {} and {}",
                            to_string(xp.shape()), to_string(fp.shape())));
  }
  const Array at = astype(x, float64);
  const Array knots = astype(xp, float64);
  const Array heights = astype(fp, result_type(fp.dtype(), float64));
  const Array after = searchsorted(knots, at, Side::right);
  const Array low = maximum(after - 1, 0);
  const Array high = minimum(after, xp.size() - 1);
  const auto [x0, x1, f0, f1] = std::array{elements_at(knots, low), elements_at(knots, high),
                                           elements_at(heights, low), elements_at(heights, high)};
  const Array slope = (f1 - f0) / (x1 - x0);
  // Beside an infinity, only one of the two ends gives a number.
  const Array from_low = (slope * (at - x0)) + f0;
  const Array between = where(isnan(from_low), where(f0 == f1, f0, (slope * (at - x1)) + f1), from_low);
  Array found = where(isnan(at), at, where((low == high) | (at == x0), f0, between));
  if (left) found = where(at < knots[0], *left, found);
  return right ? where(at > knots[-1], *right, found) : found;
}

}  // namespace shunt
