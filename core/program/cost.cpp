#include "core/program/cost.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/program/opcodes.hpp"

namespace shunt {
namespace {

constexpr double usual_rounds = 32;
constexpr double share_before_a_break = 0.25;
constexpr double share_of_branches_taken = 0.5;

/// A typical value of an integer step. What comes from the data counts as nothing beside a known number.
std::optional<double> typical_value(std::span<const shunt_step> steps, std::span<const shunt_scalar> scalars,
                                    int32_t index, int depth_left = 6) {
  const auto& [opcode, dtype, operands] = steps[static_cast<size_t>(index)];
  if (depth_left == 0 || (dtype != SHUNT_INT32 && dtype != SHUNT_INT64)) return std::nullopt;
  if (opcode == SHUNT_OP_LITERAL) return operands[0];
  if (opcode == SHUNT_OP_SCALAR)
    return static_cast<double>(scalars[static_cast<size_t>(operands[0])].integer);
  const auto operand = [&](int which) {
    return typical_value(steps, scalars, operands[which], depth_left - 1);
  };
  if (opcode == SHUNT_OP_CAST) return operand(0);
  if (opcode == SHUNT_OP_LOOP) return operand(0).value_or(usual_rounds) / 2;
  if (opcode != SHUNT_OP_ADD && opcode != SHUNT_OP_SUBTRACT && opcode != SHUNT_OP_MINIMUM)
    return std::nullopt;
  const std::optional<double> x = operand(0);
  const std::optional<double> y = operand(1);
  if (!x || !y) return std::max(x, y) > usual_rounds ? std::max(x, y) : std::nullopt;
  if (opcode == SHUNT_OP_MINIMUM) return std::min(x, y);
  return opcode == SHUNT_OP_ADD ? *x + *y : *x - *y;
}

}  // namespace

ElementCost cost_of(std::span<const shunt_step> steps, std::span<const shunt_scalar> scalars) {
  struct Block {
    const shunt_step* opening;
    double flops = 0;
    double flops_in_sums = 0;
    bool breaks = false;
  };
  ElementCost cost;
  std::vector<Block> open;
  const auto add = [&](double flops, double in_sums) {
    (open.empty() ? cost.flops : open.back().flops) += flops;
    (open.empty() ? cost.flops_in_sums : open.back().flops_in_sums) += in_sums;
  };
  const auto rounds_of = [&](const Block& loop) {
    const auto [count, kind, unused] = loop.opening->operands;
    const shunt_opcode source = steps[static_cast<size_t>(count)].opcode;
    cost.has_loops = true;
    cost.is_a_guess =
        cost.is_a_guess || loop.breaks || (source != SHUNT_OP_SCALAR && source != SHUNT_OP_LITERAL);
    const double most = std::max(0.0, typical_value(steps, scalars, count).value_or(usual_rounds));
    if (kind == SHUNT_LOOP_BOUNDED) return std::min(most, usual_rounds);
    return loop.breaks ? std::ceil(most * share_before_a_break) : most;
  };
  for (const shunt_step& step : steps) {
    if (opens_a_block(step.opcode)) open.push_back({&step});
    add(step.opcode == SHUNT_OP_VARIABLE ? std::abs(step.operands[1]) : info_of(step.opcode).flops, 0);
    if (step.opcode == SHUNT_OP_BREAK) {
      std::find_if(open.rbegin(), open.rend(), [](const Block& block) {
        return block.opening->opcode == SHUNT_OP_LOOP;
      })->breaks = true;
    }
    if (step.opcode != SHUNT_OP_END) continue;
    const Block ended = open.back();
    open.pop_back();
    const bool is_loop = ended.opening->opcode == SHUNT_OP_LOOP;
    const double times = is_loop ? rounds_of(ended) : share_of_branches_taken;
    const bool sums = is_loop && ended.opening->operands[1] == SHUNT_LOOP_OF_SUMS;
    add(times * ended.flops, times * (sums ? ended.flops : ended.flops_in_sums));
  }
  return cost;
}

}  // namespace shunt
