#include <fmt/core.h>

#include <cmath>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "core/types/integer_ranges.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {
namespace {

Array filled(const char* name, const Shape& shape, Scalar value, DType dtype) {
  check_shape(name, shape);
  return wrap(ArrayAccess::constant(name, shape, value, dtype));
}

Array count_to(int64_t count) { return wrap(expression::positions({count}, {{1}})); }

/// For each element of a matrix, how far it lies above the main diagonal.
Array diagonal_numbers(int64_t rows, int64_t columns) {
  return count_to(columns) - reshape(count_to(rows), {rows, 1});
}

Array diagonal_numbers_of(const char* name, const Array& x) {
  const Shape& shape = x.shape();
  if (shape.size() < 2)
    throw Error(fmt::format("{}: needs at least 2 axes, but the shape is {}", name, to_string(shape)));
  return diagonal_numbers(shape[shape.size() - 2], shape.back());
}

shunt_scalar value_of(Scalar number, DType dtype) { return ArrayAccess::value_as("arange", number, dtype); }

template <class Number>
int64_t checked_count(Number start, Number stop, Number step, double count) {
  if (step != 0 && count <= 0x1p58) return static_cast<int64_t>(std::max(count, 0.0));
  throw Error(fmt::format("arange: from {} to {} in steps of {} {}", start, stop, step,
                          step == 0 || std::isnan(count) ? "never ends" : "has too many elements"));
}

Array integer_range(int64_t start, int64_t stop, int64_t step, DType dtype) {
  const uint64_t count = count_in_steps(start, stop, step);
  checked_count(start, stop, step, static_cast<double>(count));
  if (count > 0) {
    value_of(start, dtype);
    value_of(static_cast<int64_t>(static_cast<uint64_t>(start) + ((count - 1) * static_cast<uint64_t>(step))),
             dtype);
  }
  return astype((count_to(static_cast<int64_t>(count)) * step) + start, dtype);
}

}  // namespace

Array full(const Shape& shape, Scalar value) { return full(shape, value, ArrayAccess::own_type(value)); }
Array full(const Shape& shape, Scalar value, DType dtype) { return filled("full", shape, value, dtype); }
Array zeros(const Shape& shape, DType dtype) { return filled("zeros", shape, 0, dtype); }
Array ones(const Shape& shape, DType dtype) { return filled("ones", shape, 1, dtype); }

Array arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype) {
  if (dtype && is_complex(*dtype)) return astype(arange(start, stop, step, real_type_of(*dtype)), *dtype);
  DType own = boolean;
  for (const Scalar number : {start, stop, step}) {
    if (is_floating(ArrayAccess::own_type(number))) own = result_type(own, ArrayAccess::own_type(number));
  }
  if (own == boolean || !is_floating(dtype.value_or(own))) {
    if (own != boolean) {  // so that a fraction is refused in the name of the type that was asked for
      for (const Scalar number : {start, step}) value_of(number, dtype.value_or(int64));
    }
    return integer_range(value_of(start, int64).integer, value_of(stop, int64).integer,
                         value_of(step, int64).integer, dtype.value_or(int64));
  }
  const double first = value_of(start, float64).real;
  const double end = value_of(stop, float64).real;
  const double gap = value_of(step, float64).real;
  // A step that dwarfs the distance still leaves the start.
  if (const double steps = (end - first) / gap; steps == 0 && !std::signbit(steps) && end != first)
    return astype(full({1}, first), dtype.value_or(own));
  // In the numbers' own type, as NumPy does: ten steps of 0.1f reach 1.
  const int64_t count = checked_count(first, end, gap, std::ceil(rounded_to(own, (end - first) / gap)));
  return astype((count_to(count) * gap) + first, dtype.value_or(own));
}

Array linspace(double start, double stop, int64_t num, DType dtype, bool endpoint) {
  check_shape("linspace", {num});
  const Array i = count_to(num);
  const Array even =
      (i * ((stop - start) / static_cast<double>(std::max<int64_t>(1, endpoint ? num - 1 : num)))) + start;
  const Array points = endpoint && num > 1 ? where(i == num - 1, stop, even) : even;
  return astype(is_integer(dtype) ? floor(points) : points, dtype);
}

Array eye(int64_t rows, int64_t columns, int64_t k, DType dtype) {
  check_shape("eye", {rows, columns});
  return astype(diagonal_numbers(rows, columns) == k, dtype);
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, Indexing indexing) {
  const auto axis_of = [&](size_t i) {
    return indexing == Indexing::xy && vectors.size() > 1 && i < 2 ? 1 - i : i;
  };
  Shape shape(std::vector<int64_t>(vectors.size()));
  for (size_t i = 0; i < vectors.size(); ++i) shape[axis_of(i)] = vectors[i].size();
  check_shape("meshgrid", shape);
  std::vector<Array> grids;
  for (size_t i = 0; i < vectors.size(); ++i) {
    Access along{Strides(shape.size())};
    along.strides[axis_of(i)] = 1;
    grids.push_back(wrap(expression::view(unwrap(vectors[i]), shape, along)));
  }
  return grids;
}

Array tril(const Array& x, int64_t k) { return where(diagonal_numbers_of("tril", x) <= k, x, false); }
Array triu(const Array& x, int64_t k) { return where(diagonal_numbers_of("triu", x) >= k, x, false); }

}  // namespace shunt
