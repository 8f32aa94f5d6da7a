#include "core/types/shape.hpp"

#include <fmt/core.h>
#include <shunt/kernel.h>

#include <algorithm>
#include <shunt/error.hpp>

namespace shunt {

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

void check_shape(std::string_view operation, const Shape& shape) {
  const auto refuse = [&](std::string_view fault) {
    throw Error(fmt::format("{}: the shape {} {}", operation, to_string(shape), fault));
  };
  if (shape.size() > SHUNT_MAX_RANK) refuse(fmt::format("has more than {} axes", SHUNT_MAX_RANK));
  // Leaves room to count the bytes of the widest type, and to round them up, in 64 bits.
  constexpr int64_t most_elements = int64_t{1} << 58;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) refuse("has a negative extent");
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > most_elements)
      refuse("has too many elements");
  }
}

size_t axis_index(std::string_view operation, int64_t axis, const Shape& shape, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw Error(
        fmt::format("{}: axis {} is out of range for the shape {}", operation, axis, to_string(shape)));
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<bool> axis_set(std::string_view operation, const std::vector<int64_t>& axes, const Shape& shape,
                           size_t rank) {
  std::vector<bool> is_named(rank);
  for (const int64_t axis : axes) {
    const size_t index = axis_index(operation, axis, shape, rank);
    if (is_named[index]) throw Error(fmt::format("{}: axis {} is named twice", operation, index));
    is_named[index] = true;
  }
  return is_named;
}

Shape broadcast_shapes(std::string_view operation, const Shape& left, const Shape& right) {
  if (right.empty() || left == right) return left;
  Shape result = left.size() >= right.size() ? left : right;
  const Shape& shorter = left.size() >= right.size() ? right : left;
  const size_t lead = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      throw Error(
          fmt::format("{}: cannot broadcast {} with {}", operation, to_string(left), to_string(right)));
    }
  }
  check_shape(operation, result);
  return result;
}

}  // namespace shunt
