#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

// These are views, and copy nothing.

/// One extent may be -1, which stands for whatever is left.
SHUNT_API Array reshape(const Array& x, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of `x`.
SHUNT_API Array permute_dims(const Array& x, const Axes& axes);
/// Swaps the last two axes.
SHUNT_API Array matrix_transpose(const Array& x);
SHUNT_API Array broadcast_to(const Array& x, const Shape& shape);
/// The axes are counted in the result.
SHUNT_API Array expand_dims(const Array& x, const Axes& axis = 0);
/// With no axis named, it drops all those of extent 1.
SHUNT_API Array squeeze(const Array& x, const Axes& axis = {});
SHUNT_API Array flip(const Array& x, const Axes& axis = {});

/// With `std::nullopt` for the axis, the arrays are flattened first.
SHUNT_API Array concat(const std::vector<Array>& arrays, std::optional<int64_t> axis = 0);
SHUNT_API Array stack(const std::vector<Array>& arrays, int64_t axis = 0);

/// What `x` would be after NumPy's `x[indices] = value`. `x` does not change.
[[nodiscard]] SHUNT_API Array update(const Array& x, const Indices& indices, const Argument& value);

// Negative indices count from the end. One that is out of range is an error, at the latest when the result is
// evaluated.

/// The axes of `indices` take the place of `axis`. With no axis, `x` is flattened first.
SHUNT_API Array take(const Array& x, const Array& indices, std::optional<int64_t> axis = std::nullopt);
/// The two have as many axes, and broadcast in all the others.
SHUNT_API Array take_along_axis(const Array& x, const Array& indices, int64_t axis = -1);

}  // namespace shunt
