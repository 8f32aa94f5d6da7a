// A step visits its operands for one block and then leaves them, which hides them from the hardware's
// prefetcher. These loops ask for the next block as they go.
#include "backends/cpu/simd/lanes.hpp"

namespace shunt::cpu::SHUNT_ISA {
namespace {

constexpr uintptr_t bytes_ahead = 4096;
constexpr int64_t line_bytes = 64;

// It may point past the end, where asking does no harm.
void ask_for_what_follows(const void* place) {
  __builtin_prefetch(__builtin_bit_cast(const void*, reinterpret_cast<uintptr_t>(place) + bytes_ahead), 0, 2);
}

template <class T, class Function>
Loop streaming(Function /*function*/) {
  return [](void* result, const void* const* operands, int64_t count) {
    auto* __restrict out = static_cast<T*>(result);
    const auto* x = static_cast<const T*>(operands[0]);
    const auto* y = static_cast<const T*>(operands[1]);
    constexpr int64_t in_line = line_bytes / sizeof(T);
    int64_t i = 0;
    for (; i + in_line <= count; i += in_line) {
      ask_for_what_follows(x + i);
      ask_for_what_follows(y + i);
      ask_for_what_follows(out + i);
#pragma omp simd
      for (int64_t lane = 0; lane < in_line; ++lane) out[i + lane] = Function{}(x[i + lane], y[i + lane]);
    }
    for (; i < count; ++i) out[i] = Function{}(x[i], y[i]);
  };
}

template <class T>
Loop typed_loop(shunt_opcode opcode) {
  switch (opcode) {
    case SHUNT_OP_ADD: return streaming<T>([](T x, T y) { return x + y; });
    case SHUNT_OP_SUBTRACT: return streaming<T>([](T x, T y) { return x - y; });
    case SHUNT_OP_MULTIPLY: return streaming<T>([](T x, T y) { return x * y; });
    case SHUNT_OP_DIVIDE: return streaming<T>([](T x, T y) { return x / y; });
    default: return nullptr;
  }
}

}  // namespace

Loop streaming_loop_for(shunt_opcode opcode, shunt_dtype dtype) {
  if (dtype == SHUNT_FLOAT32) return typed_loop<float>(opcode);
  return dtype == SHUNT_FLOAT64 ? typed_loop<double>(opcode) : nullptr;
}

}  // namespace shunt::cpu::SHUNT_ISA
