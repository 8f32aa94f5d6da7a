#include <fmt/core.h>

#include <shunt/error.hpp>
#include <shunt/signal.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt {
namespace {

/// `x` has one leading axis, and then those of the weights.
Array correlate_where_they_fit(const Array& x, const Array& weights) {
  Shape windows = x.shape();
  const Strides dense = dense_strides(windows);
  Access access{dense};
  std::vector<int64_t> summed;
  for (size_t axis = 1; axis < dense.size(); ++axis) {
    const int64_t width = weights.shape()[axis - 1];
    windows[axis] = std::max<int64_t>(0, windows[axis] - width + 1);
    summed.push_back(std::ssize(windows));
    windows.push_back(width);
    access.strides.push_back(dense[axis]);
  }
  check_shape("correlate", windows);
  const Array all = wrap(expression::view(unwrap(x), windows, access));
  // A few terms are one formula, which fuses with what comes next.
  constexpr int64_t most_terms_to_write_out = 9;
  if (weights.size() > most_terms_to_write_out) return sum(all * weights, summed);
  const Strides places = dense_strides(weights.shape());
  Array total;
  for (int64_t term = 0; term < weights.size(); ++term) {
    std::vector<Index> place{ellipsis};
    for (size_t axis = 0; axis < places.size(); ++axis)
      place.emplace_back(term / places[axis] % weights.shape()[axis]);
    const Array product = all[place] * weights[place];
    total = term == 0 ? product : total + product;
  }
  return total;
}

/// Along the last axis. It subtracts first, since the difference of two squares would cancel.
Array distances(const Array& x, const Array& y, Metric metric) {
  if (metric == Metric::cosine) {
    const auto unit = [](const Array& rows) { return rows / sqrt(sum(square(rows), -1, true)); };
    return sum(square(unit(x) - unit(y)), -1) / 2;
  }
  if (metric == Metric::cityblock) return sum(abs(x - y), -1);
  if (metric == Metric::chebyshev) return max(abs(x - y), -1);
  const Array squares = sum(square(x - y), -1);
  return metric == Metric::euclidean ? sqrt(squares) : squares;
}

Array as_points(const char* name, const Array& x, const Array& other) {
  if (x.ndim() != 2 || other.ndim() != 2 || x.shape()[1] != other.shape()[1]) {
    throw Error(fmt::format("{}: needs matrices whose rows have one length, but the shapes are {} and {}",
                            name, to_string(x.shape()), to_string(other.shape())));
  }
  require_real(name, x.dtype());
  return astype(x, working_type_of(floating_type_of(result_type(x.dtype(), other.dtype()))));
}

}  // namespace

Array correlate(const Array& x, const Array& weights, Coverage coverage, std::optional<PadMode> edges) {
  if (weights.ndim() < 1 || weights.ndim() > std::min<int64_t>(3, x.ndim()) || weights.size() == 0) {
    throw Error(
        fmt::format("correlate: the weights need 1 to 3 axes that the array has too, and an element, but the "
                    "shapes are {} and {}",
                    to_string(x.shape()), to_string(weights.shape())));
  }
  const DType dtype = result_type(x.dtype(), weights.dtype());
  if (dtype == boolean)
    throw Error("correlate: needs numbers, but got only bool. Use astype to count", Error::Kind::type);
  const auto batch_end = x.shape().end() - weights.ndim();
  Shape shape(std::vector<int64_t>(x.shape().begin(), batch_end));
  Shape stacked{element_count(shape)};
  stacked.insert(stacked.end(), batch_end, x.shape().end());
  std::vector<PadWidths::Pair> margins(1);
  for (const int64_t width : weights.shape()) {
    const int64_t all = coverage == Coverage::valid ? 0 : width - 1;
    margins.push_back(coverage == Coverage::same ? PadWidths::Pair(width / 2, all - (width / 2))
                                                 : PadWidths::Pair(all, all));
  }
  const Array terms = reshape(astype(x, working_type_of(dtype)), stacked);
  const Array sums = correlate_where_they_fit(edges ? pad(terms, margins, *edges) : pad(terms, margins),
                                              conj(astype(weights, terms.dtype())));
  shape.insert(shape.end(), sums.shape().begin() + 1, sums.shape().end());
  return reshape(astype(sums, dtype), shape);
}

Array cdist(const Array& x, const Array& y, Metric metric) {
  return distances(expand_dims(as_points("cdist", x, y), 1), as_points("cdist", y, x), metric);
}

Array pdist(const Array& x, Metric metric) {
  const Array points = as_points("pdist", x, x);
  const int64_t n = x.shape()[0];
  if (n > INT32_MAX) throw Error(fmt::format("pdist: {} points have too many pairs", n));
  const int64_t pairs = n * (n - 1) / 2;
  if (pairs == 0 || x.size() == 0) return zeros({pairs}, points.dtype());
  // Counted from the end, the rows have 1, 2, 3, ... pairs. The root may round to a neighbour.
  const Array back = pairs - 1 - arange(pairs);
  const auto triangle = [](const Array& side) { return (side * (side + 1)) >> 1; };
  const Array guess = astype((sqrt((8.0 * back) + 1) - 1) / 2, int64);
  const Array later =
      guess + astype(triangle(guess + 1) <= back, int64) - astype(triangle(guess) > back, int64);
  // Twice the pairs cost less than reading each pair's rows by index.
  return elements_at(cdist(points, points, metric),
                     ((n - 2 - later) * n) + (n - 1 - (back - triangle(later))));
}

}  // namespace shunt
