#include "backends/cpu/lanes/lane_program.hpp"

#include <shunt/plugin.hpp>
#include <shunt/programs.hpp>

#include "backends/cpu/dispatch.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/lanes/step_facts.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using Instruction = LaneProgram::Instruction;
using Kind = Instruction::Kind;
using Place = LaneProgram::Place;

// With so few elements, it is the rounds of their sums that fill the lanes.
bool runs_elements_alone(const shunt_program& program) {
  constexpr int64_t most_elements = 48;
  constexpr double least_flops = 4096;
  return plugin::elements_of(program, 0, program.rank) <= most_elements &&
         program.element_flops >= least_flops &&
         std::ranges::any_of(plugin::steps_of(program), plugin::is_a_loop_of_sums);
}

class Assembler {
 public:
  explicit Assembler(LaneProgram& program)
      : out_(program),
        steps_(plugin::steps_of(*program.kernel.program)),
        facts_(facts_of(*program.kernel.program)),
        cells_(steps_.size()),
        freed_after_(steps_.size()) {
    out_.places.resize(steps_.size());
  }

  void run() && {
    for (int32_t id = 0; id < std::ssize(steps_); ++id) {
      place(id);
      emit(id);
      if (facts_[id].is_uniform && facts_[id].needs_lanes) fill(out_.places[id], id);
      free_slots_.insert(free_slots_.end(), freed_after_[id].begin(), freed_after_[id].end());
    }
  }

 private:
  size_t take(size_t bytes) {
    const size_t alignment = bytes >= line_bytes ? line_bytes : sizeof(int64_t);
    const size_t offset = (out_.memory_bytes + alignment - 1) / alignment * alignment;
    out_.memory_bytes = offset + bytes;
    return offset;
  }

  void place(int32_t id) {
    const StepFacts& facts = facts_[id];
    const size_t bytes = shunt_dtype_bytes(steps_[id].dtype);
    const auto lanes = static_cast<size_t>(out_.lanes);
    Place& place = out_.places[id];
    if (facts.is_uniform) place = cells_[id] = {take(sizeof(int64_t))};
    if (facts.stands_for >= 0) {
      place = out_.places[facts.stands_for];
    } else if (const int32_t length = plugin::array_length(steps_[id])) {
      place = {take(static_cast<size_t>(length) * lanes * bytes), bytes};
    } else if (facts.needs_lanes) {
      if (free_slots_.empty()) free_slots_.push_back(take(lanes * sizeof(int64_t)));
      place = {free_slots_.back(), bytes};
      free_slots_.pop_back();
      freed_after_[facts.last_use].push_back(place.offset);
    }
  }

  void add(Kind kind, int32_t id, Place result, const std::array<Place, 4>& operands = {},
           Loop loop = nullptr) {
    out_.instructions.push_back({kind, id, loop, result, operands});
  }

  static Loop moving_loop(shunt_opcode opcode, shunt_dtype dtype) {
    return widest_instruction_set().loop_for(opcode, dtype, dtype);
  }

  void fill(Place lanes, int32_t id) {
    add(Kind::apply, id, lanes, {cells_[id]}, moving_loop(SHUNT_OP_SCALAR, steps_[id].dtype));
  }

  /// The operands are the store's, with the term in place of the value, and any second factor at the end.
  void add_update(int32_t store, std::array<Place, 4> operands) {
    const shunt_step& sum = steps_[steps_[store].operands[1]];
    const int32_t term = sum.operands[1];
    const bool multiplies = facts_[term].absorbed_by == store;
    operands[1] = out_.places[multiplies ? steps_[term].operands[0] : term];
    if (multiplies) operands[3] = out_.places[steps_[term].operands[1]];
    const Loop loop = widest_instruction_set().updating_loop_for(sum.opcode, sum.dtype, multiplies);
    if (loop == nullptr) throw plugin::Failure(SHUNT_BAD_KERNEL, "no loop for a sum of this type");
    add(Kind::update, store, operands[0], operands, loop);
  }

  void emit(int32_t id) {
    const shunt_step& step = steps_[id];
    const bool is_uniform = facts_[id].is_uniform;
    if (facts_[id].stands_for >= 0 || facts_[id].absorbed_by >= 0) return;
    std::array<Place, 4> operands{};
    for (size_t i = 0; const int32_t operand : plugin::steps_read_by(step)) {
      const bool takes_one = facts_[operand].is_uniform && (is_uniform || takes_one_element(step, i));
      operands[i++] = takes_one ? cells_[operand] : out_.places[operand];
    }
    const Place result = is_uniform ? cells_[id] : out_.places[id];
    switch (step.opcode) {
      case SHUNT_OP_SCALAR:
      case SHUNT_OP_LITERAL: return add(Kind::constant, id, result);
      case SHUNT_OP_INPUT:
      case SHUNT_OP_COUNTER: return add(Kind::read, id, result);
      case SHUNT_OP_VARIABLE: return add(Kind::copy, id, result, operands);
      case SHUNT_OP_LOAD: return add(step.operands[1] < 0 ? Kind::copy : Kind::load, id, result, operands);
      case SHUNT_OP_STORE:
        if (facts_[step.operands[1]].absorbed_by == id) return add_update(id, operands);
        return add(Kind::store, id, operands[0], operands, moving_loop(step.opcode, step.dtype));
      case SHUNT_OP_BREAK: return add(Kind::leave, id, {}, operands);
      case SHUNT_OP_REPORT: return add(Kind::report, id, {}, operands);
      case SHUNT_OP_LOOP:
      case SHUNT_OP_IF:
        open_.push_back(out_.instructions.size());
        out_.depth = std::max(out_.depth, open_.size());
        if (step.opcode == SHUNT_OP_IF) return add(Kind::branch, id, {}, operands);
        return add(out_.lanes == 1 && plugin::is_a_loop_of_sums(step) ? Kind::sum : Kind::loop, id, result,
                   operands);
      case SHUNT_OP_END:
        out_.instructions[open_.back()].end = out_.instructions.size();
        open_.pop_back();
        return add(Kind::end, id, {});
      default:
        add(is_uniform ? Kind::apply_once : Kind::apply, id, result, operands,
            loop_of(*out_.kernel.program, step));
        if (step.opcode == SHUNT_OP_GATHER)
          out_.instructions.back().table = element_of(out_.kernel.inputs[step.operands[1]]);
    }
  }

  LaneProgram& out_;
  std::span<const shunt_step> steps_;
  std::vector<StepFacts> facts_;
  std::vector<Place> cells_;
  std::vector<size_t> free_slots_;
  std::vector<std::vector<size_t>> freed_after_;
  std::vector<size_t> open_;
};

}  // namespace

// More lanes share the cost of dispatching a step. Fewer wait less for the slowest of them, keep their arrays
// in the cache, and leave work for every core.
int64_t LaneProgram::block_for(const shunt_kernel& kernel) {
  const shunt_program& program = *kernel.program;
  if (runs_elements_alone(program)) return 1;
  constexpr int64_t most_array_bytes = int64_t{256} << 10;
  constexpr int64_t fewest_lanes = 8;
  int64_t array_bytes = 0;
  bool loops = false;
  for (const shunt_step& step : plugin::steps_of(program)) {
    array_bytes += plugin::array_length(step) * static_cast<int64_t>(shunt_dtype_bytes(step.dtype));
    loops = loops || step.opcode == SHUNT_OP_LOOP;
  }
  // A reduction must be cut in the same way on any number of cores.
  const int64_t enough_blocks = program.reduction == SHUNT_REDUCE_NONE ? 2 * core_count() : 32;
  const int64_t elements = plugin::elements_of(program, 0, program.rank);
  int64_t lanes = loops ? Mask::most_lanes / 2 : Mask::most_lanes;
  while (lanes > fewest_lanes &&
         (lanes * array_bytes > most_array_bytes || (loops && lanes * enough_blocks > elements)))
    lanes /= 2;
  return lanes;
}

LaneProgram::LaneProgram(const shunt_kernel& its_kernel, int rotation)
    : kernel(its_kernel), sources(its_kernel, rotation), lanes(block_for(its_kernel)) {
  Assembler(*this).run();
}

}  // namespace shunt::cpu
