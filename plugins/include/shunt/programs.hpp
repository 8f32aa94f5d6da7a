// Reading the fused programs and array operations of <shunt/kernel.h>.
#pragma once

#include <shunt/kernel.h>

#include <bit>
#include <span>

namespace shunt::plugin {

constexpr int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }

constexpr bool is_short(shunt_dtype dtype) { return dtype == SHUNT_FLOAT16 || dtype == SHUNT_BFLOAT16; }

inline std::span<const shunt_tensor> inputs_of(const shunt_kernel& kernel) {
  return {kernel.inputs, static_cast<size_t>(kernel.input_count)};
}
inline std::span<const shunt_tensor> outputs_of(const shunt_kernel& kernel) {
  return {kernel.outputs, static_cast<size_t>(kernel.output_count)};
}
inline std::span<const shunt_step> steps_of(const shunt_program& program) {
  return {program.steps, static_cast<size_t>(program.step_count)};
}
inline std::span<const shunt_tensor> counters_of(const shunt_program& program) {
  return {program.counters, static_cast<size_t>(program.counter_count)};
}

/// Those of its operands that are earlier steps.
inline std::span<const int32_t> steps_read_by(const shunt_step& step) {
  if (step.opcode == SHUNT_OP_INPUT || step.opcode == SHUNT_OP_SCALAR || step.opcode == SHUNT_OP_COUNTER)
    return {};
  if (step.opcode == SHUNT_OP_GATHER || step.operands[1] < 0) return {step.operands, 1};
  return {step.operands, step.operands[2] < 0 ? 2U : 3U};
}

/// Before any reduction.
inline shunt_dtype result_type_of(const shunt_program& program) { return steps_of(program).back().dtype; }

inline int64_t elements_of(const shunt_program& program, int first_axis, int end_axis) {
  int64_t count = 1;
  for (int axis = first_axis; axis < end_axis; ++axis) count *= program.shape[axis];
  return count;
}

/// The first bytes of the result hold the scalar as an element of that type.
inline uint64_t bits_of(shunt_scalar scalar, shunt_dtype dtype) {
  static_assert(std::endian::native == std::endian::little);
  switch (dtype) {
    case SHUNT_FLOAT16: return shunt_to_float16(shunt_round_to_odd(scalar.real));
    case SHUNT_BFLOAT16: return shunt_to_bfloat16(shunt_round_to_odd(scalar.real));
    case SHUNT_FLOAT32: return shunt_bits_of_float(static_cast<float>(scalar.real));
    default: return std::bit_cast<uint64_t>(scalar);
  }
}

/// The operands of SHUNT_OPERATION_DECODE_ATTENTION.
struct Attention {
  /// An input with an element for each sequence, or else one number for all.
  struct Span {
    const shunt_tensor* each;
    int64_t all;
  };

  explicit Attention(const shunt_kernel& kernel)
      : q(kernel.inputs[0]),
        sinks(kernel.inputs[1]),
        window(kernel.inputs[2]),
        compressed(kernel.inputs[3]),
        out(kernel.outputs[0]) {
    const shunt_tensor* next = kernel.inputs + 4;
    int mode = 0;
    for (Span* span : {&start, &window_length, &compressed_length}) {
      *span = {kernel.modes[mode] == 'Y' ? next++ : nullptr, kernel.scalars[mode].integer};
      ++mode;
    }
    if (kernel.modes[mode] == 'Y') mask = next;
  }

  const shunt_tensor &q, &sinks, &window, &compressed, &out;
  Span start{}, window_length{}, compressed_length{};
  const shunt_tensor* mask = nullptr;
  int64_t sequences = q.shape[0], heads = q.shape[1], width = q.shape[2];
};

}  // namespace shunt::plugin
