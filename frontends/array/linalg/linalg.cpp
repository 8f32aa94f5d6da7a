// Products, solutions and eigenvalues.
#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/operations/cholesky_batched.hpp"
#include "core/operations/eigh_batched.hpp"
#include "core/operations/solve_batched.hpp"
#include "core/program/body.hpp"
#include "frontends/array/linalg/matrices.hpp"

namespace shunt {

Array matmul(const Array& x, const Array& y) { return wrap(expression::matmul(unwrap(x), unwrap(y))); }

Array matmul_wide(const Array& x, const Array& y) {
  return wrap(expression::matmul(unwrap(x), unwrap(y), expression::Sums::wide));
}

namespace linalg {
namespace {

// A call of LAPACK for each of many small matrices costs far more than their arithmetic. Each must fit in the
// local arrays of one thread.
bool are_many_and_small(DType dtype, int64_t count, int64_t order, int64_t sides) {
  constexpr int64_t largest_order = 40;
  return !is_complex(dtype) && count > 1 && order <= std::min(largest_order, 8 * count) &&
         order * (order + (2 * sides)) <= Body::most_array_elements;
}

expression::MatrixComplaint of_a_batch(Complaint complaint) {
  return [=](int64_t matrix, int64_t info) { return complaint(in_batch(matrix), info); };
}

std::string is_singular(const std::string& which, int64_t info) {
  return fmt::format("solve: {} is singular: pivot {} is 0", which, info - 1);
}

std::string is_indefinite(const std::string& which, int64_t info) {
  return fmt::format("cholesky: {} is not positive definite, as its first {} rows show", which, info);
}

/// `sides` has one in each row, and the whole batch.
Array solve_finite(const Array& a_is_finite, const Array& a, const Array& sides) {
  const Shape batch = batch_of(sides);
  const int64_t n = a.shape().back();
  const int64_t k = sides.shape()[batch.size()];
  const Shape squares = followed_by(batch, {n, n});
  // One matrix is factored once, for all the right-hand sides.
  const bool is_shared = element_count(batch_of(a)) == 1;
  if (!is_shared && are_many_and_small(a.dtype(), element_count(batch), n, k)) {
    return wrap(expression::solve_batched(stacked(broadcast_to(or_identity(a_is_finite, a), squares)),
                                          stacked(sides), of_a_batch(is_singular)));
  }
  if (!is_shared && is_complex(a.dtype()) &&
      are_many_and_small(real_type_of(a.dtype()), element_count(batch), 2 * n, k)) {
    // Each number becomes the real 2 x 2 block that multiplies as it does.
    const Array all = reshape(broadcast_to(or_identity(a_is_finite, a), squares), {-1, n, n});
    const Array blocks = stack({stack({real(all), -imag(all)}, -1), stack({imag(all), real(all)}, -1)}, 2);
    const Array pairs = reshape(sides, {-1, k, n});
    const Array found = wrap(expression::solve_batched(
        unwrap(reshape(blocks, {-1, 2 * n, 2 * n})),
        unwrap(reshape(stack({real(pairs), imag(pairs)}, -1), {-1, k, 2 * n})),
        [](int64_t matrix, int64_t info) { return is_singular(in_batch(matrix), (info + 1) / 2); }));
    return make_complex(found[{ellipsis, Slice{.step = 2}}], found[{ellipsis, Slice{.start = 1, .step = 2}}]);
  }
  const Array matrices = or_identity(a_is_finite, matrix_transpose(a));
  return for_each_matrix({&routine_named("gesv"), a.dtype(), "", n, n, is_shared ? sides.size() / n : k},
                         is_shared ? Shape{} : batch,
                         {is_shared ? matrices : broadcast_to(matrices, squares), sides}, is_singular)[2];
}

Array factor_finite(const Array& lower) {
  const int64_t n = lower.shape().back();
  if (are_many_and_small(lower.dtype(), element_count(batch_of(lower)), n, 0))
    return wrap(expression::cholesky_batched(stacked(lower), of_a_batch(is_indefinite)));
  return for_each_matrix({&routine_named("potrf"), lower.dtype(), "U", n, n, n}, batch_of(lower), {lower},
                         is_indefinite)[0];
}

/// The vectors, one in each row, and the values.
std::vector<Array> decompose_finite(const Array& lower, bool wants_vectors) {
  const int64_t n = lower.shape().back();
  // Rotations take several times the arithmetic that LAPACK needs.
  constexpr int64_t largest_order = 16;
  if (!is_complex(lower.dtype()) && n <= largest_order && element_count(batch_of(lower)) >= 2 * n) {
    const std::vector<Expression> found = expression::eigh_batched(stacked(lower));
    return {wrap(found[0]), wrap(found[1])};
  }
  return for_each_matrix({&routine_named("syevd"), lower.dtype(), wants_vectors ? "VU" : "NU", n, n, n},
                         batch_of(lower), {lower}, [](const std::string& which, int64_t) {
                           return fmt::format("eigh: the eigenvalues of {} did not converge", which);
                         });
}

Eigh eigenvalues_of(const char* name, const Array& x, bool wants_vectors) {
  const int64_t n = order_of(name, x);
  const DType dtype = floating_type_of(x.dtype());
  const Shape values_shape = followed_by(batch_of(x), {n});
  if (x.size() == 0) return {zeros(values_shape, real_type_of(dtype)), astype(x, dtype)};
  const Moderate lower(tril(astype(x, working_type_of(dtype))));
  const std::vector<Array> outputs = decompose_finite(lower.matrices, wants_vectors);
  const Array values =
      astype(reshape(outputs[1], values_shape) * squeeze(lower.scale, -1), real_type_of(dtype));
  if (!wants_vectors) return {values};
  return {values, astype(matrix_transpose(conj(lower.or_nan(reshape(outputs[0], x.shape())))), dtype)};
}

}  // namespace

Array solve(const Array& a, const Array& b) {
  const int64_t n = order_of("solve", a);
  const DType dtype = floating_type_of(result_type(a.dtype(), b.dtype()));
  const DType working = working_type_of(dtype);
  const Array sides =
      astype(matrix_transpose(as_right_hand_sides("solve", a, b)), working);  // one in each row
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

Array solve_triangular(const Array& a, const Array& b, bool lower, bool unit_diagonal) {
  constexpr const char* name = "solve_triangular";
  const int64_t n = order_of(name, a);
  const DType dtype = floating_type_of(result_type(a.dtype(), b.dtype()));
  const DType working = working_type_of(dtype);
  const Array sides = astype(as_right_hand_sides(name, a, b), working);
  const Shape batch = broadcast_shapes(name, batch_of(a), batch_of(sides));
  const Shape shape = followed_by(batch, {n, sides.shape().back()});
  Array found = zeros(shape, working);
  if (found.size() > 0) {
    // Transposed, it is x' a' = b', and the triangle is the other one.
    const std::string modes{'R', lower ? 'U' : 'L', 'N', unit_diagonal ? 'U' : 'N'};
    const Array triangles = broadcast_to(astype(a, working), followed_by(batch, {n, n}));
    found = reshape(for_each_matrix({&routine_named("trsm"), working, modes, shape.back(), n, n}, batch,
                                    {triangles, broadcast_to(sides, shape)}, nullptr)[0],
                    shape);
  }
  if (!unit_diagonal && found.size() > 0) {
    const Array last_zero = max(where(diagonal(a) == 0, arange(1, n + 1), 0));
    found = wrap(expression::checked(
        unwrap(found), unwrap(last_zero),
        {0,
         [](int64_t row) {
           return fmt::format("solve_triangular: a matrix is singular: element {} of its diagonal is 0",
                              row - 1);
         },
         Error::Kind::matrix}));
  }
  return astype(b.ndim() == 1 ? squeeze(found, -1) : found, dtype);
}

Eigh eigh(const Array& x) { return eigenvalues_of("eigh", x, true); }
Array eigvalsh(const Array& x) { return eigenvalues_of("eigvalsh", x, false).eigenvalues; }

}  // namespace linalg
}  // namespace shunt
