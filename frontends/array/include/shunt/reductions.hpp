// With no axis named, a reduction takes in all of them. The 16-bit types are added up in float32.
#pragma once

#include <shunt/sorting.hpp>

namespace shunt {

/// Integers and bool add up, and multiply, as int64; unsigned integers of 16 bits or more as uint64.
SHUNT_API Array sum(const Array& x, const Axes& axis = {}, bool keepdims = false);
SHUNT_API Array prod(const Array& x, const Axes& axis = {}, bool keepdims = false);

SHUNT_API Array mean(const Array& x, const Axes& axis = {}, bool keepdims = false);
/// The sum of squares is divided by the count less `correction`, which is 1 for a sample's.
SHUNT_API Array var(const Array& x, const Axes& axis = {}, double correction = 0, bool keepdims = false);
SHUNT_API Array std(const Array& x, const Axes& axis = {}, double correction = 0, bool keepdims = false);
// `keepdims` comes fourth in these two, and would otherwise pass for a correction.
template <std::same_as<bool> Keepdims>
Array var(const Array& x, const Axes& axis, Keepdims give_the_correction_first) = delete;
template <std::same_as<bool> Keepdims>
Array std(const Array& x, const Axes& axis, Keepdims give_the_correction_first) = delete;

/// NaN wherever an element is NaN.
SHUNT_API Array min(const Array& x, const Axes& axis = {}, bool keepdims = false);
SHUNT_API Array max(const Array& x, const Axes& axis = {}, bool keepdims = false);
/// The first NaN, or else the first of equals, as int64. Over several axes, it counts in row-major order.
SHUNT_API Array argmin(const Array& x, const Axes& axis = {}, bool keepdims = false);
SHUNT_API Array argmax(const Array& x, const Axes& axis = {}, bool keepdims = false);

SHUNT_API Array any(const Array& x, const Axes& axis = {}, bool keepdims = false);
SHUNT_API Array all(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// Only an array with one axis may leave it out. `include_initial` puts a 0 in front.
SHUNT_API Array cumulative_sum(const Array& x, std::optional<int64_t> axis = std::nullopt,
                               bool include_initial = false);

SHUNT_API Array cumulative_prod(const Array& x, std::optional<int64_t> axis = std::nullopt,
                                bool include_initial = false);
/// Each element less the one before it, `n` times over.
SHUNT_API Array diff(const Array& x, int64_t axis = -1, int64_t n = 1);

SHUNT_API Array softmax(const Array& x, const Axes& axis = -1);

}  // namespace shunt
