#include "backends/cpu/simd/lanes.hpp"

// <cmath> would bring inline functions, which this folder must not use.
extern "C" float lgammaf_r(float x, int* sign) noexcept;
extern "C" double lgamma_r(double x, int* sign) noexcept;

namespace shunt::cpu::SHUNT_ISA {
namespace {

#define SHUNT_OVERLOADS(name)               \
  template <class... Rest>                  \
  float name(float x, Rest... rest) {       \
    return __builtin_##name##f(x, rest...); \
  }                                         \
  template <class... Rest>                  \
  double name(double x, Rest... rest) {     \
    return __builtin_##name(x, rest...);    \
  }
SHUNT_OVERLOADS(ceil)
SHUNT_OVERLOADS(copysign)
SHUNT_OVERLOADS(fabs)
SHUNT_OVERLOADS(floor)
SHUNT_OVERLOADS(fma)
SHUNT_OVERLOADS(fmod)
SHUNT_OVERLOADS(log)
SHUNT_OVERLOADS(nextafter)
SHUNT_OVERLOADS(rint)
SHUNT_OVERLOADS(sqrt)
SHUNT_OVERLOADS(trunc)

// What the text that is shared with the other backends expects.
using i32 = int32_t;
using i64 = int64_t;
using u32 = uint32_t;
using u64 = uint64_t;
#define FUNCTION [[gnu::always_inline]] static inline
#define NAMED(name) name
#define UNROLLED _Pragma("GCC unroll 16")
#define TO_BITS(x) __builtin_bit_cast(BITS, x)
#define FROM_BITS(bits) __builtin_bit_cast(T, bits)

#include "backends/functions/philox.cl"

// The plain forms write a global variable.
float log_gamma(float x) {
  int sign = 0;
  return ::lgammaf_r(x, &sign);
}
double log_gamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

template <class T, class U = decltype(wrapping(T{}))>
struct Integers {
#include "backends/functions/integers.cl"
};

template <class T, class BITS>
struct Reals {
#include "backends/functions/random.cl"
#include "backends/functions/reals.cl"
};

template <class Result, class T, class Function>
Loop unary(Function /*function*/) {
  return [](void* result, const void* const* operands, int64_t count) {
    auto* __restrict out = static_cast<Result*>(result);
    const auto* x = static_cast<const T*>(operands[0]);
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(Function{}(x[i]));
  };
}

template <class Result, class T, class Function>
Loop binary(Function /*function*/) {
  return [](void* result, const void* const* operands, int64_t count) {
    auto* __restrict out = static_cast<Result*>(result);
    const auto* x = static_cast<const T*>(operands[0]);
    const auto* y = static_cast<const T*>(operands[1]);
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(Function{}(x[i], y[i]));
  };
}

template <class T>
void multiply_and_add(void* result, const void* const* operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* x = static_cast<const T*>(operands[0]);
  const auto* y = static_cast<const T*>(operands[1]);
  const auto* z = static_cast<const T*>(operands[2]);
  for (int64_t i = 0; i < count; ++i) out[i] = fma(x[i], y[i], z[i]);
}

// The seed is the same for all elements.
template <class T, T (*Draw)(Words)>
void draw(void* result, const void* const* operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* elements = static_cast<const int64_t*>(operands[0]);
  const auto* numbers = static_cast<const int64_t*>(operands[1]);
  const int64_t seed = *static_cast<const int64_t*>(operands[2]);
  int64_t i = 0;
#ifdef __x86_64__
  for (; i + PhiloxBatch::size <= count; i += PhiloxBatch::size) {
    const PhiloxBatch batch = philox_batch(elements + i, numbers + i, seed);
    for (int64_t lane = 0; lane < PhiloxBatch::size; ++lane) {
      const u64 ab = batch.ab[lane];
      const u64 cd = batch.cd[lane];
      out[i + lane] = Draw({static_cast<u32>(ab >> 32), static_cast<u32>(ab), static_cast<u32>(cd >> 32),
                            static_cast<u32>(cd)});
    }
  }
#endif
  for (; i < count; ++i) out[i] = Draw(philox(elements[i], numbers[i], seed));
}

template <class T>
void select(void* result, const void* const* operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* condition = static_cast<const uint8_t*>(operands[0]);
  const auto* x = static_cast<const T*>(operands[1]);
  const auto* y = static_cast<const T*>(operands[2]);
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = x[i];
    const T if_false = y[i];
    out[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <class T>
void blend(void* result, const void* const* operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* is_active = static_cast<const uint8_t*>(operands[0]);
  const auto* x = static_cast<const T*>(operands[1]);
  for (int64_t i = 0; i < count; ++i) {
    const T fresh = x[i];
    const T old = out[i];
    out[i] = is_active[i] != 0 ? fresh : old;
  }
}

template <class T>
void fill(void* result, const void* const* operands, int64_t count) {
  const T value = *static_cast<const T*>(operands[0]);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(result)[i] = value;
}

template <class T>
void gather(void* result, const void* const* operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* positions = static_cast<const int64_t*>(operands[0]);
  const auto* table = static_cast<const T*>(operands[1]);
  for (int64_t i = 0; i < count; ++i) out[i] = table[positions[i]];
}

template <class T>
Loop moving_loop(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_WHERE: return select<T>;
    case SHUNT_OP_STORE: return blend<T>;
    case SHUNT_OP_SCALAR: return fill<T>;
    default: return gather<T>;
  }
}

template <class Result, class T>
Loop cast_loop() {
  if constexpr (!is_real<T> || is_real<Result>) {
    return unary<Result, T>([](T x) { return +x; });
  } else if constexpr (Result(-1) > 0) {
    return unary<Result, T>([](T x) { return x > 0 && x < 0x1p8F ? x : 0; });
  } else {
    return unary<Result, T>([](T x) {
      constexpr T lowest = -static_cast<T>(uint64_t{1} << ((8 * sizeof(Result)) - 1));
      return fabs(x) < -lowest ? x : lowest;
    });
  }
}

/// As `visit_type`, but with the narrow integers, for which only casts are compiled.
template <class Visitor>
Loop visit_type_of_cast(shunt_dtype dtype, const Visitor& visitor) {
  switch (dtype) {
    case SHUNT_INT8: return visitor(int8_t{});
    case SHUNT_UINT8: return visitor(uint8_t{});
    case SHUNT_INT16: return visitor(int16_t{});
    default: return visit_type(dtype, visitor);
  }
}

template <uint16_t (*Narrow)(float), float (*Widen)(uint16_t)>
Loop short_cast_loop(shunt_dtype from) {
  if (from == SHUNT_FLOAT32) return unary<uint16_t, float>([](float x) { return Narrow(x); });
  if (from == SHUNT_FLOAT64)
    return unary<uint16_t, double>([](double x) { return Narrow(shunt_round_to_odd(x)); });
  return unary<float, uint16_t>([](uint16_t x) { return Widen(x); });
}

Loop cast_loop(shunt_dtype dtype, shunt_dtype from) {
  if (dtype == SHUNT_FLOAT16 || from == SHUNT_FLOAT16)
    return short_cast_loop<shunt_to_float16, shunt_from_float16>(from);
  if (dtype == SHUNT_BFLOAT16 || from == SHUNT_BFLOAT16)
    return short_cast_loop<shunt_to_bfloat16, shunt_from_bfloat16>(from);
  return visit_type_of_cast(from, [&]<class T>(T) {
    if (dtype == SHUNT_BOOL) return unary<uint8_t, T>([](T x) { return x != 0; });
    return visit_type_of_cast(dtype, []<class Result>(Result) { return cast_loop<Result, T>(); });
  });
}

template <class T, class Bits>
Loop real_loop(shunt_opcode opcode) {
  using Shared = Reals<T, Bits>;
  switch (opcode) {
    case SHUNT_OP_DIVIDE: return binary<T, T>([](T x, T y) { return x / y; });
    case SHUNT_OP_SQRT: return unary<T, T>([](T x) { return sqrt(x); });
    case SHUNT_OP_RSQRT: return unary<T, T>([](T x) { return 1 / sqrt(x); });
    case SHUNT_OP_ABS: return unary<T, T>([](T x) { return fabs(x); });
    case SHUNT_OP_FLOOR: return unary<T, T>([](T x) { return floor(x); });
    case SHUNT_OP_CEIL: return unary<T, T>([](T x) { return ceil(x); });
    case SHUNT_OP_TRUNC: return unary<T, T>([](T x) { return trunc(x); });
    case SHUNT_OP_ROUND: return unary<T, T>([](T x) { return rint(x); });
    case SHUNT_OP_COPYSIGN: return binary<T, T>([](T x, T y) { return copysign(x, y); });
    case SHUNT_OP_NEXTAFTER: return binary<T, T>([](T x, T y) { return nextafter(x, y); });
    case SHUNT_OP_FLOOR_DIVIDE: return binary<T, T>([](T x, T y) { return Shared::floor_divide(x, y); });
    case SHUNT_OP_REMAINDER: return binary<T, T>([](T x, T y) { return Shared::floor_remainder(x, y); });
    case SHUNT_OP_LGAMMA: return unary<T, T>([](T x) { return log_gamma(x); });
    case SHUNT_OP_TGAMMA: return unary<T, T>([](T x) { return static_cast<T>(__builtin_tgamma(x)); });
    case SHUNT_OP_FMA: return multiply_and_add<T>;
    case SHUNT_OP_UNIFORM: return draw<T, Shared::uniform>;
    case SHUNT_OP_NORMAL: return draw<T, Shared::normal>;
    default: return mathematical_loop_for(opcode, sizeof(T) == 4 ? SHUNT_FLOAT32 : SHUNT_FLOAT64);
  }
}

template <class T>
Loop integer_loop(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_AND: return binary<T, T>([](T x, T y) { return x & y; });
    case SHUNT_OP_OR: return binary<T, T>([](T x, T y) { return x | y; });
    case SHUNT_OP_XOR: return binary<T, T>([](T x, T y) { return x ^ y; });
    case SHUNT_OP_ABS: return unary<T, T>([](T x) { return x > 0 ? wrapping(x) : -wrapping(x); });
    default: break;
  }
  if constexpr (sizeof(T) > 1) {
    switch (opcode) {
      case SHUNT_OP_FLOOR_DIVIDE:
        return binary<T, T>([](T x, T y) { return Integers<T>::floor_divide(x, y); });
      case SHUNT_OP_REMAINDER:
        return binary<T, T>([](T x, T y) { return Integers<T>::floor_remainder(x, y); });
      case SHUNT_OP_POW: return binary<T, T>([](T x, T y) { return Integers<T>::power(x, y); });
      case SHUNT_OP_SHIFT_LEFT: return binary<T, T>([](T x, T y) { return Integers<T>::shift_left(x, y); });
      case SHUNT_OP_SHIFT_RIGHT: return binary<T, T>([](T x, T y) { return Integers<T>::shift_right(x, y); });
      default: break;
    }
  }
  return nullptr;
}

template <class T>
Loop typed_loop(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_ADD: return binary<T, T>([](T x, T y) { return wrapping(x) + wrapping(y); });
    case SHUNT_OP_SUBTRACT: return binary<T, T>([](T x, T y) { return wrapping(x) - wrapping(y); });
    case SHUNT_OP_MULTIPLY: return binary<T, T>([](T x, T y) { return wrapping(x) * wrapping(y); });
    case SHUNT_OP_NEGATIVE: return unary<T, T>([](T x) { return -wrapping(x); });
    case SHUNT_OP_MINIMUM: return binary<T, T>([](T x, T y) { return x < y || is_nan(x) ? x : y; });
    case SHUNT_OP_MAXIMUM: return binary<T, T>([](T x, T y) { return x > y || is_nan(x) ? x : y; });
    case SHUNT_OP_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x == y; });
    case SHUNT_OP_NOT_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x != y; });
    case SHUNT_OP_LESS: return binary<uint8_t, T>([](T x, T y) { return x < y; });
    case SHUNT_OP_LESS_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x <= y; });
    default: break;
  }
  if constexpr (!is_real<T>) {
    return integer_loop<T>(opcode);
  } else if constexpr (sizeof(T) == 4) {
    return real_loop<T, int32_t>(opcode);
  } else {
    return real_loop<T, int64_t>(opcode);
  }
}

}  // namespace

Loop loop_for(shunt_opcode opcode, shunt_dtype dtype, shunt_dtype from) {
  if (opcode == SHUNT_OP_CAST) return cast_loop(dtype, from);
  if (opcode == SHUNT_OP_RANDOM_BITS) return draw<int64_t, random_bits>;
  if (opcode == SHUNT_OP_MULTIPLY_HIGH) {
    return binary<int64_t, int64_t>(
        [](int64_t x, int64_t y) { return Integers<int64_t>::multiply_high(x, y); });
  }
  if (opcode == SHUNT_OP_WHERE || opcode == SHUNT_OP_GATHER || opcode == SHUNT_OP_STORE ||
      opcode == SHUNT_OP_SCALAR) {
    if (shunt_dtype_bytes(dtype) == 1) return moving_loop<uint8_t>(opcode);
    if (shunt_dtype_bytes(dtype) == 2) return moving_loop<uint16_t>(opcode);
    return visit_type(dtype, [&]<class T>(T) { return moving_loop<T>(opcode); });
  }
  const bool draws = opcode == SHUNT_OP_UNIFORM || opcode == SHUNT_OP_NORMAL;
  return visit_type(draws ? dtype : from, [&]<class T>(T) { return typed_loop<T>(opcode); });
}

#define SHUNT_TEXT(name) SHUNT_TEXT_EXPANDED(name)
#define SHUNT_TEXT_EXPANDED(name) #name
extern const InstructionSet loops{SHUNT_TEXT(SHUNT_ISA), loop_for, chain_loop_for, updating_loop_for,
                                  reducer_for,           pack,     unpack,         attend};

}  // namespace shunt::cpu::SHUNT_ISA
