#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {
namespace {

template <class T>
constexpr T extreme(bool is_lowest) {
  if constexpr (is_real<T>) {
    return static_cast<T>(is_lowest ? -__builtin_inf() : __builtin_inf());
  } else if constexpr (sizeof(T) == 1) {
    return is_lowest ? 0 : 1;
  } else {
    return static_cast<T>((uint64_t{1} << ((8 * sizeof(T)) - 1)) - (is_lowest ? 0 : 1));
  }
}

template <class Wide>
struct Sum {
  using Total = Wide;
  static constexpr Total identity = 0;
  static constexpr bool may_overflow_in_lanes = is_real<Wide>;
  static Total combine(Total a, Total b) { return static_cast<Total>(wrapping(a) + wrapping(b)); }
};

template <class T>
struct IntegerProduct {
  using Total = T;
  static constexpr T identity = 1;
  static constexpr bool may_overflow_in_lanes = false;
  static T combine(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
};

template <class T, bool Greatest>
struct Extreme {
  using Total = T;
  static constexpr T identity = extreme<T>(Greatest);
  static constexpr bool may_overflow_in_lanes = false;
  static bool beats(T later, T earlier) {
    return !(Greatest ? later <= earlier : later >= earlier) && !is_nan(earlier);
  }
  static T combine(T a, T b) { return (Greatest ? a > b : a < b) || is_nan(a) ? a : b; }
};

// Independent lanes vectorise, and keep a long sum more accurate than one running total would.
template <class Rule, class T>
Rule::Total fold(const T* values, int64_t count) {
  using Total = Rule::Total;
  constexpr int64_t width = 16;
  Total total = Rule::identity;
  int64_t i = 0;
  if (count >= width) {
    Total lanes[width];
    for (; i < width; ++i) lanes[i] = values[i];
    for (; i + width <= count; i += width) {
#pragma omp simd
      for (int64_t lane = 0; lane < width; ++lane) lanes[lane] = Rule::combine(lanes[lane], values[i + lane]);
    }
    for (int64_t half = width / 2; half > 0; half /= 2) {
      for (int64_t lane = 0; lane < half; ++lane)
        lanes[lane] = Rule::combine(lanes[lane], lanes[lane + half]);
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total = Rule::combine(total, values[i]);
  return total;
}

// Terms that would cancel may pile up in different lanes and overflow. Then they are added in their order.
template <class Rule, class T>
Rule::Total with_row(typename Rule::Total total, const T* values, int64_t count) {
  const auto folded = fold<Rule>(values, count);
  const auto quick = Rule::combine(total, folded);
  if constexpr (Rule::may_overflow_in_lanes) {
    if (!__builtin_isfinite(quick) && !is_nan(total) && folded != total) {
      for (int64_t i = 0; i < count; ++i) total = Rule::combine(total, values[i]);
      return total;
    }
  }
  return quick;
}

template <class T, class Rule>
struct OfValues {
  using Total = Rule::Total;

  static void start(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<Total*>(totals)[i] = Rule::identity;
  }
  static void add_rows(void* totals, int64_t count, const void* values, int64_t run, int64_t /*position*/) {
    auto* __restrict total = static_cast<Total*>(totals);
    for (int64_t i = 0; i < count; ++i)
      total[i] = with_row<Rule>(total[i], static_cast<const T*>(values) + (i * run), run);
  }
  template <class From = T>
  static void add_columns(void* totals, int64_t count, const void* values, int64_t run,
                          int64_t /*position*/) {
    auto* __restrict total = static_cast<Total*>(totals);
    for (const auto* row = static_cast<const From*>(values); run-- > 0; row += count) {
      for (int64_t i = 0; i < count; ++i) total[i] = Rule::combine(total[i], row[i]);
    }
  }
  static void merge(void* totals, int64_t count, const void* later) {
    add_columns<Total>(totals, count, later, 1, 0);
  }
  static void store(const void* totals, int64_t count, void* output, bool accumulates) {
    const auto* total = static_cast<const Total*>(totals);
    auto* out = static_cast<T*>(output);
    for (int64_t i = 0; i < count; ++i)
      out[i] = static_cast<T>(accumulates ? Rule::combine(out[i], total[i]) : total[i]);
  }
};

/// A significand, of a size from 1 to 2 unless it is 0 or not finite, times a power of two. No partial
/// product of these overflows or underflows.
struct Scaled {
  static constexpr int64_t bias = 1023;
  static constexpr int significand_bits = 52;

  static Scaled of(double x) {
    constexpr uint64_t exponent_mask = uint64_t{0x7FF} << significand_bits;
    // Tests of the number itself would be narrowed for a float, and then would not vectorise.
    const bool is_tiny = (__builtin_bit_cast(uint64_t, x) & exponent_mask) == 0;
    const double normal = is_tiny ? x * 0x1p64 : x;
    const auto bits = __builtin_bit_cast(uint64_t, normal);
    const auto significand = __builtin_bit_cast(double, (bits & ~exponent_mask) | bits_of_power(0));
    const uint64_t field = bits & exponent_mask;
    const bool is_regular = field != 0 && field != exponent_mask;
    return {is_regular ? significand : x,
            static_cast<int64_t>(field >> significand_bits) - (is_tiny ? bias + 64 : bias)};
  }
  static constexpr uint64_t bits_of_power(int64_t exponent) {
    return static_cast<uint64_t>(exponent + bias) << significand_bits;
  }

  [[nodiscard]] Scaled times(Scaled other) const {
    const double product = significand * other.significand;
    const bool is_large = __builtin_fabs(product) >= 2;
    return {is_large ? product / 2 : product, exponent + other.exponent + (is_large ? 1 : 0)};
  }

  // In two steps, since one power of two reaches neither the subnormal numbers nor infinity.
  [[nodiscard]] double value() const {
    constexpr int64_t most = 2 * (bias - 1);
    const int64_t bounded = __builtin_llabs(exponent) <= most ? exponent : (exponent < 0 ? -most : most);
    return significand * __builtin_bit_cast(double, bits_of_power(bounded / 2)) *
           __builtin_bit_cast(double, bits_of_power(bounded - (bounded / 2)));
  }

  double significand = 1;
  int64_t exponent = 0;
};

template <class T>
struct OfRealFactors {
  using Total = Scaled;

  static Scaled product_of(const T* values, int64_t count) {
    constexpr int64_t width = 16;
    constexpr int64_t most_at_once = 1008;  // the product of so many significands is finite
    Scaled total;
    int64_t i = 0;
    while (count - i >= width) {
      double significands[width];
      int64_t exponents[width] = {};
      for (double& each : significands) each = 1;
      for (const int64_t end = i + most_at_once; i < end && count - i >= width; i += width) {
#pragma omp simd
        for (int64_t lane = 0; lane < width; ++lane) {
          const auto [significand, exponent] = Scaled::of(values[i + lane]);
          significands[lane] *= significand;
          exponents[lane] += exponent;
        }
      }
      double product = 1;
      for (const double each : significands) product *= each;
      for (const int64_t each : exponents) total.exponent += each;
      total = total.times(Scaled::of(product));
    }
    for (; i < count; ++i) total = total.times(Scaled::of(values[i]));
    return total;
  }

  static void start(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<Scaled*>(totals)[i] = {};
  }
  static void add_rows(void* totals, int64_t count, const void* values, int64_t run, int64_t /*position*/) {
    auto* __restrict total = static_cast<Scaled*>(totals);
    for (int64_t i = 0; i < count; ++i)
      total[i] = total[i].times(product_of(static_cast<const T*>(values) + (i * run), run));
  }
  static void add_columns(void* totals, int64_t count, const void* values, int64_t run,
                          int64_t /*position*/) {
    auto* __restrict total = static_cast<Scaled*>(totals);
    for (const auto* row = static_cast<const T*>(values); run-- > 0; row += count) {
      for (int64_t i = 0; i < count; ++i) total[i] = total[i].times(Scaled::of(row[i]));
    }
  }
  static void merge(void* totals, int64_t count, const void* later) {
    auto* total = static_cast<Scaled*>(totals);
    for (int64_t i = 0; i < count; ++i) total[i] = total[i].times(static_cast<const Scaled*>(later)[i]);
  }
  static void store(const void* totals, int64_t count, void* output, bool accumulates) {
    const auto* total = static_cast<const Scaled*>(totals);
    auto* out = static_cast<T*>(output);
    for (int64_t i = 0; i < count; ++i)
      out[i] = static_cast<T>((accumulates ? total[i].times(Scaled::of(out[i])) : total[i]).value());
  }
};

template <class T, bool Greatest>
struct OfPositions {
  using Rule = Extreme<T, Greatest>;
  struct Total {
    T value;
    int64_t position;
  };

  static void start(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<Total*>(totals)[i] = {Rule::identity, 0};
  }
  static void add_rows(void* totals, int64_t count, const void* values, int64_t run, int64_t position) {
    const auto* row = static_cast<const T*>(values);
    for (auto* total = static_cast<Total*>(totals); count-- > 0; ++total, row += run) {
      const T best = fold<Rule>(row, run);
      if (!Rule::beats(best, total->value)) continue;
      int64_t first = 0;
      while (row[first] != best && !is_nan(row[first])) ++first;
      *total = {best, position + first};
    }
  }
  static void add_columns(void* totals, int64_t count, const void* values, int64_t run, int64_t position) {
    auto* __restrict total = static_cast<Total*>(totals);
    for (const auto* row = static_cast<const T*>(values); run-- > 0; row += count, ++position) {
      for (int64_t i = 0; i < count; ++i) {
        if (Rule::beats(row[i], total[i].value)) total[i] = {row[i], position};
      }
    }
  }
  static void merge(void* totals, int64_t count, const void* later_totals) {
    auto* total = static_cast<Total*>(totals);
    const auto* later = static_cast<const Total*>(later_totals);
    for (int64_t i = 0; i < count; ++i) {
      if (Rule::beats(later[i].value, total[i].value)) total[i] = later[i];
    }
  }
  static void store(const void* totals, int64_t count, void* output, bool /*accumulates*/) {
    for (int64_t i = 0; i < count; ++i)
      static_cast<int64_t*>(output)[i] = static_cast<const Total*>(totals)[i].position;
  }
};

template <class Kind>
Reducer reducer_of() {
  static_assert(sizeof(typename Kind::Total) <= Reducer::most_total_bytes);
  return {
      sizeof(typename Kind::Total), Kind::start, Kind::add_rows, Kind::add_columns, Kind::merge, Kind::store};
}

template <class T>
Reducer typed_reducer(shunt_reduction reduction) {
  switch (reduction) {
    case SHUNT_REDUCE_SUM:
      if constexpr (is_real<T>) {
        return reducer_of<OfValues<T, Sum<double>>>();
      } else {
        return reducer_of<OfValues<T, Sum<T>>>();
      }
    case SHUNT_REDUCE_PRODUCT:
      if constexpr (is_real<T>) {
        return reducer_of<OfRealFactors<T>>();
      } else {
        return reducer_of<OfValues<T, IntegerProduct<T>>>();
      }
    case SHUNT_REDUCE_MAX: return reducer_of<OfValues<T, Extreme<T, true>>>();
    case SHUNT_REDUCE_MIN: return reducer_of<OfValues<T, Extreme<T, false>>>();
    case SHUNT_REDUCE_ARGMAX: return reducer_of<OfPositions<T, true>>();
    case SHUNT_REDUCE_ARGMIN: return reducer_of<OfPositions<T, false>>();
    default: return {};
  }
}

}  // namespace

Reducer reducer_for(shunt_reduction reduction, shunt_dtype dtype) {
  return visit_type(dtype, [&]<class T>(T) { return typed_reducer<T>(reduction); });
}

}  // namespace shunt::cpu::SHUNT_ISA
