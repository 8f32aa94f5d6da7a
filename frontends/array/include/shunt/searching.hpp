// Finding and counting elements. A function whose result's shape depends on the data computes that at once.
#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

/// For each axis, the int64 indices of the elements that are not 0, in row-major order.
SHUNT_API std::vector<Array> nonzero(const Array& x);
SHUNT_API Array count_nonzero(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// Whether a value goes before the elements that equal it, or after them.
enum class Side { left, right };
/// Where each value would go in `sorted`, which ascends and has any NaN last.
SHUNT_API Array searchsorted(const Array& sorted, const Argument& values, Side side = Side::left);

struct Unique {
  Array values;           ///< ascending; each NaN is one of its own
  Array indices;          ///< of the first of each in the flattened array
  Array inverse_indices;  ///< into `values`, in the array's shape
  Array counts;
};
/// Only the members that are used are computed.
SHUNT_API Unique unique_all(const Array& x);
inline Array unique_values(const Array& x) { return unique_all(x).values; }

/// How often each of 0, 1, 2, ... occurs, or the sum of its weights.
SHUNT_API Array bincount(const Array& x, const std::optional<Array>& weights = std::nullopt,
                         int64_t minlength = 0);

struct Histogram {
  Array counts;
  Array edges;
};
/// Each bin has its left edge, and the last one its right edge too.
SHUNT_API Histogram histogram(const Array& x, const Array& edges,
                              const std::optional<Array>& weights = std::nullopt);
/// Equal bins over `range`, or else from the least element to the greatest.
SHUNT_API Histogram histogram(const Array& x, int64_t bins = 10,
                              std::optional<std::pair<double, double>> range = std::nullopt,
                              const std::optional<Array>& weights = std::nullopt);

/// Linear between the points (`xp`, `fp`), whose `xp` ascends. Beyond them it is the nearest `fp`, unless
/// another is given.
SHUNT_API Array interp(const Array& x, const Array& xp, const Array& fp,
                       std::optional<Scalar> left = std::nullopt, std::optional<Scalar> right = std::nullopt);

}  // namespace shunt
