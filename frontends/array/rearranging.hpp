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

inline Array flattened(const Array& x) { return reshape(x, {x.size()}); }
/// Of the flattened array, at positions that are int64 and known to be in range.
Array elements_at(const Array& x, const Array& positions);
/// `bincount`, for a number of bins that is known.
Array weighted_counts(const Array& bins, int64_t count, const std::optional<Array>& weights);
/// A histogram's counts, for edges that are known to ascend.
Array counts_between(const Array& x, const Array& edges, const std::optional<Array>& weights);
/// The positions in the flattened array of the elements that are not 0.
Array flat_nonzero(const Array& x);

/// A view with some axes moved to the end, in their order.
class AxesLast {
 public:
  AxesLast(const Array& x, const std::vector<size_t>& axes);
  /// Moves the axes of an array like `array` back.
  [[nodiscard]] Array restored(const Array& moved) const { return permute_dims(moved, places_); }

  Array array;

 private:
  std::vector<int64_t> places_;
};

/// Whether reading the parts so, for a result of that shape, beats copying them there.
bool is_worth_fusing(const std::vector<Expression>& parts, const Shape& shape);

}  // namespace shunt
