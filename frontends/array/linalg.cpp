// LAPACK reads a row-major matrix as its transpose. A device gets only finite matrices, so the identity
// stands in for any other, whose results become NaN.
#include <fmt/core.h>

#include <limits>
#include <shunt/error.hpp>

#include "core/expressions/calls.hpp"
#include "core/operations/cholesky_batched.hpp"
#include "core/operations/eigh_batched.hpp"
#include "core/operations/operations.hpp"
#include "core/operations/solve_batched.hpp"
#include "core/program/body.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {

Array matmul(const Array& x, const Array& y) { return wrap(expression::matmul(unwrap(x), unwrap(y))); }

Array matmul_wide(const Array& x, const Array& y) {
  return wrap(expression::matmul(unwrap(x), unwrap(y), expression::Sums::wide));
}

namespace linalg {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Shape batch_of(const Array& x) { return std::vector<int64_t>(x.shape().begin(), x.shape().end() - 2); }

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

int64_t order_of(const char* name, const Array& x) {
  const Shape& shape = x.shape();
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2])
    throw Error(fmt::format("{}: needs square matrices, but the shape is {}", name, to_string(shape)));
  return shape.back();
}

Array is_all_finite(const Array& matrices) { return all(isfinite(matrices), {-2, -1}, true); }

Array or_identity(const Array& is_finite, const Array& matrices) {
  return where(is_finite, matrices, eye(matrices.shape().back(), boolean));
}

// A call of LAPACK for each of many small matrices costs far more than their arithmetic. Each must fit in the
// local arrays of one thread.
bool are_many_and_small(int64_t count, int64_t order, int64_t sides) {
  constexpr int64_t largest_order = 40;
  return count > 1 && order <= std::min(largest_order, 8 * count) &&
         order * (order + (2 * sides)) <= Body::most_array_elements;
}

using Complaint = std::string (*)(const std::string& which, int64_t info);

std::string in_batch(int64_t index) { return fmt::format("matrix {} of the batch", index); }

expression::MatrixComplaint of_a_batch(Complaint complaint) {
  return [=](int64_t matrix, int64_t info) { return complaint(in_batch(matrix), info); };
}

std::string is_singular(const std::string& which, int64_t info) {
  return fmt::format("solve: {} is singular: pivot {} is 0", which, info - 1);
}

std::string is_indefinite(const std::string& which, int64_t info) {
  return fmt::format("cholesky: {} is not positive definite, as its first {} rows show", which, info);
}

/// With the leading axes as one.
Expression stacked(const Array& matrices) {
  return unwrap(
      reshape(matrices, {-1, matrices.shape()[matrices.shape().size() - 2], matrices.shape().back()}));
}

/// Runs the routine on each index of the batch. Gives its outputs, in which each index has one row.
std::vector<Array> for_each_matrix(const RoutineCall& call, const Shape& batch,
                                   const std::vector<Array>& updated, Complaint complaint) {
  const int64_t count = element_count(batch);
  std::vector<std::vector<Array>> outputs;
  for (int64_t index = 0; index < count; ++index) {
    std::vector<Expression> matrices;
    matrices.reserve(updated.size());
    for (const Array& each : updated) matrices.push_back(unwrap(reshape(each, {count, -1})[index]));
    const std::string which = batch.empty() ? "the matrix" : in_batch(index);
    const std::vector<Expression> results =
        expression::lapack(call, matrices, std::bind_front(complaint, which));
    outputs.resize(results.size() - 1);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(wrap(results[i]));
  }
  std::vector<Array> joined;
  joined.reserve(outputs.size());
  for (const std::vector<Array>& rows : outputs) joined.push_back(stack(rows));
  return joined;
}

/// `sides` has one in each row, and the whole batch.
Array solve_finite(const Array& a_is_finite, const Array& a, const Array& sides) {
  const Shape batch = batch_of(sides);
  const int64_t n = a.shape().back();
  const int64_t k = sides.shape()[batch.size()];
  const Shape squares = followed_by(batch, {n, n});
  // One matrix is factored once, for all the right-hand sides.
  const bool is_shared = element_count(batch_of(a)) == 1;
  if (!is_shared && are_many_and_small(element_count(batch), n, k)) {
    return wrap(expression::solve_batched(stacked(broadcast_to(or_identity(a_is_finite, a), squares)),
                                          stacked(sides), of_a_batch(is_singular)));
  }
  const Array matrices = or_identity(a_is_finite, matrix_transpose(a));
  return for_each_matrix({&routine_named("gesv"), a.dtype(), "", n, n, is_shared ? sides.size() / n : k},
                         is_shared ? Shape{} : batch,
                         {is_shared ? matrices : broadcast_to(matrices, squares), sides}, is_singular)[2];
}

Array factor_finite(const Array& lower) {
  const int64_t n = lower.shape().back();
  if (are_many_and_small(element_count(batch_of(lower)), n, 0))
    return wrap(expression::cholesky_batched(stacked(lower), of_a_batch(is_indefinite)));
  return for_each_matrix({&routine_named("potrf"), lower.dtype(), "U", n, n, n}, batch_of(lower), {lower},
                         is_indefinite)[0];
}

/// The vectors, one in each row, and the values.
std::vector<Array> decompose_finite(const Array& lower) {
  const int64_t n = lower.shape().back();
  // Rotations take several times the arithmetic that LAPACK needs.
  constexpr int64_t largest_order = 16;
  if (n <= largest_order && element_count(batch_of(lower)) >= 2 * n) {
    const std::vector<Expression> found = expression::eigh_batched(stacked(lower));
    return {wrap(found[0]), wrap(found[1])};
  }
  return for_each_matrix({&routine_named("syevd"), lower.dtype(), "VU", n, n, n}, batch_of(lower), {lower},
                         [](const std::string& which, int64_t) {
                           return fmt::format("eigh: the eigenvalues of {} did not converge", which);
                         });
}

}  // namespace

Array solve(const Array& a, const Array& b) {
  const int64_t n = order_of("solve", a);
  if (b.ndim() == 0 || b.shape()[b.ndim() == 1 ? 0 : b.shape().size() - 2] != n) {
    throw Error(
        fmt::format("solve: matrices of shape {} need right-hand sides with {} rows, but their shape is {}",
                    to_string(a.shape()), n, to_string(b.shape())));
  }
  const DType dtype = floating_type_of(result_type(a.dtype(), b.dtype()));
  const DType working = working_type_of(dtype);
  const Array sides =
      astype(b.ndim() == 1 ? expand_dims(b, 0) : matrix_transpose(b), working);  // one in each row
  const Shape batch = broadcast_shapes("solve", batch_of(a), batch_of(sides));
  const int64_t k = sides.shape()[sides.shape().size() - 2];
  const Shape shape = followed_by(batch, {k, n});
  check_shape("solve", shape);

  Array solutions = zeros(shape, working);
  if (solutions.size() > 0) {
    const Array a_is_finite = is_all_finite(a);
    const Array side_is_finite = all(isfinite(sides), -1, true);
    const Array found =
        solve_finite(a_is_finite, astype(a, working), broadcast_to(where(side_is_finite, sides, 0), shape));
    solutions = where(a_is_finite & side_is_finite, reshape(found, shape), not_a_number);
  }
  return astype(b.ndim() == 1 ? squeeze(solutions, -2) : matrix_transpose(solutions), dtype);
}

Array cholesky(const Array& x, bool upper) {
  order_of("cholesky", x);
  const DType dtype = floating_type_of(x.dtype());
  if (x.size() == 0) return astype(x, dtype);
  const Array lower = tril(astype(upper ? matrix_transpose(x) : x, working_type_of(dtype)));
  const Array is_finite = is_all_finite(lower);
  const Array found = reshape(factor_finite(or_identity(is_finite, lower)), x.shape());
  const Array factor = astype(tril(where(is_finite, found, not_a_number)), dtype);
  return upper ? matrix_transpose(factor) : factor;
}

Eigh eigh(const Array& x) {
  const int64_t n = order_of("eigh", x);
  const DType dtype = floating_type_of(x.dtype());
  const Shape values_shape = followed_by(batch_of(x), {n});
  if (x.size() == 0) return {zeros(values_shape, dtype), astype(x, dtype)};
  const Array lower = tril(astype(x, working_type_of(dtype)));
  // Sums of squares must neither overflow nor vanish, and not every device sees to that. Like LAPACK, this
  // scales no further than it must, or the smallest entries would vanish instead.
  const Array largest = max(abs(lower), {-2, -1}, true);
  const double bound = lower.dtype() == float32 ? 0x1p51 : 0x1p485;
  const Array scale = where(largest > bound, largest / bound,
                            where((largest < 1 / bound) & (largest > 0), largest * bound, 1));
  const Array is_finite = isfinite(largest);
  const std::vector<Array> outputs = decompose_finite(or_identity(is_finite, lower / scale));
  return {
      astype(reshape(outputs[1], values_shape) * squeeze(where(is_finite, scale, not_a_number), -1), dtype),
      astype(matrix_transpose(where(is_finite, reshape(outputs[0], x.shape()), not_a_number)), dtype)};
}

}  // namespace linalg
}  // namespace shunt
