// What the functions that call LAPACK share. LAPACK reads a row-major matrix as its transpose. A device gets
// only finite matrices, so the identity stands in for any other, whose results become NaN.
#pragma once

#include <limits>

#include "core/expressions/calls.hpp"
#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt::linalg {

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Shape batch_of(const Array& x);
Shape followed_by(Shape shape, const Shape& more);

/// Throw unless `x` has matrices, or square ones.
std::pair<int64_t, int64_t> sides_of(const char* name, const Array& x);
int64_t order_of(const char* name, const Array& x);

/// With the leading axes as one.
Expression stacked(const Array& matrices);

/// `b` as matrices whose columns are the right-hand sides. Throws unless they suit `a`.
Array as_right_hand_sides(const char* name, const Array& a, const Array& b);

Array is_all_finite(const Array& matrices);
Array or_identity(const Array& is_finite, const Array& matrices);

/// Matrices whose sums of squares neither overflow nor vanish, which not every device sees to.
struct Moderate {
  explicit Moderate(const Array& given);

  /// NaN for a matrix that was not finite.
  [[nodiscard]] Array or_nan(const Array& results) const { return where(is_finite, results, not_a_number); }

  Array is_finite;
  Array scale;  ///< by which each was divided, or NaN
  Array matrices;
};

using Complaint = std::string (*)(const std::string& which, int64_t info);
std::string in_batch(int64_t index);

/// Runs the routine on each index of the batch. Gives its outputs but for `info`, in which each index has one
/// row.
std::vector<Array> for_each_matrix(const RoutineCall& call, const Shape& batch,
                                   const std::vector<Array>& operands, Complaint complaint);

}  // namespace shunt::linalg
