#pragma once

#include "core/expressions/expressions.hpp"

namespace shunt::expression {

/// `x` from `begin` to `end` along an axis. Any oversized reduction behind it is made anew, for that slab
/// alone.
Expression slab_of(const Expression& x, size_t axis, int64_t begin, int64_t end);

}  // namespace shunt::expression
