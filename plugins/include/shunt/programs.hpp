// Reading the fused programs and array operations of <shunt/kernel.h>.
#pragma once

#include <shunt/kernel.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

namespace shunt::plugin {

constexpr int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }

constexpr bool is_short(shunt_dtype dtype) { return dtype == SHUNT_FLOAT16 || dtype == SHUNT_BFLOAT16; }
constexpr bool is_narrow_integer(shunt_dtype dtype) {
  return dtype == SHUNT_INT8 || dtype == SHUNT_UINT8 || dtype == SHUNT_INT16;
}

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
  return {step.operands, static_cast<size_t>(shunt_steps_read(&step))};
}

/// SHUNT_REPORT_NONE if the program is too short to have that member.
inline int32_t report_of(const shunt_program& program) {
  return program.size > offsetof(shunt_program, report) ? program.report : SHUNT_REPORT_NONE;
}

inline int64_t most_table_elements_of(const shunt_program& program) {
  return program.size > offsetof(shunt_program, most_table_elements) ? program.most_table_elements
                                                                     : INT64_MAX;
}

/// The outputs but for the report.
inline std::span<const shunt_tensor> results_of(const shunt_kernel& kernel) {
  const std::span<const shunt_tensor> all = outputs_of(kernel);
  return all.first(all.size() - (report_of(*kernel.program) != SHUNT_REPORT_NONE ? 1 : 0));
}

/// The step whose value goes into this output.
inline int32_t result_step(const shunt_kernel& kernel, size_t output) {
  const auto index = kernel.program->step_count - static_cast<int32_t>(results_of(kernel).size() - output);
  const shunt_step& step = kernel.program->steps[index];
  return step.opcode == SHUNT_OP_RESULT ? step.operands[0] : index;
}

constexpr bool is_a_statement(const shunt_step& step) {
  return step.opcode >= SHUNT_OP_VARIABLE && step.opcode <= SHUNT_OP_REPORT;
}
inline bool has_statements(const shunt_program& program) {
  return std::ranges::any_of(steps_of(program), is_a_statement);
}

constexpr bool is_a_loop_of_sums(const shunt_step& step) {
  return step.opcode == SHUNT_OP_LOOP && step.operands[1] == SHUNT_LOOP_OF_SUMS;
}

/// The variables that a loop of sums adds to.
inline std::vector<int32_t> sums_of(const shunt_program& program, int32_t loop) {
  std::vector<int32_t> sums;
  for (int32_t index = shunt_end_of_block(program.steps, loop); index > loop; --index) {
    const shunt_step& step = program.steps[index];
    if (step.opcode == SHUNT_OP_STORE && step.operands[0] < loop &&
        std::ranges::count(sums, step.operands[0]) == 0)
      sums.push_back(step.operands[0]);
  }
  return sums;
}

/// 0 unless the step is an array variable.
constexpr int32_t array_length(const shunt_step& step) {
  return step.opcode == SHUNT_OP_VARIABLE ? std::max(step.operands[1], 0) : 0;
}

/// The earliest SHUNT_PROGRAM_VERSION that has all that the kernel's program uses.
inline int32_t program_version_of(const shunt_kernel& kernel) {
  const std::span<const shunt_tensor> results = results_of(kernel);
  for (size_t i = 0; i < results.size() && results.size() > 1 && results[i].rank > 0; ++i) {
    const int32_t row = array_length(kernel.program->steps[result_step(kernel, i)]);
    if (row == 0 && results[i].strides[results[i].rank - 1] != 1) return 3;
  }
  if (std::ranges::max(steps_of(*kernel.program), {}, &shunt_step::opcode).opcode > SHUNT_OP_REPORT) return 3;
  if (std::ranges::any_of(steps_of(*kernel.program), is_narrow_integer, &shunt_step::dtype)) return 2;
  const auto is_later = [](const shunt_step& step) { return step.opcode > SHUNT_OP_NORMAL; };
  const bool stores_several = kernel.program->reduction == SHUNT_REDUCE_NONE && kernel.output_count > 1;
  return stores_several || std::ranges::any_of(steps_of(*kernel.program), is_later) ? 1 : 0;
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

/// Of a SHUNT_OP_SCALAR or a SHUNT_OP_LITERAL.
inline uint64_t bits_of(const shunt_kernel& kernel, const shunt_step& step) {
  const int32_t number = step.operands[0];
  if (step.opcode == SHUNT_OP_SCALAR) return bits_of(kernel.scalars[number], step.dtype);
  const bool is_whole = step.dtype == SHUNT_BOOL || step.dtype == SHUNT_INT32 || step.dtype == SHUNT_INT64 ||
                        is_narrow_integer(step.dtype);
  return bits_of(
      is_whole ? shunt_scalar{.integer = number} : shunt_scalar{.real = static_cast<double>(number)},
      step.dtype);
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
