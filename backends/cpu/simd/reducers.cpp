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
  static Total combine(Total a, Total b) { return static_cast<Total>(wrapping(a) + wrapping(b)); }
};

template <class T>
struct Product {
  using Total = T;
  static constexpr T identity = 1;
  static T combine(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
};

template <class T, bool Greatest>
struct Extreme {
  using Total = T;
  static constexpr T identity = extreme<T>(Greatest);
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

template <class T, class Rule>
struct OfValues {
  using Total = Rule::Total;

  static void start(void* totals, int64_t count) {
    for (int64_t i = 0; i < count; ++i) static_cast<Total*>(totals)[i] = Rule::identity;
  }
  static void add_rows(void* totals, int64_t count, const void* values, int64_t run, int64_t /*position*/) {
    auto* __restrict total = static_cast<Total*>(totals);
    for (int64_t i = 0; i < count; ++i)
      total[i] = Rule::combine(total[i], fold<Rule>(static_cast<const T*>(values) + (i * run), run));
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
    case SHUNT_REDUCE_PRODUCT: return reducer_of<OfValues<T, Product<T>>>();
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
