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

/// Whether reading `x` so, for a result of that shape, beats copying it there. That needs `x` to lie in
/// memory anyway, and rows that are long enough to be read in runs.
bool is_better_read_in_place(const Expression& x, const Shape& shape);

}  // namespace shunt
