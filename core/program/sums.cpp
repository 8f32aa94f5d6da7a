#include <array>
#include <map>
#include <set>

#include "core/program/passes.hpp"

namespace shunt {
namespace {

constexpr StepId nothing = -1;

size_t end_of(const Body& body, size_t opening) {
  return static_cast<size_t>(shunt_end_of_block(body.steps.data(), static_cast<StepId>(opening)));
}

/// The variables from before the loop that it changes. Empty if one of them could not be a sum.
std::set<StepId> carried_by(const Body& body, size_t loop, size_t end) {
  std::set<StepId> carried;
  for (size_t id = loop + 1; id < end; ++id) {
    const shunt_step& step = body.steps[id];
    if (step.opcode != SHUNT_OP_STORE || step.operands[0] > static_cast<StepId>(loop)) continue;
    if (step.operands[2] != nothing || shunt_dtype_bytes(step.dtype) < 4) return {};
    carried.insert(step.operands[0]);
  }
  return carried;
}

bool breaks(const Body& body, size_t loop, size_t end) {
  for (size_t id = loop + 1; id < end; ++id) {
    if (body.steps[id].opcode == SHUNT_OP_BREAK) return true;
    if (body.steps[id].opcode == SHUNT_OP_LOOP) id = end_of(body, id);
  }
  return false;
}

// Follows each running total from where it is loaded. Terms may join it, but it may go only back to its
// variable.
bool only_adds(const Body& body, size_t loop) {
  const size_t end = end_of(body, loop);
  const std::set<StepId> carried = carried_by(body, loop, end);
  if (carried.empty() || breaks(body, loop, end)) return false;
  std::map<StepId, StepId> totals;
  const auto total_in = [&](StepId step) {
    const auto found = totals.find(step);
    return found == totals.end() ? nothing : found->second;
  };
  for (size_t id = loop + 1; id < end; ++id) {
    const shunt_step& step = body.steps[id];
    std::array<StepId, 3> in{nothing, nothing, nothing};
    std::ranges::transform(steps_read_by(step), in.begin(), total_in);
    const bool is_access = step.opcode == SHUNT_OP_LOAD || step.opcode == SHUNT_OP_STORE;
    const StepId variable = is_access && carried.contains(step.operands[0]) ? step.operands[0] : nothing;
    const StepId total = std::max(variable, std::ranges::max(in));
    if (total == nothing) continue;
    const bool keeps_it_a_sum = (step.opcode == SHUNT_OP_LOAD && variable != nothing) ||
                                (step.opcode == SHUNT_OP_STORE && variable != nothing && in[1] == variable) ||
                                (step.opcode == SHUNT_OP_ADD && std::min(in[0], in[1]) == nothing) ||
                                (step.opcode == SHUNT_OP_SUBTRACT && in[1] == nothing) ||
                                (step.opcode == SHUNT_OP_WHERE && in[1] == in[2]);
    if (!keeps_it_a_sum) return false;
    totals[static_cast<StepId>(id)] = total;
  }
  return true;
}

}  // namespace

void mark_loops_of_sums(Body& body) {
  for (size_t id = 0; id < body.steps.size(); ++id) {
    shunt_step& step = body.steps[id];
    if (step.opcode == SHUNT_OP_LOOP && only_adds(body, id)) step.operands[1] = SHUNT_LOOP_OF_SUMS;
  }
}

}  // namespace shunt
