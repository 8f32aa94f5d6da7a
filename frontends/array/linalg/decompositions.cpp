// LU, QR and the singular value decomposition, and what follows from them.
#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/operations/svd_batched.hpp"
#include "frontends/array/linalg/matrices.hpp"
#include "frontends/array/ranges.hpp"

namespace shunt::linalg {
namespace {

Array for_lapack(const Array& x) { return astype(x, working_type_of(floating_type_of(x.dtype()))); }
Array adjoint_of(const Array& x) { return conj(matrix_transpose(x)); }

struct Pivots {
  Array sign;  ///< of the exchanges
  Array values;
};

// Gauss's elimination, a column of all the matrices at a time.
Pivots pivots_of_many(Array rest) {
  Array is_odd = zeros({rest.shape()[0], 1, 1}, boolean);
  std::vector<Array> pivots;
  for (int64_t n = rest.shape()[1]; n > 1; --n) {
    const Array column = rest[{Slice{}, Slice{}, Slice{0, 1}}];
    const Array best = argmax(maximum(abs(real(column)), abs(imag(column))), 1, true);
    const Array top = take_along_axis(rest, best, 1);
    const Array others = where(reshape(arange(1, n), {-1, 1}) == best, rest[{Slice{}, Slice{0, 1}}],
                               rest[{Slice{}, Slice{1}}]);
    const Array& pivot = pivots.emplace_back(top[{ellipsis, Slice{0, 1}}]);
    const Array factors = others[{ellipsis, Slice{0, 1}}] / where(pivot == 0, 1, pivot);
    rest = others[{ellipsis, Slice{1}}] - (factors * top[{ellipsis, Slice{1}}]);
    is_odd = is_odd ^ (best != 0);
  }
  pivots.push_back(rest);
  return {where(is_odd, -1, 1), concat(pivots, -1)};
}

// A singular matrix is no mistake here.
Pivots pivots_of(const char* name, const Array& given) {
  const int64_t n = order_of(name, given);
  const Array x = for_lapack(given);
  const Shape batch = batch_of(x);
  const DType real_type = real_type_of(x.dtype());
  if (x.size() == 0) return {ones(batch, real_type), ones(followed_by(batch, {n}), x.dtype())};
  const Array is_finite = is_all_finite(x);
  constexpr int64_t largest_order = 24;
  if (n <= largest_order && element_count(batch) >= 8 * n) {
    const auto [sign, values] = pivots_of_many(reshape(or_identity(is_finite, x), {-1, n, n}));
    return {astype(reshape(sign, batch), real_type),
            where(squeeze(is_finite, -1), reshape(values, followed_by(batch, {n})), not_a_number)};
  }
  const std::vector<Array> factors = for_each_matrix({&routine_named("getrf"), x.dtype(), "", n, n, n}, batch,
                                                     {or_identity(is_finite, x)}, nullptr);
  const Array exchanges = reshape(sum(factors[1] != arange(1, n + 1), -1), batch);
  return {astype(1 - (2 * (exchanges & 1)), real_type),
          diagonal(where(is_finite, reshape(factors[0], x.shape()), not_a_number))};
}

/// The mode is that of gesdd. The transpose's factors, read row by row, are the matrix's own in the other
/// order.
Svd singular_values_of_finite(const Array& x, char mode) {
  const auto [m, n] = sides_of("", x);
  // For larger or fewer matrices, a CPU is faster with a call of LAPACK for each.
  constexpr int64_t largest_order = 8;
  if (!is_complex(x.dtype()) && m == n && n <= largest_order && element_count(batch_of(x)) >= 4 * n * n) {
    const std::vector<Expression> found = expression::svd_batched(stacked(x));
    return {wrap(found[0]), wrap(found[1]), wrap(found[2])};
  }
  const std::vector<Array> found =
      for_each_matrix({&routine_named("gesdd"), x.dtype(), {mode}, n, m, std::min(m, n)}, batch_of(x), {x},
                      [](const std::string& which, int64_t) {
                        return fmt::format("svd: the singular values of {} did not converge", which);
                      });
  return mode == 'N' ? Svd{.s = found[1]} : Svd{found[3], found[1], found[2]};
}

Svd singular_values_of(const char* name, const Array& x, char mode) {
  const auto [m, n] = sides_of(name, x);
  const int64_t k = std::min(m, n);
  const DType dtype = floating_type_of(x.dtype());
  const Shape batch = batch_of(x);
  const Shape left = followed_by(batch, {m, mode == 'A' ? m : k});
  const Shape right = followed_by(batch, {mode == 'A' ? n : k, n});
  if (x.size() == 0) {
    return {broadcast_to(eye(m, left.back(), dtype), left),
            zeros(followed_by(batch, {k}), real_type_of(dtype)),
            broadcast_to(eye(right[batch.size()], n, dtype), right)};
  }
  const Moderate moderate(for_lapack(x));
  const Svd found = singular_values_of_finite(moderate.matrices, mode);
  const Array values =
      astype(reshape(found.s, followed_by(batch, {k})) * squeeze(moderate.scale, -1), real_type_of(dtype));
  if (mode == 'N') return {.s = values};
  return {astype(moderate.or_nan(reshape(found.u, left)), dtype), values,
          astype(moderate.or_nan(reshape(found.vh, right)), dtype)};
}

/// Which singular values of `x` count as 0.
Array is_negligible(const Array& x, const Array& values, const std::optional<Argument>& rtol) {
  if (values.size() == 0) return zeros(values.shape(), boolean);
  const auto [m, n] = sides_of("", x);
  const double epsilon = values.dtype() == float64 ? 0x1p-52 : 0x1p-23;
  return values <= expand_dims(multiply(values[{ellipsis, 0}],
                                        rtol.value_or(static_cast<double>(std::max(m, n)) * epsilon)),
                               -1);
}

// Other results of a matrix that is not finite are NaN, which no integer can be.
Array rank_by(const char* name, const Array& values, const Array& is_dropped) {
  const Array rank = sum(!is_dropped, -1);
  const auto complaint = [=](int64_t) {
    return fmt::format("{}: a matrix that is not finite has no rank", name);
  };
  return wrap(
      within(unwrap(where(any(isnan(values), -1), -1, rank)), 0, INT64_MAX, complaint, Error::Kind::matrix));
}

}  // namespace

Array det(const Array& x) {
  const auto [sign, values] = pivots_of("det", x);
  return astype(sign * prod(values, -1), floating_type_of(x.dtype()));
}

Slogdet slogdet(const Array& x) {
  const auto [exchanges, values] = pivots_of("slogdet", x);
  const DType dtype = floating_type_of(x.dtype());
  return {astype(exchanges * prod(sign(values), -1), dtype),
          astype(sum(log(abs(values)), -1), real_type_of(dtype))};
}

Qr qr(const Array& x, bool complete) {
  const auto [m, n] = sides_of("qr", x);
  const int64_t k = std::min(m, n);
  const int64_t width = complete ? m : k;
  const DType dtype = floating_type_of(x.dtype());
  const Shape batch = batch_of(x);
  if (x.size() == 0) {
    return {broadcast_to(eye(m, width, dtype), followed_by(batch, {m, width})),
            zeros(followed_by(batch, {width, n}), dtype)};
  }
  const Moderate moderate(matrix_transpose(for_lapack(x)));
  const DType working = moderate.matrices.dtype();
  const Complaint failed = [](const std::string& which, int64_t) {
    return fmt::format("qr: {} could not be factored", which);
  };
  const std::vector<Array> factors =
      for_each_matrix({&routine_named("geqrf"), working, "", m, n, k}, batch, {moderate.matrices}, failed);
  const Array columns = reshape(factors[0], {-1, n, m});
  const Array reflectors = pad(columns[{Slice{}, Slice{0, k}}], {{0, 0}, {0, width - k}, {0, 0}});
  const Array q = for_each_matrix({&routine_named("orgqr"), working, "", m, width, k}, batch,
                                  {factors[1], reflectors}, failed)[0];
  const Array r =
      matrix_transpose(reshape(columns, followed_by(batch, {n, m})))[{ellipsis, Slice{0, width}, Slice{}}];
  return {astype(moderate.or_nan(matrix_transpose(reshape(q, followed_by(batch, {width, m})))), dtype),
          astype(triu(r * moderate.scale), dtype)};
}

Svd svd(const Array& x, bool full_matrices) {
  return singular_values_of("svd", x, full_matrices ? 'A' : 'S');
}
Array svdvals(const Array& x) { return singular_values_of("svdvals", x, 'N').s; }

Array matrix_rank(const Array& x, const std::optional<Argument>& rtol) {
  const Array values = singular_values_of("matrix_rank", for_lapack(x), 'N').s;
  return rank_by("matrix_rank", values, is_negligible(x, values, rtol));
}

Array pinv(const Array& x, const std::optional<Argument>& rtol) {
  const auto [u, s, vh] = singular_values_of("pinv", for_lapack(x), 'S');
  const Array inverses = where(is_negligible(x, s, rtol), 0, 1 / s);
  return astype(matmul(adjoint_of(vh), expand_dims(inverses, -1) * adjoint_of(u)),
                floating_type_of(x.dtype()));
}

Lstsq lstsq(const Array& a, const Array& b, const std::optional<Argument>& rtol) {
  const Array sides = as_right_hand_sides("lstsq", a, b);
  const DType dtype = floating_type_of(result_type(a.dtype(), b.dtype()));
  const DType working = working_type_of(dtype);
  const auto [u, s, vh] =
      singular_values_of("lstsq", astype(a, is_complex(a.dtype()) ? working : real_type_of(working)), 'S');
  const Array is_dropped = is_negligible(a, s, rtol);
  const Array x = matmul(adjoint_of(vh), where(expand_dims(is_dropped, -1), 0,
                                               matmul(adjoint_of(u), sides) / expand_dims(s, -1)));
  const Array residuals = astype(sum(square(abs(matmul(a, x) - sides)), -2), real_type_of(dtype));
  return {astype(b.ndim() == 1 ? squeeze(x, -1) : x, dtype), residuals, rank_by("lstsq", s, is_dropped),
          astype(s, real_type_of(dtype))};
}

}  // namespace shunt::linalg
