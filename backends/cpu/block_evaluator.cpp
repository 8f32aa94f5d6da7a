#include "backends/cpu/block_evaluator.hpp"

#include <shunt/programs.hpp>

#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/elements.hpp"

namespace shunt::cpu {

// Each slot begins on a line of the cache, because a vector that straddles two is slower to load.
BlockEvaluator::BlockEvaluator(const BlockProgram& program, int64_t longest_block)
    : program_(program),
      slot_bytes_((static_cast<size_t>(longest_block) * sizeof(int64_t) / line_bytes + 1) * line_bytes),
      scratch_(std::make_unique_for_overwrite<std::byte[]>((program.slot_count_ * slot_bytes_) + line_bytes)),
      slots_(scratch_.get() + (-reinterpret_cast<uintptr_t>(scratch_.get()) % line_bytes)),
      values_(program.instructions_.size()),
      indices_(program.has_indices_ ? values_.size() : 0),
      links_(program.links_) {
  for (size_t index = 0; index < values_.size(); ++index) {
    const BlockProgram::Instruction& instruction = program.instructions_[index];
    const shunt_step& step = instruction.step;
    if (instruction.kind != BlockProgram::Instruction::Kind::uniform) continue;
    if (step.opcode == SHUNT_OP_SCALAR || step.opcode == SHUNT_OP_LITERAL) {
      const uint64_t bits = plugin::bits_of(program.kernel_, step);
      widest_instruction_set().pack(slot(index), &bits, {longest_block, 0}, shunt_dtype_bytes(step.dtype));
      values_[index].data = slot(index);
    } else {
      compute(index, longest_block, slot(index));
    }
    if (indices_.empty()) continue;
    if (step.dtype == SHUNT_INT64)
      indices_[index].add(longest_block, *static_cast<const int64_t*>(values_[index].data), 0);
    if (step.dtype == SHUNT_BOOL)
      indices_[index].add(longest_block, *static_cast<const uint8_t*>(values_[index].data), 0);
  }
}

void BlockEvaluator::evaluate(int64_t first, int64_t count, void* preferred_place) {
  using Kind = BlockProgram::Instruction::Kind;
  for (const size_t index : program_.to_run_) {
    const Kind kind = program_.instructions_[index].kind;
    if (kind == Kind::input) {
      load(index, first, count);
    } else if (kind == Kind::index) {
      find_index(index, first, count);
    } else {
      compute_step(index, count, preferred_place);
    }
  }
  data_of(program_.result_);
}

bool BlockEvaluator::evaluate_next_rows(int64_t rows, int64_t count, std::byte* place, int64_t pitch_bytes) {
  if (!program_.reads_rows_in_place_) return false;
  for (int64_t row = 0; row < rows; ++row) {
    place += pitch_bytes;
    for (const size_t index : program_.to_run_) {
      const BlockProgram::Instruction& instruction = program_.instructions_[index];
      if (instruction.kind == BlockProgram::Instruction::Kind::input) {
        values_[index].data = static_cast<const std::byte*>(values_[index].data) + instruction.pitch_bytes;
      } else {
        compute_step(index, count, place);
      }
    }
  }
  return true;
}

void BlockEvaluator::compute_step(size_t index, int64_t count, void* preferred_place) {
  void* place = index == program_.result_ && preferred_place != nullptr ? preferred_place : slot(index);
  if (program_.instructions_[index].kind == BlockProgram::Instruction::Kind::chain) {
    run_chain(index, count, place);
  } else if (indices_.empty() || !copy_runs(index, count, place)) {
    compute(index, count, place);
  }
}

const void* BlockEvaluator::data_of(size_t index) {
  const void*& data = values_[index].data;
  if (data != nullptr) return data;
  indices_[index].write(slot(index), program_.instructions_[index].step.dtype);
  return data = slot(index);
}

void BlockEvaluator::run_chain(size_t index, int64_t count, void* place) {
  const BlockProgram::Instruction& chain = program_.instructions_[index];
  for (size_t link = chain.first_link; link < chain.end_link; ++link)
    links_[link].operand = values_[program_.link_operands_[link]].data;
  chain.chain_loop(place, &links_[chain.first_link], links_.data() + chain.end_link, count,
                   program_.is_large_ && place != slot(index));
  values_[index].data = place;
}

void BlockEvaluator::find_index(size_t index, int64_t first, int64_t count) {
  const shunt_step& step = program_.instructions_[index].step;
  IndexRuns& found = indices_[index];
  values_[index].data = nullptr;
  if (step.opcode != SHUNT_OP_COUNTER) {
    const auto operand = [&](int which) {
      return &indices_[static_cast<size_t>(step.operands[step.operands[which] < 0 ? 0 : which])];
    };
    found.follow(step.opcode, count, {operand(0), operand(1), operand(2)});
    if (found.runs().empty()) compute(index, count, slot(index));
    return;
  }
  const Walk& walk = program_.sources_.walk_of(step);
  const Walk::Place& place = values_[index].cursor.move_to(walk, first);
  const int64_t origin = program_.kernel_.program->counters[step.operands[0]].offset;
  found.clear();
  bool fits = true;
  walk.for_each_plane(place, count, [&](int64_t /*done*/, int64_t offset, const Runs& runs) {
    for (int64_t run = 0; run < runs.count && fits; ++run)
      fits = found.add(runs.length, origin + offset + (run * runs.pitch), runs.stride);
  });
  if (fits) return;
  program_.sources_.read(step, place, count, slot(index));
  values_[index].data = slot(index);
}

/// For a gather or a selection by an index that is known as runs. False for any other step.
bool BlockEvaluator::copy_runs(size_t index, int64_t count, void* place) {
  const shunt_step& step = program_.instructions_[index].step;
  if (step.opcode != SHUNT_OP_GATHER && step.opcode != SHUNT_OP_WHERE) return false;
  const std::span<const IndexRuns::Run> runs = indices_[static_cast<size_t>(step.operands[0])].runs();
  if (runs.empty()) return false;
  const size_t bytes = shunt_dtype_bytes(step.dtype);
  values_[index].data = place;
  int64_t begin = 0;
  for (const auto [run_end, first, stride] : runs) {
    const int64_t end = std::min(run_end, count);
    const size_t skipped = static_cast<size_t>(begin) * bytes;
    if (step.opcode == SHUNT_OP_WHERE) {
      const void* chosen = data_of(static_cast<size_t>(step.operands[first != 0 ? 1 : 2]));
      std::memcpy(static_cast<std::byte*>(place) + skipped, static_cast<const std::byte*>(chosen) + skipped,
                  static_cast<size_t>(end - begin) * bytes);
    } else if (const void* from = element_of(program_.kernel_.inputs[step.operands[1]], first);
               runs.size() == 1 && stride == 1) {
      values_[index].data = from;
    } else {
      widest_instruction_set().pack(static_cast<std::byte*>(place) + skipped, from, {end - begin, stride},
                                    bytes);
    }
    begin = end;
  }
  return true;
}

const void* BlockEvaluator::result(size_t output, int32_t /*column*/) const {
  return values_[static_cast<size_t>(plugin::result_step(program_.kernel_, output))].data;
}

void BlockEvaluator::compute(size_t index, int64_t count, void* place) {
  const BlockProgram::Instruction& instruction = program_.instructions_[index];
  const shunt_step& step = instruction.step;
  std::array<const void*, 3> operands{};
  std::ranges::transform(plugin::steps_read_by(step), operands.begin(),
                         [&](int32_t operand) { return data_of(static_cast<size_t>(operand)); });
  if (step.opcode == SHUNT_OP_GATHER) operands[1] = element_of(program_.kernel_.inputs[step.operands[1]]);
  if (instruction.loop != nullptr) instruction.loop(place, operands.data(), count);
  values_[index].data = instruction.loop != nullptr ? place : operands[0];
}

// A block that is contiguous in the input is read where it lies.
void BlockEvaluator::load(size_t index, int64_t first, int64_t count) {
  const BlockProgram::Instruction& instruction = program_.instructions_[index];
  const shunt_tensor& input = program_.kernel_.inputs[instruction.step.operands[0]];
  const Walk& walk = program_.sources_.walk_of(instruction.step);
  Value& value = values_[index];
  const Walk::Place& place = value.cursor.move_to(walk, first);
  const bool is_one_run = walk.is_one_run(place, count);
  if (is_one_run && walk.stride() == 1) {
    value.data = element_of(input, place.offset);
    return;
  }
  value.data = slot(index);
  const bool may_serve_again = instruction.owns_slot && (is_one_run || walk.repeats_one_run());
  const int64_t inner_index = walk.stride() == 0 ? 0 : place.index[0];
  if (may_serve_again && value.offset == place.offset && value.inner_index == inner_index &&
      value.count >= count)
    return;
  value = {slot(index), place.offset, inner_index, may_serve_again ? count : 0, value.cursor};
  program_.sources_.read(instruction.step, place, count, slot(index));
}

}  // namespace shunt::cpu
