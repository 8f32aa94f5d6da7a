// A step alone loads two vectors and stores one for each that it computes. A chain keeps several results in
// registers through all its steps, and reads its operands side by side, which a prefetcher can follow.
#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {
namespace {

// Enough to hide the latency of an addition, with registers to spare.
constexpr int64_t most_vectors = 8;
constexpr uintptr_t bytes_ahead = 4096;
constexpr int64_t line_bytes = 64;

// It may point past the end, where asking does no harm.
template <int64_t Bytes>
[[gnu::always_inline]] inline void ask_for_what_follows(const void* place) {
  for (int64_t line = 0; line < Bytes; line += line_bytes) {
    __builtin_prefetch(__builtin_bit_cast(const void*, reinterpret_cast<uintptr_t>(place) + bytes_ahead +
                                                           static_cast<uintptr_t>(line)),
                       0, 2);
  }
}

template <class T, class Vector, int64_t Vectors>
[[gnu::always_inline]] inline void run_at(T* result, const ChainLink* links, const ChainLink* end, int64_t at,
                                          bool streams_result) {
  constexpr size_t vector_bytes = sizeof(Vector);
  constexpr int64_t width = vector_bytes / sizeof(T);
  Vector totals[Vectors];
  const ChainLink* link = links;
  const auto operand = [&] {
    const T* first = static_cast<const T*>(link->operand) + at;
    if (Vectors == most_vectors && link->streams) ask_for_what_follows<sizeof totals>(first);
    return first;
  };
  const T* start = operand();
#pragma GCC unroll 8
  for (int64_t i = 0; i < Vectors; ++i) totals[i] = load<Vector>(start + (i * width));
  ++link;
  const auto apply = [&](ChainLink::Kind kind, auto function) __attribute__((always_inline)) {
    for (; link != end && link->kind == kind; ++link) {
      if (link->is_uniform) {
        const auto same = load<Vector>(link->operand);
#pragma GCC unroll 8
        for (int64_t i = 0; i < Vectors; ++i) totals[i] = function(totals[i], same);
        continue;
      }
      const T* first = operand();
#pragma GCC unroll 8
      for (int64_t i = 0; i < Vectors; ++i)
        totals[i] = function(totals[i], load<Vector>(first + (i * width)));
    }
  };
  // A jump through a table would cost more than the arithmetic, where indirect branches are guarded.
  while (link != end) {
    apply(ChainLink::add, [](Vector x, Vector y) { return x + y; });
    apply(ChainLink::subtract, [](Vector x, Vector y) { return x - y; });
    apply(ChainLink::multiply, [](Vector x, Vector y) { return x * y; });
    if (link == end) break;
    apply(ChainLink::subtract_from, [](Vector x, Vector y) { return y - x; });
    apply(ChainLink::divide, [](Vector x, Vector y) { return x / y; });
    apply(ChainLink::divide_into, [](Vector x, Vector y) { return y / x; });
  }
  if (Vectors == most_vectors && streams_result) ask_for_what_follows<sizeof totals>(result + at);
#pragma GCC unroll 8
  for (int64_t i = 0; i < Vectors; ++i) memcpy(result + at + (i * width), &totals[i], sizeof(Vector));
}

// The result overlaps no operand, so the last round may go over elements again.
template <class T, class Vector, int64_t Vectors>
void run_in_rounds(T* result, const ChainLink* links, const ChainLink* end, int64_t first, int64_t count,
                   bool streams_result) {
  constexpr int64_t round = Vectors * sizeof(Vector) / sizeof(T);
  for (int64_t at = first; at < count; at += round)
    run_at<T, Vector, Vectors>(result, links, end, at + round <= count ? at : count - round, streams_result);
}

template <class T, class Vector>
void run_chain(void* result, const ChainLink* links, const ChainLink* end, int64_t count,
               bool streams_result) {
  constexpr int64_t width = sizeof(Vector) / sizeof(T);
  auto* out = static_cast<T*>(result);
  if (count < 2 * width) return run_in_rounds<T, T, 1>(out, links, end, 0, count, false);
  const int64_t rest = count % (most_vectors * width);
  const int64_t in_long_rounds = count > rest && rest > 4 * width ? count : count - rest;
  run_in_rounds<T, Vector, most_vectors>(out, links, end, 0, in_long_rounds, streams_result);
  run_in_rounds<T, Vector, 2>(out, links, end, in_long_rounds, count, false);
}

}  // namespace

ChainLoop chain_loop_for(shunt_dtype dtype) {
  if (dtype == SHUNT_FLOAT32) return run_chain<float, Floats>;
  return dtype == SHUNT_FLOAT64 ? run_chain<double, Doubles> : nullptr;
}

}  // namespace shunt::cpu::SHUNT_ISA
