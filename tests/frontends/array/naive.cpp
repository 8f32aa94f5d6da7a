#include "tests/frontends/array/naive.hpp"

#include <cmath>

namespace shunt::test {
namespace {

Number rounded(Number value, int digits, int lowest_exponent, int highest_exponent) {
  if (!std::isfinite(value) || value == 0) return value;
  const int last_place = std::max(std::ilogb(value), lowest_exponent) - digits + 1;
  const Number near = std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place);
  return std::ilogb(near) > highest_exponent ? value * INFINITY : near;
}

}  // namespace

Number convert(Number value, DType from, DType to) {
  if (to == boolean) return value != 0 ? 1 : 0;
  if (to == float64) return static_cast<double>(value);
  if (to == float32) return static_cast<float>(value);
  if (!is_floating(from) && is_floating(to)) value = static_cast<float>(value);
  if (to == float16) return rounded(value, 11, -14, 15);
  if (to == bfloat16) return rounded(value, 8, -126, 127);
  const Number bound = to == int32 ? 0x1p31L : 0x1p63L;
  if (is_floating(from) && !(std::abs(value) < bound)) return -bound;
  const auto whole = static_cast<int64_t>(value);
  return static_cast<Number>(to == int32 ? static_cast<int32_t>(whole) : whole);
}

void for_each_position(const Shape& shape, const std::function<void(const Position&)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  Position position(shape.size());
  for (size_t axis = 1; axis > 0;) {
    visit(position);
    for (axis = shape.size(); axis > 0 && ++position[axis - 1] == shape[axis - 1]; --axis)
      position[axis - 1] = 0;
  }
}

Naive::Naive(DType its_type, Shape its_shape, const std::function<Number(const Position&)>& element)
    : dtype(its_type), shape(std::move(its_shape)) {
  for_each_position(shape, [&](const Position& position) { values.push_back(element(position)); });
}

size_t Naive::flat(const Position& position) const {
  const int64_t* own = position.data() + (position.size() - shape.size());
  int64_t index = 0;
  for (const int64_t extent : shape) {
    index = (index * extent) + (extent == 1 ? 0 : *own);
    ++own;
  }
  return static_cast<size_t>(index);
}

Number Naive::at(const Position& position) const { return values.at(flat(position)); }

std::vector<Number> Naive::line(Position position, size_t axis) const {
  std::vector<Number> found;
  for (position[axis] = 0; position[axis] < shape[axis]; ++position[axis]) found.push_back(at(position));
  return found;
}

}  // namespace shunt::test
