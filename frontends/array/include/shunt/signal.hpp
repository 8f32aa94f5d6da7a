// Sums over neighbourhoods, and over pairs of points.
#pragma once

#include <shunt/manipulation.hpp>

namespace shunt {

/// Where the weights are laid: wherever they fit, centred on each element, or wherever they touch one.
enum class Coverage { valid, same, full };

/// The sum of each neighbourhood of `x` times the conjugate weights. Those have 1 to 3 axes, and any earlier
/// axes of `x` are a batch. Beyond its edges `x` is 0, unless a mode is given. The centre of n weights is
/// number n / 2.
SHUNT_API Array correlate(const Array& x, const Array& weights, Coverage coverage = Coverage::valid,
                          std::optional<PadMode> edges = std::nullopt);

enum class Metric { euclidean, sqeuclidean, cityblock, chebyshev, cosine };

/// The distance from each row of `x` to each row of `y`.
SHUNT_API Array cdist(const Array& x, const Array& y, Metric metric = Metric::euclidean);
/// The same between the rows of `x`, for the pairs above the diagonal, row by row.
SHUNT_API Array pdist(const Array& x, Metric metric = Metric::euclidean);

}  // namespace shunt
