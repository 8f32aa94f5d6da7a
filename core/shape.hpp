#pragma once

#include <shunt/shape.hpp>
#include <string_view>

namespace shunt {

int64_t element_count(const Shape& shape);

/// Throws, in the name of `operation`, unless an array can have this shape.
void check_shape(std::string_view operation, const Shape& shape);

/// The shape that both broadcast to. Throws, in the name of `operation`, if there is none.
Shape broadcast_shapes(std::string_view operation, const Shape& left, const Shape& right);

}  // namespace shunt
