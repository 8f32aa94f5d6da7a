#include <array>
#include <map>
#include <ranges>
#include <set>

#include "core/program/passes.hpp"
#include "core/program/tracer.hpp"

namespace shunt {
namespace {

constexpr StepId none = Tracer::none;

/// A variable of the trace, and for an array that is split, one of its elements.
using Place = std::pair<StepId, int32_t>;

class Tidier {
 public:
  explicit Tidier(const Body& traced) : traced_(traced), stays_whole_(traced.steps.size()) {
    find_whole_arrays();
    find_stores();
  }

  Body run() && {
    const std::vector<StepId> results = traced_.transfer([&](const shunt_step& step) {
      const StepId placed = place(step);
      ++next_;
      return placed;
    });
    Body body;
    std::vector<StepId> numbers(made_.size());
    for (const StepId id : open_.front().order) {
      if (made_[id].is_overwritten) continue;
      numbers[id] = static_cast<StepId>(body.steps.size());
      for (StepId& operand : steps_read_by(body.steps.emplace_back(made_[id].step)))
        operand = numbers[operand];
    }
    for (const StepId result : results) body.results.push_back(numbers[result]);
    return body;
  }

 private:
  struct Made {
    shunt_step step;
    size_t depth;
    bool is_constant = false;
    bool is_overwritten = false;
  };
  struct Block {
    StepId traced_opening = none;
    std::vector<StepId> order;
    std::map<std::array<int32_t, 5>, StepId> computed;
    std::map<Place, StepId> values;
    std::map<Place, StepId> unseen_stores;  ///< no loop, branch or break has come since
  };

  [[nodiscard]] static StepId index_operand(const shunt_step& access) {
    return access.operands[access.opcode == SHUNT_OP_LOAD ? 1 : 2];
  }
  [[nodiscard]] Place place_of(const shunt_step& access) const {
    const StepId index = index_operand(access);
    return {access.operands[0], index == none ? 0 : traced_.steps[index].operands[0]};
  }

  void find_whole_arrays() {
    for (const StepId result : traced_.results) stays_whole_[result] = true;
    for (size_t id = 0; id < traced_.steps.size(); ++id) {
      const shunt_step& step = traced_.steps[id];
      if (step.opcode == SHUNT_OP_VARIABLE && step.operands[1] > Tracer::longest_array_to_split)
        stays_whole_[id] = true;
      if (step.opcode != SHUNT_OP_LOAD && step.opcode != SHUNT_OP_STORE) continue;
      const StepId index = index_operand(step);
      if (index != none && traced_.steps[index].opcode != SHUNT_OP_LITERAL)
        stays_whole_[step.operands[0]] = true;
    }
  }

  void find_stores() {
    std::vector<StepId> open;
    for (StepId id = 0; const shunt_step& step : traced_.steps) {
      if (opens_a_block(step.opcode)) open.push_back(id);
      if (step.opcode == SHUNT_OP_END) open.pop_back();
      if (step.opcode == SHUNT_OP_STORE && !stays_whole_[step.operands[0]]) {
        for (const StepId block : open) stored_in_[block].insert(place_of(step));
      }
      ++id;
    }
  }

  StepId append(const shunt_step& step, size_t depth) {
    made_.push_back({step, depth});
    return open_[depth].order.emplace_back(static_cast<StepId>(made_.size()) - 1);
  }
  StepId append(const shunt_step& step) { return append(step, open_.size() - 1); }

  /// `step` has the new operands.
  StepId place(const shunt_step& step) {
    const shunt_step& traced = traced_.steps[next_];
    switch (step.opcode) {
      case SHUNT_OP_RESULT: return step.operands[0];
      case SHUNT_OP_VARIABLE: return stays_whole_[next_] ? append(step) : declare(step);
      case SHUNT_OP_LOAD: return stays_whole_[traced.operands[0]] ? append(step) : load(place_of(traced));
      case SHUNT_OP_STORE:
        return stays_whole_[traced.operands[0]] ? append(step) : store(place_of(traced), step);
      case SHUNT_OP_REPORT: return append(step);
      case SHUNT_OP_END: return end(step);
      case SHUNT_OP_BREAK:
      case SHUNT_OP_LOOP:
      case SHUNT_OP_IF:
        open_.back().unseen_stores.clear();
        if (opens_a_block(step.opcode)) open_.push_back({next_});
        return append(step);
      default: return compute(step);
    }
  }

  StepId declare(const shunt_step& step) {
    for (int32_t element = 0; element < std::max(step.operands[1], 1); ++element) {
      variables_[{next_, element}] = append({SHUNT_OP_VARIABLE, step.dtype, {step.operands[0], none, none}});
      open_.back().values[{next_, element}] = step.operands[0];
    }
    return none;
  }

  StepId load(const Place& place) {
    const StepId variable = variables_.at(place);
    for (size_t depth = open_.size() - 1;; --depth) {
      Block& block = open_[depth];
      if (const auto known = block.values.find(place); known != block.values.end()) return known->second;
      if (depth == made_[variable].depth || stored_in_[block.traced_opening].contains(place)) {
        return block.values[place] =
                   append({SHUNT_OP_LOAD, made_[variable].step.dtype, {variable, none, none}}, depth);
      }
    }
  }

  StepId store(const Place& place, const shunt_step& step) {
    Block& block = open_.back();
    const StepId made = append({SHUNT_OP_STORE, step.dtype, {variables_.at(place), step.operands[1], none}});
    if (const auto earlier = block.unseen_stores.find(place); earlier != block.unseen_stores.end())
      made_[earlier->second].is_overwritten = true;
    block.values[place] = step.operands[1];
    return block.unseen_stores[place] = made;
  }

  StepId end(const shunt_step& step) {
    const StepId made = append(step);
    const Block ended = std::move(open_.back());
    open_.pop_back();
    Block& outer = open_.back();
    outer.order.insert(outer.order.end(), ended.order.begin(), ended.order.end());
    for (const Place& place : stored_in_[ended.traced_opening]) outer.values.erase(place);
    return made;
  }

  // A step stays in a branch, which may be there to spare it, unless it is the same for all elements.
  StepId compute(const shunt_step& step) {
    const std::array key{step.opcode, step.dtype, step.operands[0], step.operands[1], step.operands[2]};
    for (const Block& block : open_) {
      if (const auto equal = block.computed.find(key); equal != block.computed.end()) return equal->second;
    }
    size_t depth = 0;
    bool is_constant = step.opcode != SHUNT_OP_INPUT && step.opcode != SHUNT_OP_COUNTER;
    for (const StepId operand : steps_read_by(step)) {
      depth = std::max(depth, made_[operand].depth);
      is_constant = is_constant && made_[operand].is_constant;
    }
    const bool may_leave_branches = is_constant || steps_read_by(step).empty();
    for (size_t inner = depth + 1; inner < open_.size() && !may_leave_branches; ++inner) {
      if (traced_.steps[open_[inner].traced_opening].opcode == SHUNT_OP_IF) depth = inner;
    }
    const StepId made = open_[depth].computed[key] = append(step, depth);
    made_[made].is_constant = is_constant;
    return made;
  }

  const Body& traced_;
  StepId next_ = 0;
  std::vector<bool> stays_whole_;
  std::map<StepId, std::set<Place>> stored_in_;  ///< by block, the inner ones included
  std::map<Place, StepId> variables_;
  std::vector<Made> made_;
  std::vector<Block> open_{1};
};

}  // namespace

Body tidied(const Body& traced) { return Tidier(traced).run(); }

}  // namespace shunt
