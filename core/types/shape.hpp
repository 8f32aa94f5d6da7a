#pragma once

#include <functional>
#include <numeric>
#include <shunt/shape.hpp>
#include <span>
#include <string_view>

namespace shunt {

inline int64_t element_count(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

/// How many parts of that length cover the extent.
constexpr int64_t parts_of(int64_t extent, int64_t length) { return (extent + length - 1) / length; }
/// The least multiple of `alignment` of which `count` parts cover the extent.
constexpr int64_t part_length(int64_t extent, int64_t count, int64_t alignment) {
  return parts_of(parts_of(extent, count), alignment) * alignment;
}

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
