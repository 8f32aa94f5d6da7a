#include "frontends/numpy/hooks/short_cuts.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <map>

#ifdef __x86_64__
#define SHUNT_WITH_FMA [[gnu::target("avx2,fma")]]
#else
#define SHUNT_WITH_FMA
#endif

namespace shunt::numpy {
namespace {

constexpr npy_intp batch = 256;
constexpr int most_exponent = 12;

/// Each way takes a batch as doubles, and marks with 1 the results that it cannot vouch for.
struct Batch {
  alignas(64) std::array<double, batch> x;
  alignas(64) std::array<double, batch> results;
  alignas(64) std::array<int64_t, batch> is_hard;
};

// Comparing bits raises no flag for a NaN. Such a size lets no step below overflow or underflow.
[[gnu::always_inline]] inline int64_t is_moderate(double x, double least, double most) {
  const int64_t size = std::bit_cast<int64_t>(x) & INT64_MAX;
  return static_cast<int64_t>(size == 0) | (static_cast<int64_t>(size >= std::bit_cast<int64_t>(least)) &
                                            static_cast<int64_t>(size < std::bit_cast<int64_t>(most)));
}

[[gnu::always_inline]] inline double or_zero(double x, int64_t keeps) {
  return std::bit_cast<double>(std::bit_cast<int64_t>(x) & -keeps);
}

/// A `pow` that is nearly always correctly rounded can differ from the exact power only if that lies near
/// half way between two numbers. Those of glibc, and of NumPy's AVX-512 code for a negative base, are within
/// 0.51 units in the last place, and take ten to a hundred times as long as this.
template <class Real>
SHUNT_WITH_FMA void find_powers(Batch& all, int exponent, bool takes_positive) {
  constexpr bool is_single = sizeof(Real) == 4;
  constexpr double farthest = 0.5 - (1.0 / 32);
  constexpr double half_a_unit_more = 0.5 / farthest;
  const double most = std::ldexp(1, (is_single ? 120 : 800) / exponent);
  const double least = 1 / most;
  alignas(64) std::array<double, batch> errors;
  for (npy_intp at = 0; at < batch; ++at) {
    const int64_t is_easy =
        is_moderate(all.x[at], least, most) &
        (static_cast<int64_t>(takes_positive) | static_cast<int64_t>(std::bit_cast<int64_t>(all.x[at]) < 0));
    all.is_hard[at] = is_easy ^ 1;
    all.results[at] = all.x[at] = or_zero(all.x[at], is_easy);
    errors[at] = 0;
  }
  for (int factor = 1; factor < exponent; ++factor) {
    for (npy_intp at = 0; at < batch; ++at) {
      const double product = all.results[at] * all.x[at];
      if (!is_single)
        errors[at] = std::fma(errors[at], all.x[at], std::fma(all.results[at], all.x[at], -product));
      all.results[at] = product;
    }
  }
  for (npy_intp at = 0; at < batch; ++at) {
    const double nearest = static_cast<Real>(all.results[at] + errors[at]);
    const double distance = (all.results[at] - nearest) + errors[at];
    all.is_hard[at] |= static_cast<int64_t>(static_cast<Real>(nearest + (distance * half_a_unit_more)) !=
                                            static_cast<Real>(nearest));
    all.results[at] = std::copysign(nearest, all.results[at]);
  }
}

/// With the right quotient, the product and the difference round once, as NumPy's sum of `fmod` and the
/// divisor does. A quotient that has been rounded up to a whole number shows as a result below 0.
SHUNT_WITH_FMA void find_remainders(Batch& all, double divisor) {
  for (npy_intp at = 0; at < batch; ++at) {
    const int64_t is_easy = is_moderate(all.x[at], 0x1p-100, divisor * 0x1p20);
    const double x = or_zero(all.x[at], is_easy);
    const double quotient = x / divisor;
    const double whole = (quotient + 0x1.8p52) - 0x1.8p52;
    const double floor =
        whole - or_zero(1, static_cast<int64_t>(std::bit_cast<int64_t>(quotient - whole) < 0));
    const double rest = std::fma(-floor, divisor, x) + 0.0;
    all.results[at] = rest;
    all.is_hard[at] = (is_easy ^ 1) |
                      static_cast<int64_t>(std::bit_cast<uint64_t>(rest) >= std::bit_cast<uint64_t>(divisor));
  }
}

struct ShortCuts {
  template <class Real>
  static int run(void* context, char* const* data, const npy_intp* sizes, const npy_intp* steps,
                 void* /*own*/) {
    const auto& self = *static_cast<const ShortCuts*>(context);
    const Pointers start{data[0], data[1], data[2]};
    const Axis row{sizes[0], {steps[0], steps[1], steps[2]}};
    if (!self.suits<Real>(start, row)) return self.numpys(start, row), 0;
    for (npy_intp done = 0; done < row.length; done += batch)
      self.run_batch<Real>(advanced(start, row.steps, done), {std::min(batch, row.length - done), row.steps});
    return 0;
  }

  template <class Real>
  [[nodiscard]] bool suits(const Pointers& data, const Axis& row) const {
    const double second = *reinterpret_cast<const Real*>(data[1]);
    if (row.steps[1] != 0 || row.length < batch / 4 || std::signbit(second) ||
        is_moderate(second, 0x1p-60, 0x1p60) == 0 || std::fegetround() != FE_TONEAREST)
      return false;
    return is_power ? second >= 3 && second <= most_exponent && second == std::floor(second) && takes_negative
                    : second > 0;
  }

  template <class Real>
  void run_batch(const Pointers& data, const Axis& row) const {
    const auto element = [&](int operand, npy_intp at) -> Real& {
      return *reinterpret_cast<Real*>(data[operand] + (at * row.steps[operand]));
    };
    const double second = element(1, 0);

    using Bits = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
    std::array<Real, batch> given{};
    copy_row(reinterpret_cast<char*>(given.data()), sizeof(Real), data[0], row.steps[0], row.length,
             sizeof(Real));
    Bits signs = 0;
    Bits below_infinity = 0;
    for (const Real x : given) {
      signs |= std::bit_cast<Bits>(x);
      below_infinity |= std::bit_cast<Bits>(std::numeric_limits<Real>::infinity()) -
                        (std::bit_cast<Bits>(x) & std::numeric_limits<Bits>::max());
    }
    // Widening a signalling NaN would raise a flag.
    const bool has_nan = below_infinity < 0;
    if (has_nan || (is_power && !takes_positive && signs >= 0)) return numpys(data, row);

    Batch all;
    std::ranges::copy(given, all.x.begin());
    is_power ? find_powers<Real>(all, static_cast<int>(second), takes_positive)
             : find_remainders(all, second);
    // They lie apart, or NumPy's loop would use no vectors.
    struct {
      std::array<Real, batch + 64> inputs, outputs;
    } hard;
    npy_intp count = 0;
    for (npy_intp at = 0; at < row.length; count += all.is_hard[at++]) hard.inputs[count] = given[at];
    numpys(
        {reinterpret_cast<char*>(hard.inputs.data()), data[1], reinterpret_cast<char*>(hard.outputs.data())},
        {count, {sizeof(Real), 0, sizeof(Real)}});
    hard.outputs[count] = 0;
    for (npy_intp at = 0, next = 0; at < row.length; next += all.is_hard[at++]) {
      const std::array choices{static_cast<Real>(all.results[at]), hard.outputs[next]};
      element(2, at) = choices[all.is_hard[at]];
    }
  }

  /// Whether it has NumPy's bits for bases of this sign. NumPy's AVX-512 code for positive ones is fast, and
  /// rounds less well.
  template <class Real>
  bool matches_powers(Real sign) {
    std::array<std::array<Real, batch + 64>, 3> x{};
    auto& [bases, expected, found] = x;
    for (npy_intp at = 0; at < batch; ++at) bases[at] = sign * std::sqrt(static_cast<Real>(at + 2) / 7);
    for (Real exponent : {3, 4, 7, most_exponent}) {
      const auto data_for = [&](auto& results) {
        return Pointers{reinterpret_cast<char*>(bases.data()), reinterpret_cast<char*>(&exponent),
                        reinterpret_cast<char*>(results.data())};
      };
      const Axis row{batch, {sizeof(Real), 0, sizeof(Real)}};
      numpys(data_for(expected), row);
      run_batch<Real>(data_for(found), row);
      if (found != expected) return false;
    }
    return true;
  }

  template <class Real>
  void prepare() {
    own = numpys;
    own.function = run<Real>;
    own.context = this;
    if (!is_power) return;
    std::fenv_t callers{};
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
    takes_negative = matches_powers<Real>(-1);
    takes_positive = matches_powers<Real>(1);
    std::fesetenv(&callers);
  }

  Loop numpys;
  bool is_power;
  bool takes_negative = true;
  bool takes_positive = true;
  Loop own{};
};

bool has_fma() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

}  // namespace

const Loop* with_short_cuts(std::string_view ufunc, const Loop& numpys) {
  const int type = numpys.types[0];
  if ((ufunc != "power" && ufunc != "remainder") || (type != NPY_FLOAT && type != NPY_DOUBLE) || !has_fma())
    return &numpys;
  static auto& known = *new std::map<const Loop*, ShortCuts>;
  const auto [found, is_new] = known.try_emplace(&numpys, numpys, ufunc == "power");
  ShortCuts& cuts = found->second;
  if (is_new) type == NPY_FLOAT ? cuts.prepare<float>() : cuts.prepare<double>();
  return &cuts.own;
}

}  // namespace shunt::numpy
