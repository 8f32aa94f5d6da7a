#include "frontends/blas/linpack.hpp"

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "runtime/memory/copy_threads.hpp"

namespace shunt::blas {
namespace {

/// Where the two routines have their arguments in `Call::others`.
enum FitArgument : uint8_t {
  fit_y,
  fit_columns_of_y,
  fit_tolerance,
  fit_coefficients,
  fit_residuals,
  fit_effects
};
struct Places {
  int tolerance;
  int rank;
  int factors;
};
Places places_in(const Routine& routine) {
  return routine.id == Id::qrls ? Places{fit_tolerance, 6, 7} : Places{0, 1, 2};
}

constexpr int64_t rows_in_a_part = 16384;

/// In LINPACK's form: R is on and above the diagonal, and a reflector is its factor followed by what is
/// below.
class Factors {
 public:
  Factors(const Routine& routine, const Call& call)
      : rows_(call.sizes[0]),
        columns_(call.sizes[1]),
        matrix_(call.matrices[0]),
        heads_(static_cast<const double*>(reflector_factors_of(routine, call))) {}

  // LAPACK scales a reflector so that it begins with 1.
  void scale_reflectors() const {
    run_on_copy_threads(static_cast<size_t>(columns_), [&](size_t part) {
      const auto index = static_cast<int64_t>(part);
      for (double& each : below_diagonal(index)) each *= heads_[index];
    });
  }

  void fit(const double* y, double* coefficients, double* residuals, double* effects) const {
    std::copy_n(y, rows_, effects);
    reflect(0, 1, effects);
    std::copy_n(effects, columns_, coefficients);
    for (int64_t index = columns_ - 1; index >= 0; --index) {
      const double found = coefficients[index] /= column(index)[index];
      for (int64_t row = 0; row < index; ++row) coefficients[row] -= found * column(index)[row];
    }
    std::fill_n(residuals, columns_, 0);
    std::copy(effects + columns_, effects + rows_, residuals + columns_);
    reflect(columns_ - 1, -1, residuals);
  }

 private:
  [[nodiscard]] double* column(int64_t index) const {
    return static_cast<double*>(matrix_.data) + (index * matrix_.length);
  }
  [[nodiscard]] std::span<double> below_diagonal(int64_t index) const {
    return {column(index) + index + 1, column(index) + rows_};
  }

  /// By each reflector in turn. One pass over the rows applies a reflector, and multiplies by the next.
  void reflect(int64_t first, int64_t step, double* vector) const {
    const auto exists = [&](int64_t index) { return index >= 0 && index < columns_; };
    std::vector<double> products(static_cast<size_t>(((rows_ - 1) / rows_in_a_part) + 1));
    for (int64_t index = first - step; exists(index) || exists(index + step); index += step) {
      const int64_t next = index + step;
      double factor = 0;
      if (exists(index)) {
        factor = vector[index] + (std::accumulate(products.begin(), products.end(), 0.0) / heads_[index]);
        vector[index] -= factor * heads_[index];
      }
      run_on_copy_threads(products.size(), [&, factor](size_t part) {
        const int64_t begin = static_cast<int64_t>(part) * rows_in_a_part;
        const int64_t end = std::min(rows_, begin + rows_in_a_part);
        if (exists(index)) {
          const double* reflector = column(index);
          for (int64_t row = std::max(begin, index + 1); row < end; ++row)
            vector[row] -= factor * reflector[row];
        }
        if (!exists(next)) return;
        const int64_t from = std::clamp(next + 1, begin, end);
        products[part] = std::transform_reduce(vector + from, vector + end, column(next) + from, 0.0);
      });
    }
  }

  int64_t rows_;
  int64_t columns_;
  Call::Array matrix_;
  const double* heads_;
};

}  // namespace

void* reflector_factors_of(const Routine& routine, const Call& call) {
  return call.others[places_in(routine).factors];
}

bool would_differ_in_linpack(const Original& original, const Call& call, const HostMatrix& factors,
                             const HostMatrix& tau) {
  // R's routine only estimates what is left of a column. And where that is nearly lost in rounding, the
  // coefficients hang on the order of the sums, whatever the tolerance.
  constexpr double margin = 10;
  constexpr double least_tolerance = 1e-9;
  const double tolerance = original.real_at(call.others[places_in(*original.routine).tolerance]);
  const double least_share = margin * std::max(tolerance, least_tolerance);
  for (int64_t index = 0; index < factors.columns; ++index) {
    long double squares = 0;
    for (int64_t row = 0; row <= index; ++row)
      squares += std::norm(std::complex<long double>(factors.at(row, index)));
    const double pivot = factors.at(index, index).real();
    const double factor = tau.at(index, 0).real();
    // With only zeros below the diagonal, LAPACK does not reflect. On the diagonal, it takes -0 for negative.
    const bool has_another_sign = factor == 0 || (factor == 1 && pivot > 0);
    // LINPACK takes a column's reciprocal norm as it comes.
    const bool is_tiny = std::abs(pivot) < std::sqrt(DBL_MIN);
    if (has_another_sign || is_tiny || !(std::abs(pivot) > least_share * std::sqrt(squares))) return true;
  }
  return false;
}

void finish_as_linpack(const Original& original, const Call& call) {
  const Factors factors(*original.routine, call);
  const auto [rows, columns, unused] = call.sizes;
  factors.scale_reflectors();
  original.set_integer(call.others[places_in(*original.routine).rank], 0, columns);
  if (original.routine->id != Id::qrls) return;
  const auto fit = [&, rows = rows, columns = columns](size_t part) {
    const auto at = [&](FitArgument argument, int64_t length) {
      return static_cast<double*>(call.others[argument]) + (static_cast<int64_t>(part) * length);
    };
    factors.fit(at(fit_y, rows), at(fit_coefficients, columns), at(fit_residuals, rows),
                at(fit_effects, rows));
  };
  const int64_t fits = std::max<int64_t>(0, original.integer_at(call.others[fit_columns_of_y]));
  // The threads share out either the fits or the rows of each.
  if (rows <= rows_in_a_part) return run_on_copy_threads(static_cast<size_t>(fits), fit);
  for (int64_t part = 0; part < fits; ++part) fit(static_cast<size_t>(part));
}

}  // namespace shunt::blas
