#include "backends/cpu/loops.hpp"

#include <cmath>

#include "backends/cpu/element_types.hpp"

namespace shunt::cpu {
namespace {

template <class Result, class T, class Function>
Loop unary(Function /*function*/) {
  return [](void* result, const Operands& operands, int64_t count) {
    auto* __restrict out = static_cast<Result*>(result);
    const auto* x = static_cast<const T*>(operands[0]);
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(Function{}(x[i]));
  };
}

template <class Result, class T, class Function>
Loop binary(Function /*function*/) {
  return [](void* result, const Operands& operands, int64_t count) {
    auto* __restrict out = static_cast<Result*>(result);
    const auto* x = static_cast<const T*>(operands[0]);
    const auto* y = static_cast<const T*>(operands[1]);
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(Function{}(x[i], y[i]));
  };
}

template <class T>
void select(void* result, const Operands& operands, int64_t count) {
  auto* __restrict out = static_cast<T*>(result);
  const auto* condition = static_cast<const uint8_t*>(operands[0]);
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(operands[1])[i];
    const T if_false = static_cast<const T*>(operands[2])[i];
    out[i] = condition[i] != 0 ? if_true : if_false;
  }
}

template <class T>
Loop cast_loop(shunt_dtype result) {
  if (result == SHUNT_BOOL) return unary<uint8_t, T>([](T x) { return x != 0; });
  return visit_type(result, []<class Result>(Result) { return unary<Result, T>([](T x) { return x; }); });
}

template <class T>
Loop floating_loop(shunt_opcode opcode) {
  if constexpr (std::is_floating_point_v<T>) {
    switch (opcode) {
      case SHUNT_OP_DIVIDE: return binary<T, T>([](T x, T y) { return x / y; });
      case SHUNT_OP_EXP: return unary<T, T>([](T x) { return std::exp(x); });
      case SHUNT_OP_LOG: return unary<T, T>([](T x) { return std::log(x); });
      case SHUNT_OP_SQRT: return unary<T, T>([](T x) { return std::sqrt(x); });
      case SHUNT_OP_ERF: return unary<T, T>([](T x) { return std::erf(x); });
      default: break;
    }
  }
  throw plugin::Failure(SHUNT_BAD_KERNEL, "no loop for opcode " + std::to_string(opcode) + " on this type");
}

template <class T>
Loop typed_loop(const shunt_step& step) {
  switch (step.opcode) {
    case SHUNT_OP_CAST: return cast_loop<T>(step.dtype);
    case SHUNT_OP_WHERE: return select<T>;
    case SHUNT_OP_ADD: return binary<T, T>([](T x, T y) { return wrapping(x) + wrapping(y); });
    case SHUNT_OP_SUBTRACT: return binary<T, T>([](T x, T y) { return wrapping(x) - wrapping(y); });
    case SHUNT_OP_MULTIPLY: return binary<T, T>([](T x, T y) { return wrapping(x) * wrapping(y); });
    case SHUNT_OP_NEGATIVE: return unary<T, T>([](T x) { return -wrapping(x); });
    case SHUNT_OP_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x == y; });
    case SHUNT_OP_NOT_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x != y; });
    case SHUNT_OP_LESS: return binary<uint8_t, T>([](T x, T y) { return x < y; });
    case SHUNT_OP_LESS_EQUAL: return binary<uint8_t, T>([](T x, T y) { return x <= y; });
    default: return floating_loop<T>(step.opcode);
  }
}

}  // namespace

Loop loop_for(const shunt_program& program, const shunt_step& step) {
  const shunt_dtype dtype =
      step.opcode == SHUNT_OP_WHERE ? step.dtype : program.steps[step.operands[0]].dtype;
  return visit_type(dtype, [&]<class T>(T) { return typed_loop<T>(step); });
}

}  // namespace shunt::cpu
