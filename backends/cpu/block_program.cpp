#include "backends/cpu/block_program.hpp"

#include <shunt/programs.hpp>

#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/index_runs.hpp"

namespace shunt::cpu {
namespace {

// Fewer elements are likely to lie in a cache already.
constexpr int64_t fewest_to_stream = int64_t{1} << 20;

bool may_be_a_link(const shunt_step& step) {
  return step.opcode >= SHUNT_OP_ADD && step.opcode <= SHUNT_OP_DIVIDE &&
         (step.dtype == SHUNT_FLOAT32 || step.dtype == SHUNT_FLOAT64);
}

ChainLink::Kind link_for(shunt_opcode opcode, bool total_comes_first) {
  switch (opcode) {
    case SHUNT_OP_ADD: return ChainLink::add;
    case SHUNT_OP_MULTIPLY: return ChainLink::multiply;
    case SHUNT_OP_SUBTRACT: return total_comes_first ? ChainLink::subtract : ChainLink::subtract_from;
    default: return total_comes_first ? ChainLink::divide : ChainLink::divide_into;
  }
}

}  // namespace

BlockProgram::BlockProgram(const shunt_kernel& kernel, int rotation)
    : kernel_(kernel),
      sources_(kernel, rotation),
      result_(static_cast<size_t>(plugin::result_step(kernel, 0))),
      is_large_(plugin::elements_of(*kernel.program, 0, kernel.program->rank) >= fewest_to_stream),
      reads_rows_in_place_(kernel.program->rank > 1 && kernel.program->counter_count == 0 &&
                           kernel.output_count == 1) {
  const shunt_program& program = *kernel.program;
  instructions_.reserve(static_cast<size_t>(program.step_count));
  for (const shunt_step& step : plugin::steps_of(program)) {
    Instruction instruction{step, kind_of(step)};
    for (const int32_t operand : plugin::steps_read_by(step)) {
      Instruction& earlier = instructions_[static_cast<size_t>(operand)];
      ++earlier.uses;
      if (step.opcode == SHUNT_OP_RESULT) earlier.owns_slot = true;
    }
    // What a broadcast has filled in often serves the next block too.
    const Walk* walk = step.opcode == SHUNT_OP_INPUT ? &sources_.walk_of(step) : nullptr;
    instruction.owns_slot = instruction.kind == Instruction::Kind::uniform ||
                            (walk != nullptr && (walk->stride() == 0 || walk->repeats_one_run()));
    if (!plugin::steps_read_by(step).empty() && step.opcode != SHUNT_OP_RESULT)
      instruction.loop = loop_of(program, step);
    if (walk != nullptr && reads_rows_in_place_) {
      const shunt_tensor& input = kernel.inputs[step.operands[0]];
      reads_rows_in_place_ = input.strides[input.rank - 1] == 1;
      instruction.pitch_bytes =
          input.strides[input.rank - 2] * static_cast<int64_t>(shunt_dtype_bytes(input.dtype));
    }
    has_indices_ = has_indices_ || instruction.kind == Instruction::Kind::index;
    instructions_.push_back(instruction);
  }
  links_.reserve(instructions_.size());
  link_operands_.reserve(instructions_.size());
  for (size_t index = instructions_.size(); index-- > 0;) {
    if (instructions_[index].kind == Instruction::Kind::other && may_be_a_link(instructions_[index].step))
      form_chain(index);
  }
  assign_slots();
}

auto BlockProgram::kind_of(const shunt_step& step) const -> Instruction::Kind {
  using enum Instruction::Kind;
  if (step.opcode == SHUNT_OP_INPUT) return input;
  if (step.opcode == SHUNT_OP_COUNTER) return index;
  bool is_uniform = true;
  bool is_an_index = IndexRuns::can_follow(step.opcode);
  for (const int32_t operand : plugin::steps_read_by(step)) {
    const Instruction& earlier = instructions_[static_cast<size_t>(operand)];
    is_uniform = is_uniform && earlier.kind == uniform;
    is_an_index = is_an_index && (earlier.kind == index || earlier.kind == uniform) &&
                  (earlier.step.dtype == SHUNT_INT64 || earlier.step.dtype == SHUNT_BOOL);
  }
  if (is_uniform) return uniform;
  return is_an_index ? index : other;
}

bool BlockProgram::streams(size_t index) const {
  const shunt_step& step = instructions_[index].step;
  return is_large_ && step.opcode == SHUNT_OP_INPUT && sources_.walk_of(step).stride() == 1 &&
         !sources_.walk_of(step).repeats_one_run();
}

// From its last step backwards, through the operands that nothing else uses.
void BlockProgram::form_chain(size_t last) {
  // Every operand stays in the cache until the chain runs.
  constexpr size_t most_links = 16;
  const size_t first = links_.size();
  const auto add = [&](ChainLink::Kind kind, int32_t operand) {
    link_operands_.push_back(static_cast<size_t>(operand));
    links_.push_back({kind, streams(link_operands_.back()), nullptr,
                      instructions_[link_operands_.back()].kind == Instruction::Kind::uniform});
  };
  const auto may_join = [&](int32_t operand) {
    const Instruction& earlier = instructions_[static_cast<size_t>(operand)];
    return earlier.kind == Instruction::Kind::other && earlier.uses == 1 && may_be_a_link(earlier.step) &&
           links_.size() - first < most_links;
  };
  for (size_t index = last;;) {
    const shunt_step& step = instructions_[index].step;
    const bool total_comes_first = may_join(step.operands[0]) || !may_join(step.operands[1]);
    const int32_t total = step.operands[total_comes_first ? 0 : 1];
    add(link_for(step.opcode, total_comes_first), step.operands[total_comes_first ? 1 : 0]);
    if (!may_join(total)) {
      add(ChainLink::start, total);
      break;
    }
    index = static_cast<size_t>(total);
    instructions_[index].kind = Instruction::Kind::link;
  }
  std::ranges::reverse(std::span(links_.data(), links_.size()).subspan(first));
  std::ranges::reverse(std::span(link_operands_.data(), link_operands_.size()).subspan(first));
  Instruction& chain = instructions_[last];
  chain.kind = Instruction::Kind::chain;
  chain.chain_loop = widest_instruction_set().chain_loop_for(chain.step.dtype);
  chain.first_link = first;
  chain.end_link = links_.size();
}

void BlockProgram::assign_slots() {
  PerStep<size_t> free_slots;
  free_slots.reserve(instructions_.size());
  to_run_.reserve(instructions_.size());
  const auto count_use = [&](size_t operand) {
    Instruction& earlier = instructions_[operand];
    if (--earlier.uses == 0 && !earlier.owns_slot) free_slots.push_back(earlier.slot);
  };
  for (size_t index = 0; index < instructions_.size(); ++index) {
    Instruction& instruction = instructions_[index];
    if (instruction.kind == Instruction::Kind::link) continue;
    if (instruction.kind != Instruction::Kind::uniform &&
        (instruction.step.opcode != SHUNT_OP_RESULT || kernel_.output_count != 1))
      to_run_.push_back(index);
    if (free_slots.empty() || instruction.owns_slot) {
      instruction.slot = slot_count_++;
    } else {
      instruction.slot = free_slots.back();
      free_slots.pop_back();
    }
    for (size_t link = instruction.first_link; link < instruction.end_link; ++link)
      count_use(link_operands_[link]);
    if (instruction.kind == Instruction::Kind::chain) continue;
    for (const int32_t operand : plugin::steps_read_by(instruction.step))
      count_use(static_cast<size_t>(operand));
  }
}

}  // namespace shunt::cpu
