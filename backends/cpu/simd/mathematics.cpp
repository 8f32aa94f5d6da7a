// glibc's libmvec has vector forms of its functions, which treat special values as the scalar ones do.
#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {

// clang-format off
#define SHUNT_FUNCTIONS(ONE, TWO) \
  ONE(EXP, exp) ONE(EXPM1, expm1) ONE(LOG, log) ONE(LOG1P, log1p) ONE(LOG2, log2) ONE(LOG10, log10) \
  ONE(SIN, sin) ONE(COS, cos) ONE(TAN, tan) ONE(ASIN, asin) ONE(ACOS, acos) ONE(ATAN, atan) \
  ONE(SINH, sinh) ONE(COSH, cosh) ONE(TANH, tanh) ONE(ASINH, asinh) ONE(ACOSH, acosh) ONE(ATANH, atanh) \
  ONE(ERF, erf) ONE(ERFC, erfc) TWO(ATAN2, atan2) TWO(HYPOT, hypot) TWO(POW, pow)
// clang-format on

#ifdef SHUNT_LIBMVEC_DOUBLES
using FloatLanes = Floats;
using DoubleLanes = Doubles;
#define SHUNT_ONE(opcode, name)                                 \
  Floats name(Floats) asm(SHUNT_LIBMVEC_FLOATS "v_" #name "f"); \
  Doubles name(Doubles) asm(SHUNT_LIBMVEC_DOUBLES "v_" #name);
#define SHUNT_TWO(opcode, name)                                          \
  Floats name(Floats, Floats) asm(SHUNT_LIBMVEC_FLOATS "vv_" #name "f"); \
  Doubles name(Doubles, Doubles) asm(SHUNT_LIBMVEC_DOUBLES "vv_" #name);
#else
using FloatLanes = float;
using DoubleLanes = double;
#define SHUNT_ONE(opcode, name)                                 \
  static float name(float x) { return __builtin_##name##f(x); } \
  static double name(double x) { return __builtin_##name(x); }
#define SHUNT_TWO(opcode, name)                                             \
  static float name(float x, float y) { return __builtin_##name##f(x, y); } \
  static double name(double x, double y) { return __builtin_##name(x, y); }
#endif
SHUNT_FUNCTIONS(SHUNT_ONE, SHUNT_TWO)

namespace {

// The last few elements go through the vector form too, so that a value does not depend on its place.
template <class T, class Lanes, class Function, size_t... Operand>
void apply(void* result, const void* const* operands, int64_t count) {
  constexpr auto width = static_cast<int64_t>(sizeof(Lanes) / sizeof(T));
  const auto at = [&](size_t operand, int64_t i) { return static_cast<const T*>(operands[operand]) + i; };
  int64_t i = 0;
  for (; i + width <= count; i += width) {
    const Lanes values = Function{}(load<Lanes>(at(Operand, i))...);
    memcpy(static_cast<T*>(result) + i, &values, sizeof values);
  }
  if (i == count) return;
  const auto padded = [&](const T* rest) {
    T lanes[width];
    for (int64_t lane = 0; lane < width; ++lane) lanes[lane] = rest[i + lane < count ? lane : 0];
    return load<Lanes>(lanes);
  };
  const Lanes values = Function{}(padded(at(Operand, i))...);
  memcpy(static_cast<T*>(result) + i, &values, static_cast<size_t>(count - i) * sizeof(T));
}

template <size_t... Operand, class Function>
Loop loop_of(shunt_dtype dtype, Function /*function*/) {
  return dtype == SHUNT_FLOAT32 ? apply<float, FloatLanes, Function, Operand...>
                                : apply<double, DoubleLanes, Function, Operand...>;
}

}  // namespace

Loop mathematical_loop_for(shunt_opcode opcode, shunt_dtype dtype) {
#define SHUNT_CASE_OF_ONE(opcode, name) \
  case SHUNT_OP_##opcode: return loop_of<0>(dtype, [](auto x) { return name(x); });
#define SHUNT_CASE_OF_TWO(opcode, name) \
  case SHUNT_OP_##opcode: return loop_of<0, 1>(dtype, [](auto x, auto y) { return name(x, y); });
  switch (opcode) {
    SHUNT_FUNCTIONS(SHUNT_CASE_OF_ONE, SHUNT_CASE_OF_TWO)
    default: return nullptr;
  }
}

}  // namespace shunt::cpu::SHUNT_ISA
