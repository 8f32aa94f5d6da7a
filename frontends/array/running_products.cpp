// Running products, by pairs and then pairs of pairs. A product over a later stretch may overflow where the
// running one does not, so each number is kept as a power of two and a factor near 1.
#include "frontends/array/running_products.hpp"

#include <fmt/core.h>

#include <cmath>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt {
namespace {

struct Scaled {
  template <class Function>
  [[nodiscard]] Scaled each(const Function& function) const {
    return {function(factor), function(exponent)};
  }

  Array factor;
  Array exponent;
};

Array times_two_to_the(const Array& x, const Array& exponent) {
  // In two steps, these reach from any number to 0 and to infinity.
  constexpr int most = 560;
  std::vector<double> powers;
  for (int each = -most; each <= most; ++each) powers.push_back(std::ldexp(1.0, each));
  const Array table = asarray(powers);
  const Array whole = clip(exponent, -2 * most, 2 * most);
  const Array half = whole >> 1;
  return x * elements_at(table, half + most) * elements_at(table, whole - half + most);
}

Scaled scaled(const Array& x) {
  const Array wide = astype(x, result_type(x.dtype(), float64));
  const Array size = log2(maximum(abs(real(wide)), abs(imag(wide))));
  const Array exponent = astype(where(isfinite(size), round(size), 0), int64);
  return {times_two_to_the(wide, -exponent), exponent};
}

Scaled scaled_product(const Scaled& x, const Scaled& y) {
  const Array factor = x.factor * y.factor;
  if (is_integer(factor.dtype())) return {factor, x.exponent};
  const Array size = abs(factor);
  return {factor * where(size > 2, 0.5, where(size < 0.5, 2.0, 1.0)),
          x.exponent + y.exponent + astype(size > 2, int64) - astype(size < 0.5, int64)};
}

/// Along the middle one of three axes.
Scaled running_product(const Scaled& x) {
  const Shape& shape = x.factor.shape();
  if (shape[1] <= 1) return x;
  const auto every_other = [&](int64_t first) {
    return x.each([&](const Array& all) { return all[{Slice{}, Slice{first, shape[1] / 2 * 2, 2}}]; });
  };
  const Scaled of_pairs = running_product(scaled_product(every_other(0), every_other(1)));
  const Array index = index_along(shape, 1);
  const Scaled before = of_pairs.each(
      [&](const Array& all) { return rearranged(unwrap(all), shape, {{1, maximum(index - 1, 0) >> 1}}); });
  const Scaled with_own = scaled_product(before, x);
  const auto chosen = [&](Array Scaled::* part) {
    return where((index & 1) == 1, before.*part, where(index == 0, x.*part, with_own.*part));
  };
  return {chosen(&Scaled::factor), chosen(&Scaled::exponent)};
}

}  // namespace

Array product_of_complex(const Array& x, const Axes& axis, bool keepdims) {
  const Shape shape = prod(real(x), axis, keepdims).shape();
  if (x.size() == 0) return ones(shape, x.dtype());
  const Shape with_ones = prod(real(x), axis, true).shape();
  std::vector<size_t> reduced;
  for (size_t each = 0; each < with_ones.size(); ++each) {
    if (with_ones[each] == 1) reduced.push_back(each);
  }
  Scaled factors = scaled(reshape(AxesLast(x, reduced).array, {element_count(shape), -1}));
  std::vector<Scaled> odd_ones;
  for (int64_t length = factors.factor.shape()[1]; length > 1; length /= 2) {
    const auto every_other = [&](int64_t first, int64_t end) {
      return factors.each([&](const Array& all) { return all[{Slice{}, Slice{first, end, 2}}]; });
    };
    if (length % 2 == 1) odd_ones.push_back(every_other(length - 1, length));
    factors = scaled_product(every_other(0, length - 1), every_other(1, length));
  }
  for (const Scaled& each : odd_ones) factors = scaled_product(factors, each);
  return reshape(astype(times_two_to_the(factors.factor, factors.exponent), x.dtype()), shape);
}

Array cumulative_prod(const Array& x, std::optional<int64_t> axis, bool include_initial) {
  if (!axis && x.ndim() > 1)
    throw Error(fmt::format("cumulative_prod: needs an axis for the shape {}", to_string(x.shape())));
  Shape shape = x.ndim() == 0 ? Shape{1} : x.shape();
  const size_t along = axis_index("cumulative_prod", axis.value_or(0), shape);
  const DType dtype = total_type_of(x.dtype());
  Array products = zeros(shape, dtype);
  if (x.size() > 0) {
    const Array all = reshape(astype(x, dtype), {-1, shape[along], dense_strides(shape)[along]});
    if (is_inexact(dtype)) {
      const Scaled found = running_product(scaled(all));
      products = times_two_to_the(found.factor, found.exponent);
    } else {
      products = running_product({all, zeros(all.shape(), int64)}).factor;
    }
    products = reshape(astype(products, dtype), shape);
  }
  shape[along] = 1;
  return include_initial ? concat({ones(shape, dtype), products}, along) : products;
}

}  // namespace shunt
