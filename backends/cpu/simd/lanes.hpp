#pragma once

#include "backends/cpu/simd/instruction_set.hpp"

namespace shunt::cpu::SHUNT_ISA {

Loop loop_for(shunt_opcode opcode, shunt_dtype dtype, shunt_dtype from);
ChainLoop chain_loop_for(shunt_dtype dtype);
Loop updating_loop_for(shunt_opcode opcode, shunt_dtype dtype, bool multiplies);
/// For the functions that the C library has.
Loop mathematical_loop_for(shunt_opcode opcode, shunt_dtype dtype);
Reducer reducer_for(shunt_reduction reduction, shunt_dtype dtype);
void pack(void* block, const void* first, const Runs& runs, size_t bytes);
void unpack(const void* block, void* first, const Runs& runs, size_t bytes);
void attend(const AttentionStep& step);

/// The four words of each of some draws, in pairs with the earlier word in the upper half.
struct PhiloxBatch {
  static constexpr int64_t size = 32;

  uint64_t ab[size];
  uint64_t cd[size];
};
/// Only for x86.
PhiloxBatch philox_batch(const int64_t* elements, const int64_t* draws, int64_t seed);

using Floats = float __attribute__((vector_size(SHUNT_VECTOR_BYTES)));
using Doubles = double __attribute__((vector_size(SHUNT_VECTOR_BYTES)));

template <class Vector>
Vector load(const void* from) {
  Vector lanes;
  memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

template <class T>
inline constexpr bool is_real = T(0.5) != 0;

/// The value in a type whose arithmetic wraps on overflow, which a signed integer's need not.
inline uint32_t wrapping(int32_t x) { return static_cast<uint32_t>(x); }
inline uint64_t wrapping(int64_t x) { return static_cast<uint64_t>(x); }
inline uint8_t wrapping(uint8_t x) { return x; }
inline float wrapping(float x) { return x; }
inline double wrapping(double x) { return x; }

template <class T>
bool is_nan(T x) {
  if constexpr (is_real<T>) return __builtin_isnan(x);
  return false;
}

/// What `visitor` gives for a zero of the C++ type that stores `dtype`, or nothing for a number of 8 or 16
/// bits.
template <class Visitor>
auto visit_type(shunt_dtype dtype, const Visitor& visitor) -> decltype(visitor(0)) {
  switch (dtype) {
    case SHUNT_BOOL: return visitor(uint8_t{});
    case SHUNT_INT32: return visitor(int32_t{});
    case SHUNT_INT64: return visitor(int64_t{});
    case SHUNT_FLOAT32: return visitor(float{});
    case SHUNT_FLOAT64: return visitor(double{});
    default: return {};
  }
}

}  // namespace shunt::cpu::SHUNT_ISA
