#include "backends/cpu/block_evaluator.hpp"

#include <span>

#include "backends/cpu/element_types.hpp"

namespace shunt::cpu {
namespace {

bool reads_steps(const shunt_step& step) {
  return step.opcode != SHUNT_OP_INPUT && step.opcode != SHUNT_OP_SCALAR;
}

std::vector<size_t> last_uses(std::span<const shunt_step> steps) {
  std::vector<size_t> last(steps.size(), steps.size());
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!reads_steps(steps[index])) continue;
    for (const int32_t operand : steps[index].operands) {
      if (operand >= 0) last[static_cast<size_t>(operand)] = index;
    }
  }
  return last;
}

template <size_t Bytes>
void gather(std::byte* to, const std::byte* from, int64_t stride, int64_t count) {
  constexpr auto bytes = static_cast<int64_t>(Bytes);
  if (stride == 0) {
    std::array<std::byte, Bytes> value;
    std::memcpy(&value, from, Bytes);
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + (i * bytes), &value, Bytes);
  } else {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + (i * bytes), from + (i * stride * bytes), Bytes);
  }
}

}  // namespace

BlockProgram::BlockProgram(const shunt_kernel& kernel, int rotation) : scalars_(kernel.scalars) {
  for (int32_t i = 0; i < kernel.input_count; ++i) add_input(kernel.inputs[i], rotation);

  const std::span steps(kernel.program->steps, static_cast<size_t>(kernel.program->step_count));
  std::vector<size_t> last_use = last_uses(steps);
  std::vector<size_t> free_slots;
  for (size_t index = 0; index < steps.size(); ++index) {
    const shunt_step& step = steps[index];
    // A scalar is written once for all blocks, so it shares its slot with nothing.
    if (free_slots.empty() || step.opcode == SHUNT_OP_SCALAR) free_slots.push_back(slot_count_++);
    instructions_.push_back(
        {step, reads_steps(step) ? loop_for(*kernel.program, step) : nullptr, free_slots.back()});
    free_slots.pop_back();
    if (!reads_steps(step)) continue;
    for (const int32_t operand : step.operands) {
      const auto earlier = static_cast<size_t>(operand);
      if (operand < 0 || last_use[earlier] != index || steps[earlier].opcode == SHUNT_OP_SCALAR) continue;
      free_slots.push_back(instructions_[earlier].slot);
      last_use[earlier] = steps.size();  // x * x frees it once
    }
  }
}

void BlockProgram::add_input(const shunt_tensor& tensor, int rotation) {
  const size_t bytes = shunt_dtype_bytes(tensor.dtype);
  Input input{
      reinterpret_cast<const std::byte*>(tensor.buffer) + (tensor.offset * static_cast<int64_t>(bytes)),
      bytes};
  for (int i = tensor.rank - 1; i >= 0; --i) {
    const int axis = (i + rotation) % tensor.rank;
    if (!input.axes.empty() && tensor.strides[axis] == input.axes.back().extent * input.axes.back().stride) {
      input.axes.back().extent *= tensor.shape[axis];
    } else {
      input.axes.push_back({tensor.shape[axis], tensor.strides[axis]});
    }
  }
  if (input.axes.empty()) input.axes.push_back({1, 1});
  inputs_.push_back(std::move(input));
}

BlockEvaluator::BlockEvaluator(const BlockProgram& program, int64_t longest_block)
    : program_(program),
      slot_words_(static_cast<size_t>(longest_block)),
      scratch_(std::make_unique_for_overwrite<int64_t[]>(program.slot_count_ * slot_words_)),
      values_(program.instructions_.size()) {
  for (size_t index = 0; index < values_.size(); ++index) {
    const BlockProgram::Instruction& instruction = program.instructions_[index];
    if (instruction.step.opcode != SHUNT_OP_SCALAR) continue;
    const shunt_scalar scalar = program.scalars_[instruction.step.operands[0]];
    visit_type(instruction.step.dtype, [&]<class T>(T) {
      const T value = std::is_integral_v<T> ? static_cast<T>(scalar.integer) : static_cast<T>(scalar.real);
      std::fill_n(static_cast<T*>(slot(instruction.slot)), longest_block, value);
    });
    values_[index] = slot(instruction.slot);
  }
}

const void* BlockEvaluator::evaluate(int64_t first, int64_t count, void* preferred_place) {
  for (size_t index = 0; index < values_.size(); ++index) {
    const auto& [step, loop, slot_index] = program_.instructions_[index];
    void* place =
        index + 1 == values_.size() && preferred_place != nullptr ? preferred_place : slot(slot_index);
    if (step.opcode == SHUNT_OP_INPUT) {
      values_[index] = load(program_.inputs_[static_cast<size_t>(step.operands[0])], first, count, place);
    } else if (loop != nullptr) {
      Operands operands{};
      for (size_t i = 0; i < operands.size() && step.operands[i] >= 0; ++i) {
        operands[i] = values_[static_cast<size_t>(step.operands[i])];
      }
      loop(place, operands, count);
      values_[index] = place;
    }
  }
  return values_.back();
}

// A block that is contiguous in the input is read where it lies.
const void* BlockEvaluator::load(const BlockProgram::Input& input, int64_t first, int64_t count,
                                 void* scratch) {
  const auto bytes = static_cast<int64_t>(input.element_bytes);
  const BlockProgram::Axis& inner = input.axes.front();
  std::array<int64_t, SHUNT_MAX_RANK> index{};
  int64_t offset = 0;
  for (size_t axis = 0; axis < input.axes.size(); ++axis) {
    index[axis] = first % input.axes[axis].extent;
    first /= input.axes[axis].extent;
    offset += index[axis] * input.axes[axis].stride;
  }
  if (inner.stride == 1 && index[0] + count <= inner.extent) return input.data + (offset * bytes);

  auto* copy_run = gather<1>;
  if (bytes > 1) copy_run = bytes == 4 ? gather<4> : gather<8>;
  for (int64_t done = 0; done < count;) {
    const int64_t run = std::min(count - done, inner.extent - index[0]);
    copy_run(static_cast<std::byte*>(scratch) + (done * bytes), input.data + (offset * bytes), inner.stride,
             run);
    done += run;
    offset -= index[0] * inner.stride;
    index[0] = 0;
    for (size_t axis = 1; axis < input.axes.size(); ++axis) {
      offset += input.axes[axis].stride;
      if (++index[axis] < input.axes[axis].extent) break;
      offset -= index[axis] * input.axes[axis].stride;
      index[axis] = 0;
    }
  }
  return scratch;
}

}  // namespace shunt::cpu
