// Rolling, padding and joining read their operands at computed positions, so they fuse into what uses them.
#pragma once

#include <map>

#include "frontends/array/access.hpp"

namespace shunt {

/// Each element's index along the axis.
Array index_along(const Shape& shape, size_t axis);

/// Along each axis that is named, the result has the elements of `x` at those indices, which have its shape
/// and are in range.
Array rearranged(const Expression& x, const Shape& shape, const std::map<size_t, Array>& indices);

/// Whether reading the parts so, for a result of that shape, beats copying them there.
bool is_worth_fusing(const std::vector<Expression>& parts, const Shape& shape);

}  // namespace shunt
