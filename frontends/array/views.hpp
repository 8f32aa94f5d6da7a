#pragma once

#include "core/expressions/expressions.hpp"

namespace shunt {

/// Throws, in the name of `function`, unless `x` broadcasts to the shape.
Expression broadcast_to(std::string_view function, const Expression& x, const Shape& shape);

/// The node to read `x` from, and where its elements lie there. What a view looks into serves, unless it has
/// yet to be computed and is larger.
std::pair<NodePtr, Access> table_of(const Expression& x);

}  // namespace shunt
