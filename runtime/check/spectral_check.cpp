#include "runtime/check/spectral_check.hpp"

#include <algorithm>
#include <cfloat>
#include <random>

#include "core/types/dtype.hpp"

namespace shunt {
namespace {

/// The ratio of the largest magnitude to the least of the `count` largest. The other lines of a tall or wide
/// matrix do not set its small values, and nor do lines of zeros.
double spread_of(std::vector<double> magnitudes, int64_t count) {
  std::erase(magnitudes, 0.0);
  if (magnitudes.empty()) return 1;
  const auto least = magnitudes.begin() + (std::min(count, std::ssize(magnitudes)) - 1);
  std::ranges::nth_element(magnitudes, least, std::greater());
  return std::ranges::max(magnitudes) / *least;
}

double epsilon_for(const HostMatrix& a) {
  return real_type_of(a.dtype) == float64 ? DBL_EPSILON : FLT_EPSILON;
}

// Norms and their bounds are products of numbers that may each have half of float64's range.
using Wide = long double;

/// In the infinity norm, in which one wrong vector among thousands still shows in full.
bool is_within(const HostVector& found, const HostVector& expected, Wide bound) {
  return std::ranges::equal(found, expected, [&](std::complex<double> a, std::complex<double> b) {
    return std::abs(a.real() - b.real()) <= bound && std::abs(a.imag() - b.imag()) <= bound;
  });
}

Wide length_of(const HostVector& x) {
  Wide squares = 0;
  for (const std::complex<Wide> each : x) squares += std::norm(each);
  return std::sqrt(squares);
}

/// A matrix or its conjugate transpose.
struct Operator {
  [[nodiscard]] int64_t rows() const { return is_adjoint ? matrix.columns : matrix.rows; }
  [[nodiscard]] int64_t columns() const { return adjoint().rows(); }
  [[nodiscard]] Operator adjoint() const { return {matrix, !is_adjoint}; }
  HostVector operator*(const HostVector& x) const { return product_of(matrix, is_adjoint, x); }

  HostMatrix matrix;
  bool is_adjoint = false;
};

// For a real matrix, the real and the imaginary parts are two trials. No part is near 0, where it would hide
// a vector.
HostVector random_vector(int64_t length, std::minstd_rand& random) {
  const auto part = [&] {
    const double x = std::uniform_real_distribution(-1.0, 1.0)(random);
    return x + std::copysign(0.5, x);
  };
  HostVector x(length);
  for (std::complex<double>& each : x) each = {part(), part()};
  return x;
}

// Three times what right results of cuSOLVER and LAPACK show, and far below LAPACK's own bound of 30 n.
double tolerance_for(const HostMatrix& a) {
  const auto [lesser, greater] = std::minmax(a.rows, a.columns);
  return (64 + (16 * std::sqrt(lesser)) + std::sqrt(greater)) * epsilon_for(a);
}

// Its vectors need not be independent, so it is the trace that shows an eigenvalue that stands for another.
bool is_a_general_eigensystem(const HostMatrix& a, const HostMatrix& values, const HostMatrix& vectors,
                              bool is_left) {
  const int64_t n = a.rows;
  std::minstd_rand random;
  const HostVector x = random_vector(n, random);
  HostVector scaled(x.size());
  std::complex<Wide> trace_left;
  Wide norm = std::sqrt(sum_of_squares(a) / static_cast<double>(n));
  double unit_vectors = 0;
  for (int64_t i = 0; i < n; ++i, ++unit_vectors) {
    const std::complex<double> value = values.at(i, 0);
    const double imaginary = values.columns == 2 ? values.at(i, 1).real() : 0;
    norm = std::max<Wide>(norm, std::abs(value) + std::abs(imaginary));
    scaled[i] = (is_left ? std::conj(value) : value) * x[i];
    trace_left += a.at(i, i) - value;
    if (imaginary == 0) continue;
    // The two columns of a conjugate pair are the real and the imaginary part of one vector.
    if (!(imaginary > 0) || ++i == n || values.at(i, 0) != value || values.at(i, 1) != -imaginary)
      return false;
    const double turn = is_left ? -imaginary : imaginary;
    scaled[i - 1] += turn * x[i];
    scaled[i] = (value * x[i]) - (turn * x[i - 1]);
    trace_left += a.at(i, i) - value;
  }
  const double tolerance = tolerance_for(a);
  const Wide bound = tolerance * std::max<Wide>(norm, largest_magnitude(a));
  const Operator v{vectors};
  return std::isfinite(bound) && std::abs(trace_left) <= bound * std::sqrt(n) &&
         std::abs(sum_of_squares(vectors) - unit_vectors) <= tolerance * unit_vectors &&
         is_within(Operator{a, is_left} * (v * x), v * scaled, bound);
}

class SpectralCheck {
 public:
  SpectralCheck(const HostMatrix& a, const HostMatrix& values)
      : a_(a), values_(values.rows), tolerance_(tolerance_for(a)) {
    for (int64_t i = 0; i < values.rows; ++i) values_[i] = values.at(i, 0).real();
    norm_ = std::max(std::abs(values_.front()), std::abs(values_.back()));
  }

  [[nodiscard]] bool has_eigenvalues_in_order() const {
    return is_finite() && std::ranges::is_sorted(values_);
  }
  [[nodiscard]] bool has_singular_values_in_order() const {
    return is_finite() && std::ranges::is_sorted(values_, std::greater()) && values_.back() >= 0;
  }

  // With no vectors to try, this and the trace are what can be known of the values.
  [[nodiscard]] bool keeps_the_sum_of_squares() const {
    Wide squares = 0;
    for (const Wide value : values_) squares += value * value;
    return std::abs(squares - sum_of_squares(a_)) <= tolerance_ * squares;
  }

  [[nodiscard]] bool keeps_the_trace() const {
    Wide difference = 0;
    for (int64_t i = 0; i < a_.rows; ++i) difference += Wide{values_[i]} - a_.at(i, i).real();
    return std::abs(difference) <= tolerance_ * norm_ * std::sqrt(a_.rows);
  }

  /// Whether a q = p diag(values), with orthonormal columns in both. q is square, and may be p itself.
  bool decomposes(const Operator& a, const Operator& p, const Operator& q) {
    const HostVector x = random_vector(q.columns(), random_);
    const HostVector y = q * x;
    if (!is_within(q.adjoint() * y, x, tolerance_)) return false;
    if (&p != &q) {
      const HostVector z = random_vector(p.columns(), random_);
      if (!is_within(p.adjoint() * (p * z), z, tolerance_)) return false;
    }
    HostVector scaled(p.columns());
    for (size_t i = 0; i < x.size(); ++i) scaled[i] = values_[i] * x[i];
    const HostVector image = a * y;
    // Unless p is square, an error may lie outside its range.
    return is_within(p.adjoint() * image, scaled, tolerance_ * norm_) &&
           (p.rows() == p.columns() || is_within(p * scaled, image, tolerance_ * norm_));
  }

  /// Whether q' b q = 1, and diag(values) is q' a q, or in type 2 q' b a b q. In type 3, q q' = b instead.
  bool decomposes_together(int type, const Operator& b, const Operator& q) {
    const HostVector x = random_vector(q.columns(), random_);
    const HostVector y = q * x;
    const Operator a{a_};
    HostVector scaled(x.size());
    for (size_t i = 0; i < x.size(); ++i) scaled[i] = values_[i] * x[i];
    const auto order = static_cast<Wide>(q.columns());
    const auto size_of = [&](const HostMatrix& matrix) { return std::sqrt(sum_of_squares(matrix) / order); };
    const Wide size_of_a = size_of(a_);
    const Wide size_of_b = size_of(b.matrix);
    const Wide size_of_product = norm_ + (size_of_a * size_of_b);
    if (type == 3) {
      return is_within(q * (q.adjoint() * x), b * x,
                       tolerance_ * std::max<Wide>(size_of_b, largest_magnitude(b.matrix))) &&
             is_within(q.adjoint() * (a * y), scaled, tolerance_ * size_of_product);
    }
    // The vectors are as much longer as b is nearer to being singular, and they magnify any routine's
    // rounding.
    const Wide growth = size_of(q.matrix) * length_of(y) / std::sqrt(order);
    const Wide condition = std::max<Wide>(1, growth * size_of_b);
    const Wide bound = tolerance_ * condition;
    const HostVector image = b * y;
    if (!(bound < 0.1L) || !is_within(q.adjoint() * image, x, bound)) return false;
    // The values feel only the condition of b's factor.
    const Wide share = tolerance_ * std::sqrt(condition);
    return type == 1
               ? is_within(q.adjoint() * (a * y), scaled, (share * norm_) + (tolerance_ * growth * size_of_a))
               : is_within(q.adjoint() * (b * (a * image)), scaled, share * size_of_product);
  }

  /// `result` has the solutions, and below them, if there is room, the residuals in another basis.
  bool fits(const HostMatrix& sides, const HostMatrix& result) {
    const Operator a{a_};
    const HostMatrix b = sides.rows_between(0, a_.rows);
    // A wrong solution must not hide beside a larger one.
    HostVector weights = random_vector(b.columns, random_);
    const std::vector<double> sizes = line_magnitudes(b).of_columns;
    for (size_t i = 0; i < sizes.size(); ++i) weights[i] /= sizes[i] >= DBL_MIN ? sizes[i] : 1;

    const HostVector x = Operator{result.rows_between(0, a_.columns)} * weights;
    HostVector residual = Operator{b} * weights;
    const Wide length_of_b = length_of(residual);
    const Wide bound = tolerance_ * ((norm_ * length_of(x)) + length_of_b);
    std::ranges::transform(residual, a * x, residual.begin(), std::minus());
    const Wide reported =
        a_.rows > a_.columns ? length_of(Operator{result.rows_between(a_.columns, a_.rows)} * weights) : 0;
    return std::isfinite(bound) && std::abs(length_of(residual) - reported) <= bound &&
           length_of(a.adjoint() * residual) <= norm_ * bound &&
           values_.back() * length_of(x) <= length_of_b + bound;
  }

 private:
  [[nodiscard]] bool is_finite() const {
    return std::ranges::all_of(values_, [](double value) { return std::isfinite(value); });
  }

  const HostMatrix& a_;
  std::vector<double> values_;
  Wide norm_;
  Wide tolerance_;
  std::minstd_rand random_;  ///< the same in every run, so that runs agree
};

}  // namespace

bool is_graded(const HostMatrix& matrix, bool is_by_division) {
  // At these spreads, cuSOLVER's smallest values have up to five times the error of LAPACK's.
  const double widest_spread = is_by_division ? 0x1p20 : 0x1p10;
  const int64_t order = std::min(matrix.rows, matrix.columns);
  const LineMagnitudes lines = line_magnitudes(matrix);
  const double of_rows = spread_of(lines.of_rows, order);
  if (matrix.side == Triangle::Side::whole)
    return of_rows * spread_of(lines.of_columns, order) > widest_spread;
  // Of d b d, the diagonal has the spread of d squared. But a diagonal entry may also be small by chance.
  std::vector<double> diagonal(order);
  for (int64_t i = 0; i < order; ++i) diagonal[i] = std::abs(matrix.at(i, i).real());
  return std::clamp(spread_of(diagonal, order), of_rows, of_rows * of_rows) > widest_spread;
}

// Reducing a full matrix spreads rounding errors of the largest value's size over all of it, in any library.
// Only zeros and small entries, as in a band, a triangle or blocks, can keep them from the small values.
bool may_have_lost_small_values(const SpectralProblem& problem, bool is_by_iteration) {
  const HostMatrix& a = problem.before[0];
  const HostMatrix& values = problem.values();
  std::vector<double> sizes(values.rows);
  for (int64_t i = 0; i < values.rows; ++i) sizes[i] = std::abs(values.at(i, 0));
  const auto [smallest, largest] = std::ranges::minmax(sizes);
  const bool has_no_digits = smallest <= 16 * epsilon_for(a) * largest;
  if (is_by_iteration && has_no_digits) return true;
  const double widest_ratio = real_type_of(a.dtype) == float64 ? 1e6 : 1e4;
  return largest > widest_ratio * smallest && share_below(a, largest_magnitude(a) / 4096) > 0.25;
}

bool is_plausible(const SpectralProblem& problem) {
  const auto& [routine, before, after, has_vectors, type] = problem;
  if (routine == "geev") {
    return is_a_general_eigensystem(before[0], after[1], after[2], false) &&
           (after.size() == 3 || is_a_general_eigensystem(before[0], after[1], after[3], true));
  }
  const Operator a{before[0]};
  SpectralCheck check(a.matrix, problem.values());
  if (routine == "sygvd")
    return check.has_eigenvalues_in_order() && check.decomposes_together(type, {before[1]}, {after[0]});
  if (routine == "syevd") {
    const Operator vectors{after[0]};
    return check.has_eigenvalues_in_order() &&
           (has_vectors ? check.decomposes(a, vectors, vectors)
                        : check.keeps_the_trace() && check.keeps_the_sum_of_squares());
  }
  if (!check.has_singular_values_in_order()) return false;
  if (!has_vectors)
    return check.keeps_the_sum_of_squares() && (routine != "gelsd" || check.fits(before[1], after[1]));
  const Operator u{after[2]};
  const Operator v{after[3], true};
  return a.rows() >= a.columns() ? check.decomposes(a, u, v) : check.decomposes(a.adjoint(), v, u);
}

}  // namespace shunt
