#pragma once

#include <shunt/shape.hpp>
#include <string_view>

namespace shunt {

int64_t element_count(const Shape& shape);

/// Throws, in the name of `operation`, unless an array can have this shape.
void check_shape(std::string_view operation, const Shape& shape);

/// Negative axes count from the end. Throws, in the name of `operation`, unless it is one of `rank`.
size_t axis_index(std::string_view operation, int64_t axis, const Shape& shape, size_t rank);
inline size_t axis_index(std::string_view operation, int64_t axis, const Shape& shape) {
  return axis_index(operation, axis, shape, shape.size());
}

/// For each of `rank` axes, whether it is among `axes`. Throws if one is not there, or is named twice.
std::vector<bool> axis_set(std::string_view operation, const std::vector<int64_t>& axes, const Shape& shape,
                           size_t rank);

/// The shape that both broadcast to. Throws, in the name of `operation`, if there is none.
Shape broadcast_shapes(std::string_view operation, const Shape& left, const Shape& right);

}  // namespace shunt
