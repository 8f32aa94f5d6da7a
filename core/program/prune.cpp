#include "core/program/passes.hpp"

namespace shunt {

Body pruned(const Body& body) {
  // A step needs its operands and its block, a block its end, a loop its breaks, and a variable its stores.
  std::vector<std::vector<StepId>> also_needs(body.steps.size());
  std::vector<StepId> wanted = body.results;
  std::vector<StepId> blocks;
  std::vector<StepId> loops;
  for (StepId id = 0; const shunt_step& step : body.steps) {
    if (!blocks.empty()) also_needs[id].push_back(blocks.back());
    if (opens_a_block(step.opcode)) blocks.push_back(id);
    switch (step.opcode) {
      case SHUNT_OP_REPORT: wanted.push_back(id); break;
      case SHUNT_OP_STORE: also_needs[step.operands[0]].push_back(id); break;
      case SHUNT_OP_LOOP: loops.push_back(id); break;
      case SHUNT_OP_BREAK: also_needs[loops.back()].push_back(id); break;
      case SHUNT_OP_END:
        also_needs[blocks.back()].push_back(id);
        if (!loops.empty() && loops.back() == blocks.back()) loops.pop_back();
        blocks.pop_back();
        break;
      default: break;
    }
    ++id;
  }

  std::vector<bool> is_needed(body.steps.size());
  while (!wanted.empty()) {
    const StepId id = wanted.back();
    wanted.pop_back();
    if (is_needed[id]) continue;
    is_needed[id] = true;
    for (const StepId operand : steps_read_by(body.steps[id])) wanted.push_back(operand);
    wanted.insert(wanted.end(), also_needs[id].begin(), also_needs[id].end());
  }

  Body kept;
  size_t next = 0;
  kept.results = body.transfer([&](const shunt_step& step) {
    if (is_needed[next++]) kept.steps.push_back(step);
    return static_cast<StepId>(kept.steps.size()) - 1;
  });
  return kept;
}

}  // namespace shunt
