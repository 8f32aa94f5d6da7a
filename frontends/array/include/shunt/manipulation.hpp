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

/// The whole array, so many times along each of the last axes.
SHUNT_API Array tile(const Array& x, const Shape& repetitions);
/// Each element, so many times. An array of counts is computed at once. With no axis, `x` is flattened first.
SHUNT_API Array repeat(const Array& x, const Argument& repeats, std::optional<int64_t> axis = std::nullopt);

/// Elements that leave at one end come back at the other. There is one shift, or one for each axis. With no
/// axis, `x` is rolled as if it were flat.
SHUNT_API Array roll(const Array& x, const Shape& shift, const Axes& axis = {});

/// How many elements to add: `2`, `{before, after}`, or such a pair for each axis.
struct PadWidths {
  using Pair = std::pair<int64_t, int64_t>;

  PadWidths(int64_t both) : pairs{{both, both}} {}
  PadWidths(int64_t before, int64_t after) : pairs{{before, after}} {}
  PadWidths(std::initializer_list<Pair> each) : pairs(each) {}
  PadWidths(std::vector<Pair> each) : pairs(std::move(each)) {}

  std::vector<Pair> pairs;
};
/// As in NumPy. Two elements after 1 2 3 are: 3 3, 1 2, 2 1 and 3 2.
enum class PadMode { edge, wrap, reflect, symmetric };

SHUNT_API Array pad(const Array& x, const PadWidths& widths, Scalar value = false);
SHUNT_API Array pad(const Array& x, const PadWidths& widths, PadMode mode);

/// What `x` would be after NumPy's `x[indices] = value`. `x` does not change. If nothing else holds a large
/// `x` when the result is computed, as after `x = update(x, ...)`, only the part is written.
[[nodiscard]] SHUNT_API Array update(const Array& x, const Indices& indices, const Argument& value);

// Negative indices count from the end. One that is out of range is an error, at the latest when the result is
// evaluated.

/// The axes of `indices` take the place of `axis`. With no axis, `x` is flattened first.
SHUNT_API Array take(const Array& x, const Array& indices, std::optional<int64_t> axis = std::nullopt);
/// NumPy's `x[i, j]`: the arrays index the leading axes, and broadcast. A mask stands for the indices of its
/// true elements, which are counted at once.
SHUNT_API Array take_at(const Array& x, const std::vector<Array>& indices);
/// What `x` would be after `x[i, j] = value`. Of indices that repeat, the last wins. With one mask and the
/// same value for each true element, it is a `where`.
[[nodiscard]] SHUNT_API Array update_at(const Array& x, const std::vector<Array>& indices,
                                        const Argument& value);
/// The two have as many axes, and broadcast in all the others.
SHUNT_API Array take_along_axis(const Array& x, const Array& indices, int64_t axis = -1);
/// `x` with each value added at the place that `take` would read it from, so the values broadcast to the
/// shape that `take` would give. Indices may repeat. A GPU adds in no fixed order.
[[nodiscard]] SHUNT_API Array scatter_add(const Array& x, const Array& indices, const Argument& values,
                                          std::optional<int64_t> axis = std::nullopt);

}  // namespace shunt
