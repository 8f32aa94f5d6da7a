#pragma once

#include "core/expressions.hpp"

namespace shunt {

/// Throws, in the name of `function`, unless `x` broadcasts to the shape.
Expression broadcast_to(std::string_view function, const Expression& x, const Shape& shape);

}  // namespace shunt
