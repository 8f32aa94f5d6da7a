#include "frontends/numpy/formulas.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <shunt/shunt.hpp>

#include "core/operations/csr_product.hpp"
#include "core/types/dtype.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/rearranging.hpp"

namespace shunt::numpy {
namespace {

using Inputs = std::vector<Array>;

// In single precision, devices' transforms are less accurate than the originals.
template <Array (*Transform)(const Array&, const Shape&, const Axes&, fft::Norm)>
LoweredFormula transformed(const Inputs& x, const Formula& formula) {
  return {Transform(astype(x[0], result_type(x[0].dtype(), float64)), formula.lengths, formula.axes,
                    static_cast<fft::Norm>(formula.mode))};
}

LoweredFormula correlated(const Inputs& x, const Formula& formula) {
  return {correlate(astype(x[0], float64), x[1], Coverage::same,
                    formula.mode < 0 ? std::nullopt : std::optional(static_cast<PadMode>(formula.mode)))};
}

// Where an unstable sort leaves 0 and -0, or each of several NaN, is its own choice.
LoweredFormula sorted(const Inputs& x, const Formula& formula) {
  const Array result = sort(x[0], formula.axes[0]);
  if (!is_floating(x[0].dtype())) return {result};
  return {result, isnan(x[0]) | ((x[0] == 0) & signbit(x[0]))};
}

/// The mode says whether it is stable. Otherwise NumPy has an order of its own for equal keys.
LoweredFormula sorting_order(const Inputs& x, const Formula& formula) {
  const int64_t axis = formula.axes[0];
  const Array order = argsort(x[0], axis);
  if (formula.mode != 0) return {order};
  return {order, !(diff(astype(take_along_axis(x[0], order, axis), float64), axis) > 0)};
}

LoweredFormula counted(const Inputs& x, const Formula& formula) {
  return {bincount(x[0], x.size() > 1 ? std::optional(x[1]) : std::nullopt, formula.lengths[0])};
}

/// The caller knows the number of bins, so nothing has to be computed before the counts.
LoweredFormula counted_in_known_bins(const Inputs& x, const Formula& formula) {
  return {weighted_counts(x[0], formula.lengths[0], x.size() > 1 ? std::optional(x[1]) : std::nullopt)};
}

/// The inputs are the starts, indices and values of a sparse matrix, and a dense one. No index that SciPy
/// lets through may lead a device out of bounds.
LoweredFormula csr_times(const Inputs& x, const Formula& /*formula*/) {
  const Array starts = clip(x[0], 0, x[2].size());
  const Array columns = clip(x[1], 0, x[3].shape()[0] - 1);
  return {wrap(expression::csr_product(unwrap(starts), unwrap(columns), unwrap(x[2]), unwrap(x[3])))};
}

/// A stable sort by rows leaves each row's terms in the order in which SciPy adds them.
LoweredFormula csc_times(const Inputs& x, const Formula& formula) {
  const Array order = argsort(x[1]);
  const Array starts = searchsorted(elements_at(x[1], order), arange(formula.lengths[0] + 1));
  const Array columns = searchsorted(x[0], order, Side::right) - 1;
  return csr_times({starts, columns, elements_at(x[2], order), x[3]}, formula);
}

// Whether LAPACK refuses a matrix that is nearly singular depends on its own rounding. The next functions
// give NaN for one, which sends the call back to it. Like NumPy, they compute in double precision.
constexpr double worst_condition = 1e12;

Array is_well_conditioned(const Array& a, const Array& inverse) {
  return max(abs(a), {-2, -1}, true) * max(abs(inverse), {-2, -1}, true) < worst_condition;
}

LoweredFormula solved(const Inputs& x, const Formula& /*formula*/) {
  const Array a = astype(x[0], float64);
  const Array inverse = linalg::inv(a);
  return {where(is_well_conditioned(a, inverse), x.size() > 1 ? linalg::solve(a, x[1]) : inverse, NAN)};
}

/// NumPy too goes through the logarithm, since the product of some of the pivots could vanish.
LoweredFormula determinants(const Inputs& x, const Formula& formula) {
  const Array a = astype(x[0], float64);
  const auto [sign, logarithm] = linalg::slogdet(a);
  const Array sure_sign = where(reshape(is_well_conditioned(a, linalg::inv(a)), sign.shape()), sign, NAN);
  return {formula.operation == std::string_view("det") ? sure_sign * exp(logarithm)
                                                       : stack({sure_sign, logarithm})};
}

/// The mode says whether the upper triangles are read.
LoweredFormula eigenvalues(const Inputs& x, const Formula& formula) {
  return {linalg::eigvalsh(astype(formula.mode != 0 ? matrix_transpose(x[0]) : x[0], float64))};
}

/// LAPACK finds even the tiniest values of a bidiagonal matrix, and rotations do not.
LoweredFormula singular_values(const Inputs& x, const Formula& /*formula*/) {
  const Array values = linalg::svdvals(astype(x[0], float64));
  return {where(max(values, -1, true) < worst_condition * values, values, NAN)};
}

LoweredFormula factored(const Inputs& x, const Formula& /*formula*/) {
  const Array a = astype(x[0], float64);
  const Array factor = linalg::cholesky(a);
  // With its diagonal scaled to 1, a matrix has no eigenvalue much below its determinant.
  // Below the floor, terms that matter are subnormal, and are rounded far more coarsely.
  constexpr double floor = 1e-280;
  const Array scales = maximum(linalg::diagonal(a), floor);
  const Array determinant = prod(square(linalg::diagonal(factor)) / scales, -1, true);
  return {where(expand_dims(determinant, -1) > 1 / worst_condition, factor, NAN)};
}

/// With no axis, it runs over all elements. A device adds in a tree, so a sum of weights could fall in its
/// last bit, or rise over a zero. Programs use such sums as sorted edges.
LoweredFormula summed_up(const Inputs& x, const Formula& formula) {
  const Array terms = formula.axes.empty() ? reshape(x[0], {-1}) : x[0];
  const int64_t axis = formula.axes.empty() ? 0 : formula.axes[0];
  const Array sums = cumulative_sum(terms, axis);
  if (!is_floating(terms.dtype())) return {sums};
  std::vector<Index> but_the_first(static_cast<size_t>(axis), Slice{});
  but_the_first.emplace_back(Slice{1});
  const Array steps = diff(sums, axis);
  const Array strays = (steps != 0) & (sign(steps) != sign(terms[Indices(but_the_first)]));
  return {sums, (all(terms >= 0, axis) | all(terms <= 0, axis)) & any(strays, axis)};
}

template <Array (*Find)(const Array&, const Axes&, bool)>
LoweredFormula place_of_extreme(const Inputs& x, const Formula& formula) {
  return {Find(x[0], formula.axes.empty() ? Axes() : Axes(formula.axes[0]), formula.mode != 0)};
}

LoweredFormula contracted(const Inputs& x, const Formula& formula) {
  // NumPy adds to zeros, so it never gives -0.
  const Array result = einsum(formula.subscripts, x) + 0.0;
  if (x.size() < 3) return {result};
  // A device multiplies in another order, so other partial products would vanish or overflow. Within these
  // bounds, that of all the factors but one stays a million times clear of both.
  const int least_exponent = (real_type_of(result.dtype()) == float32 ? FLT_MIN_EXP : DBL_MIN_EXP) + 20;
  const double tiny = std::exp2(least_exponent / static_cast<double>(x.size() - 1));
  Array is_extreme = zeros({}, boolean);
  for (const Array& operand : x) {
    const Array size = abs(operand);
    is_extreme = is_extreme | any(((size < tiny) & (size > 0)) | (size > 1 / tiny));
  }
  return {where(is_extreme, NAN, result)};
}

struct Row {
  std::string_view operation;
  LoweredFormula (*lower)(const Inputs& inputs, const Formula& formula);
};

constexpr Row rows[]{
    {"fftn", transformed<fft::fftn>},
    {"ifftn", transformed<fft::ifftn>},
    {"rfftn", transformed<fft::rfftn>},
    {"irfftn", transformed<fft::irfftn>},
    {"cdist",
     [](const Inputs& x, const Formula& formula) {
       return LoweredFormula{cdist(x[0], x[1], static_cast<Metric>(formula.mode))};
     }},
    {"pdist",
     [](const Inputs& x, const Formula& formula) {
       return LoweredFormula{pdist(x[0], static_cast<Metric>(formula.mode))};
     }},
    {"correlate", correlated},
    {"sort", sorted},
    {"argsort", sorting_order},
    {"bincount", counted},
    {"bincount_of_known_length", counted_in_known_bins},
    {"histogram", [](const Inputs& x,
                     const Formula&) { return LoweredFormula{counts_between(x[0], x[1], std::nullopt)}; }},
    {"csr_product", csr_times},
    {"csc_product", csc_times},
    {"inv", solved},
    {"solve", solved},
    {"cholesky", factored},
    {"det", determinants},
    {"slogdet", determinants},
    {"eigvalsh", eigenvalues},
    {"svdvals", singular_values},
    {"cumsum", summed_up},
    {"argmax", place_of_extreme<argmax>},
    {"argmin", place_of_extreme<argmin>},
    {"einsum", contracted},
    {"index",
     [](const Inputs& x, const Formula&) { return LoweredFormula{take_at(x[0], {x.begin() + 1, x.end()})}; }},
    {"assign",
     [](const Inputs& x, const Formula&) {
       return LoweredFormula{update_at(x[0], {x.begin() + 2, x.end()}, x[1])};
     }},
    {"add.at",
     [](const Inputs& x, const Formula&) { return LoweredFormula{scatter_add(x[0], x[2], x[1], 0)}; }},
};

}  // namespace

LoweredFormula lower(const Formula& formula, const Inputs& inputs) {
  return std::ranges::find(rows, formula.operation, &Row::operation)->lower(inputs, formula);
}

}  // namespace shunt::numpy
