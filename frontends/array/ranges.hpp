#pragma once

#include "frontends/array/access.hpp"

namespace shunt {

/// `x`, which holds integers that must lie from `low` to `high`. That range includes 0. A value outside it is
/// an Error with `complaint(value)`: at once if that is cheap to know, and else when the result is evaluated.
/// A kernel that runs before then sees 0 in its place.
Expression within(const Expression& x, int64_t low, int64_t high,
                  std::function<std::string(int64_t)> complaint, Error::Kind kind = Error::Kind::value);

/// Indices along an axis, checked so, as int64 from 0.
Array positions_along(const char* name, const Shape& shape, size_t axis, const Array& indices);

}  // namespace shunt
