#include "core/bodies/comparison.hpp"

#include <bit>
#include <map>
#include <set>

namespace shunt {
namespace {

std::vector<StepId> effects_of(std::span<const shunt_step> steps, StepId opening) {
  std::vector<StepId> effects;
  for (StepId id = opening, end = shunt_end_of_block(steps.data(), opening); id <= end; ++id) {
    const shunt_opcode opcode = steps[id].opcode;
    if (opens_a_block(opcode) || opcode == SHUNT_OP_END || opcode == SHUNT_OP_STORE ||
        opcode == SHUNT_OP_BREAK || opcode == SHUNT_OP_REPORT)
      effects.push_back(id);
  }
  return effects;
}

/// Follows pairs of steps back through their operands.
class BlockMatcher {
 public:
  BlockMatcher(std::span<const shunt_step> steps, std::span<const shunt_scalar> scalars, StepId first_block)
      : steps_(steps), scalars_(scalars), first_block_(first_block) {}

  bool match(StepId one, StepId other) {
    pending_ = {{one, other}};
    while (!pending_.empty()) {
      const auto [a, b] = pending_.back();
      pending_.pop_back();
      if (!match_alone(a, b)) return false;
    }
    return true;
  }

  std::set<std::pair<int32_t, int32_t>> tables;

 private:
  bool match_alone(StepId one, StepId other) {
    const shunt_step& a = steps_[one];
    const shunt_step& b = steps_[other];
    if (a.opcode != b.opcode || a.dtype != b.dtype) return false;
    if (a.opcode == SHUNT_OP_LITERAL) return a.operands[0] == b.operands[0];
    if (a.opcode == SHUNT_OP_SCALAR)
      return std::bit_cast<int64_t>(scalars_[a.operands[0]]) ==
             std::bit_cast<int64_t>(scalars_[b.operands[0]]);
    if (one < first_block_ || other < first_block_) return one == other;
    if (const auto known = partners_.find(one); known != partners_.end()) return known->second == other;
    if (partners_.contains(other)) return false;
    partners_[one] = other;
    partners_[other] = one;
    if (shunt_is_a_draw(a.opcode) != 0) return true;

    const int steps_read = shunt_steps_read(&a);
    if (steps_read != shunt_steps_read(&b)) return false;
    for (int i = 0; i < steps_read; ++i) pending_.emplace_back(a.operands[i], b.operands[i]);
    if (a.opcode != SHUNT_OP_GATHER)
      return std::equal(a.operands + steps_read, std::end(a.operands), b.operands + steps_read);
    if (a.operands[1] != b.operands[1]) tables.emplace(a.operands[1], b.operands[1]);
    return true;
  }

  std::span<const shunt_step> steps_;
  std::span<const shunt_scalar> scalars_;
  StepId first_block_;
  std::map<StepId, StepId> partners_;
  std::vector<std::pair<StepId, StepId>> pending_;
};

}  // namespace

std::optional<std::vector<std::pair<int32_t, int32_t>>> match_blocks(std::span<const shunt_step> steps,
                                                                     std::span<const shunt_scalar> scalars,
                                                                     StepId first, StepId second) {
  BlockMatcher matcher(steps, scalars, first);
  if (!std::ranges::equal(effects_of(steps, first), effects_of(steps, second),
                          [&](StepId one, StepId other) { return matcher.match(one, other); }))
    return std::nullopt;
  return std::vector(matcher.tables.begin(), matcher.tables.end());
}

}  // namespace shunt
