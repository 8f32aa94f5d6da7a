#include "frontends/blas/routine_check.hpp"

#include <algorithm>
#include <cfloat>

#include "core/operations/operations.hpp"
#include "frontends/blas/linpack.hpp"
#include "frontends/blas/protocol.hpp"

namespace shunt::blas {
namespace {

constexpr const char* singular = "the matrix is singular, or nearly so";
constexpr const char* indefinite = "the matrix is not positive definite, or barely so";
constexpr const char* short_of_rank = "the matrix does not have full rank, or barely so";

bool is_one_of(Id id, std::initializer_list<Id> ids) { return std::ranges::find(ids, id) != ids.end(); }

/// Of the rounding errors in a sum of this many terms, relative to the terms, with room to spare.
double noise_of(int64_t terms, double epsilon) { return 4 * std::sqrt(static_cast<double>(terms)) * epsilon; }

/// A guess at a matrix's condition number, from the diagonal of its Cholesky factor.
double condition_by(const HostMatrix& factor) {
  std::vector<double> pivots(static_cast<size_t>(factor.rows));
  for (int64_t i = 0; i < factor.rows; ++i) pivots[i] = std::norm(factor.at(i, i));
  const auto [least, greatest] = std::ranges::minmax(pivots);
  return greatest / least;
}

}  // namespace

HostMatrix RoutineCheck::before(const Operand& operand, size_t value) const {
  const Value& old = lowered_.graph().values[value];
  return {old.storage->host_copy().value_or(HostCopy{}), kernel_, operand, old};
}

HostMatrix RoutineCheck::first_matrix() const {
  if (is_one_of(id_,
                {Id::trsm, Id::trtrs, Id::getrs, Id::potrs, Id::sytrs, Id::sytrs2, Id::ormqr, Id::unmqr}))
    return before(kernel_.inputs[0], kernel_.inputs[0].value);
  return before(kernel_.outputs[0], kernel_.outputs[0].updates.value_or(0));
}

double RoutineCheck::epsilon() const { return original_.is_double() ? DBL_EPSILON : FLT_EPSILON; }

bool RoutineCheck::has_moderate_numbers() {
  if (is_moderate_) return *is_moderate_;
  // Beyond these LAPACK's drivers rescale, which another library may not do.
  const double least = std::sqrt((original_.is_double() ? DBL_MIN : FLT_MIN) / epsilon());
  const auto is_moderate = [&](double magnitude) { return magnitude >= least && magnitude <= 1 / least; };

  HostMatrix first = first_matrix();
  const bool has_reflectors = is_one_of(id_, {Id::orgqr, Id::ungqr, Id::ormqr, Id::unmqr});
  if (has_reflectors) {  // the rest is not read, and may never have been set
    first.columns = call_.sizes[2];
    first.side = Triangle::Side::lower;
  }
  largest_ = largest_magnitude(first);
  is_moderate_ = is_moderate(largest_) || largest_ == 0;

  std::optional<HostMatrix> second;
  if (has_reflectors) second = before(kernel_.inputs.back(), kernel_.inputs.back().value);
  for (const Output& output : kernel_.outputs) {
    if (!output.updates) continue;
    if (const HostMatrix matrix = before(output, *output.updates); matrix.data != first.data) second = matrix;
  }
  if (second && *is_moderate_) {
    if (id_ == Id::gelsd) second->rows = call_.sizes[0];
    const double magnitude = largest_magnitude(*second);
    is_moderate_ = is_moderate(magnitude) || magnitude == 0;
  }
  return *is_moderate_;
}

bool RoutineCheck::has_usable_diagonal() const {
  const HostMatrix factor = first_matrix();
  for (int64_t i = 0; i < factor.rows; ++i) {
    const double magnitude = std::abs(factor.at(i, i));
    // A library may multiply by the reciprocal.
    if (!std::isfinite(magnitude) || magnitude < (original_.is_double() ? DBL_MIN : FLT_MIN)) return false;
  }
  return true;
}

// A device would follow any other out of its memory.
bool RoutineCheck::has_lapacks_pivots() const {
  const int64_t n = call_.sizes[0];
  for (int64_t i = 0; i < n; ++i) {
    const int64_t pivot = original_.integer_at(call_.pivots, i);
    if (pivot <= i || pivot > n) return false;
  }
  return true;
}

// The two rows of a 2 x 2 block have the same negative pivot. The upper triangle is factored from its end.
bool RoutineCheck::has_sytrfs_pivots() const {
  const int64_t n = call_.sizes[0];
  const bool is_upper = call_.modes[0] == 'U';
  const auto pivot_at = [&](int64_t step) { return lowered_.pivots()[is_upper ? n - 1 - step : step]; };
  for (int64_t step = 0; step < n; ++step) {
    const int64_t pivot = pivot_at(step);
    if (pivot < 0) ++step;
    if (pivot < -n || pivot > n || step == n || pivot_at(step) != pivot) return false;
    if (pivot == 0 || (is_upper ? n - std::abs(pivot) : std::abs(pivot) - 1) < step) return false;
  }
  return true;
}

/// Of the blocks on the diagonal of sytrf's factors, roughly the least singular value. A negative pivot marks
/// a 2 x 2 block.
double RoutineCheck::least_block(const HostMatrix& factors, const int64_t* pivots) const {
  double least = HUGE_VAL;
  for (int64_t i = 0; i < factors.rows; ++i) {
    const std::complex<double> first = factors.at(i, i);
    double size = std::abs(first);
    if (pivots[i] < 0 && i + 1 < factors.rows) {
      ++i;
      const std::complex<double> second = factors.at(i, i);
      const std::complex<double> beside = call_.modes[0] == 'U' ? factors.at(i - 1, i) : factors.at(i, i - 1);
      size = std::abs((first * second) - (beside * beside)) /
             std::max({size, std::abs(second), std::abs(beside)});
    }
    least = std::isfinite(size) ? std::min(least, size) : 0;
  }
  return least;
}

// Rounding would decide on which side of it the eigenvalue falls, and the caller may have no room for one
// more.
bool RoutineCheck::has_a_value_at_a_bound(const HostMatrix& values, double condition) const {
  const double norm = std::max(std::abs(values.at(0, 0)), std::abs(values.at(values.rows - 1, 0)));
  const double margin = std::max(8 * noise_of(values.rows, epsilon()) * condition * norm,
                                 2 * range_argument(original_, call_, range_abstol));
  for (int64_t i = 0; i < values.rows; ++i) {
    for (const RangeArgument bound : {range_vl, range_vu}) {
      if (std::abs(values.at(i, 0).real() - range_argument(original_, call_, bound)) <= margin) return true;
    }
  }
  return false;
}

ResultCheck::Algorithm RoutineCheck::algorithm() const {
  if (is_one_of(id_, {Id::syevd, Id::heevd, Id::geev, Id::gesdd, Id::gelsd})) return Algorithm::same;
  // Without vectors it iterates, and the operation finds them all the same.
  if (is_one_of(id_, {Id::sygvd, Id::hegvd}) && call_.modes[0] == 'V') return Algorithm::same;
  const bool has_the_usual_tolerance =
      is_one_of(id_, {Id::syevr, Id::heevr}) && range_argument(original_, call_, range_abstol) <= 0;
  return has_the_usual_tolerance ? Algorithm::other : Algorithm::best_for_small_values;
}

const char* RoutineCheck::reason_to_decline() {
  const Routine& routine = *original_.routine;
  const bool is_triangular = is_one_of(id_, {Id::trsm, Id::trtrs, Id::trtri});
  if (is_triangular && call_.modes[routine.mode_count - 1] != 'U' && !has_usable_diagonal()) return singular;
  if (routine.runs_as_blas()) return nullptr;
  if (!has_moderate_numbers()) return not_finite_reason;
  if (largest_ == 0) return "the matrix is all zeros";
  if (is_one_of(id_, {Id::getrs, Id::getri, Id::potrs, Id::potri}) && !has_usable_diagonal()) return singular;
  if (is_one_of(id_, {Id::getrs, Id::getri}) && !has_lapacks_pivots())
    return "its pivots are not those of getrf";
  if (!is_one_of(id_, {Id::sytrs, Id::sytrs2})) return nullptr;
  if (!has_sytrfs_pivots()) return "its pivots are not those of sytrf";
  const double least = least_block(first_matrix(), lowered_.pivots().data());
  return least < (original_.is_double() ? DBL_MIN : FLT_MIN) ? singular : nullptr;
}

// Each pivot is compared with its own column, so that columns in different units do not count as singular.
bool RoutineCheck::has_negligible_pivot(const HostMatrix& upper) const {
  const int64_t order = std::min(upper.rows, upper.columns);
  const double noise = noise_of(order, epsilon());
  // No entry of R is larger, and hardly ever one of U.
  const double bound = largest_ * std::sqrt(2.0 * static_cast<double>(upper.rows));
  for (int64_t i = 0; i < order; ++i) {
    const double pivot = std::abs(upper.at(i, i));
    if (!std::isfinite(pivot) || pivot == 0) return true;
    for (int64_t row = 0; row < i && pivot <= noise * bound; ++row) {
      if (pivot <= noise * std::abs(upper.at(row, i))) return true;
    }
  }
  return false;
}

bool RoutineCheck::is_nearly_indefinite(const HostMatrix& factor, const Output& output) const {
  const HostMatrix matrix = before(output, output.updates.value_or(0));
  const double noise = noise_of(factor.rows, epsilon());
  for (int64_t i = 0; i < factor.rows; ++i) {
    const double pivot = std::norm(factor.at(i, i));
    if (!std::isfinite(pivot) || pivot <= noise * matrix.at(i, i).real()) return true;
  }
  return false;
}

const char* RoutineCheck::reason_to_reject(std::span<const HostCopy> outputs) {
  const auto after = [&](size_t index) { return lowered_.output_in(outputs[index], index); };
  const bool failed = *reinterpret_cast<const int32_t*>(outputs.back().data) != 0;
  const Routine& routine = *original_.routine;
  if (is_one_of(id_, {Id::potrf, Id::posv}) || routine.is_generalised()) {
    const size_t factor = routine.is_generalised() ? 1 : 0;
    if (failed || is_nearly_indefinite(after(factor), kernel_.outputs[factor])) return indefinite;
  }
  if (orientation_ != nullptr && !failed) {
    std::optional<HostVector> turns = orientation_->turns_for(lowered_, outputs);
    if (!turns) return "the device's vectors would not agree with the last call on the matrix";
    turns_ = std::move(*turns);
  }
  if (routine.has_a_range() && call_.modes[1] == 'V' && !failed &&
      has_a_value_at_a_bound(after(outputs.size() - 2),
                             routine.is_generalised() ? condition_by(after(1)) : 1))
    return "an eigenvalue of the matrix lies at an end of the range";
  if (id_ == Id::sytrf) {
    const double least = least_block(after(0), reinterpret_cast<const int64_t*>(outputs[1].data));
    return failed || least <= noise_of(call_.sizes[0], epsilon()) * largest_ ? singular : nullptr;
  }
  if (routine.is_linpack())
    return failed || would_differ_in_linpack(original_, call_, after(0), after(1)) ? short_of_rank : nullptr;
  if (is_one_of(id_, {Id::getrf, Id::gesv, Id::geqrf}))
    return failed || has_negligible_pivot(after(0)) ? singular : nullptr;
  if (id_ != Id::gelsd) return failed ? "the device declined this matrix" : nullptr;

  const HostMatrix values = after(2);
  const double cut_off =
      std::max(original_.real_at(call_.others[gelsd_rcond]), noise_of(values.rows, epsilon()));
  const bool has_full_rank =
      !failed && values.at(values.rows - 1, 0).real() > 1.1 * cut_off * values.at(0, 0).real();
  return has_full_rank ? nullptr : short_of_rank;
}

bool RoutineCheck::fallback_went_to_the_end() {
  return call_.info == nullptr || original_.integer_at(call_.info) == 0;
}

}  // namespace shunt::blas
