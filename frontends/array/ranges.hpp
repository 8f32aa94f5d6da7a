#pragma once

#include "core/expressions/expressions.hpp"

namespace shunt {

/// `x`, which holds integers that must lie from `low` to `high`. That range includes 0. A value outside it is
/// an Error with `complaint(value)`: at once if that is cheap to know, and else when the result is evaluated.
/// A kernel that runs before then sees 0 in its place.
Expression within(const Expression& x, int64_t low, int64_t high,
                  std::function<std::string(int64_t)> complaint);

}  // namespace shunt
