#pragma once

#include <shunt/kernel.h>

#include <algorithm>
#include <map>
#include <vector>

#include "core/program/opcodes.hpp"

namespace shunt {

/// The index of a step in its list.
using StepId = int32_t;

/// What a map does for one element, in the steps of a fused program. Its inputs, tables and scalars are
/// numbered by whoever traced it.
struct Body {
  /// In all the arrays of a kernel. Each thread of a device has its own.
  static constexpr int64_t most_array_elements = 4096;

  std::vector<shunt_step> steps;
  std::vector<StepId> results;

  [[nodiscard]] bool has(shunt_opcode opcode) const {
    return std::ranges::find(steps, opcode, &shunt_step::opcode) != steps.end();
  }

  [[nodiscard]] int64_t array_elements() const {
    int64_t elements = 0;
    for (const shunt_step& step : steps)
      elements += step.opcode == SHUNT_OP_VARIABLE ? std::max(step.operands[1], 0) : 0;
    return elements;
  }

  /// Of a result that is an array variable, or else 0.
  [[nodiscard]] int64_t row_length(size_t result) const {
    const shunt_step& step = steps[static_cast<size_t>(results[result])];
    return step.opcode == SHUNT_OP_VARIABLE ? step.operands[1] : 0;
  }

  /// The items that steps with this opcode name in that operand, which is renumbered to match from `first`
  /// on.
  template <class Item>
  std::vector<Item> keep_used(shunt_opcode opcode, size_t operand, const std::vector<Item>& all,
                              size_t first = 0) {
    std::vector<Item> used;
    std::map<int32_t, int32_t> numbers;
    for (shunt_step& step : steps) {
      if (step.opcode != opcode) continue;
      int32_t& number = step.operands[operand];
      const auto [found, is_new] = numbers.try_emplace(number, first + used.size());
      if (is_new) used.push_back(all[static_cast<size_t>(number)]);
      number = found->second;
    }
    return used;
  }

  /// Gives each step to `place`, with its operands renumbered. That returns the step's number in another
  /// list. Returns the results' numbers there.
  template <class Placer>
  std::vector<StepId> transfer(const Placer& place) const {
    std::vector<StepId> moved;
    moved.reserve(steps.size());
    for (shunt_step step : steps) {
      for (StepId& operand : steps_read_by(step)) operand = moved[static_cast<size_t>(operand)];
      moved.push_back(place(step));
    }
    std::vector<StepId> found = results;
    for (StepId& result : found) result = moved[static_cast<size_t>(result)];
    return found;
  }
};

}  // namespace shunt
