#pragma once

#include <map>
#include <shunt/dtype.hpp>

#include "core/program/body.hpp"

namespace shunt {

/// Writes down a body as plain code would run it. It trusts its caller with types and with the nesting.
class Tracer {
 public:
  static constexpr StepId none = -1;
  /// An array up to this long becomes single variables if only literals index it.
  static constexpr int32_t longest_array_to_split = 64;

  StepId add(shunt_opcode opcode, DType dtype, StepId first = none, StepId second = none,
             StepId third = none);
  StepId literal(DType dtype, int32_t value) { return add(SHUNT_OP_LITERAL, dtype, value); }
  /// For a step that has the type of its first operand.
  StepId apply(shunt_opcode opcode, StepId first, StepId second = none) {
    return add(opcode, type_of(first), first, second);
  }
  StepId cast(StepId value, DType dtype);

  StepId variable(StepId initial, int32_t length = none) { return apply(SHUNT_OP_VARIABLE, initial, length); }
  StepId load(StepId variable, StepId index = none) { return apply(SHUNT_OP_LOAD, variable, index); }
  void store(StepId variable, StepId value, StepId index = none);
  /// The two arrays have one length and one type.
  void copy(StepId to, StepId from);
  /// For a variable that starts as a literal of its own, and has not been used.
  void retype(StepId variable, DType dtype);

  /// Gives the number of the round.
  StepId begin_loop(StepId count, shunt_loop_kind kind = SHUNT_LOOP_PLAIN);
  StepId begin_if(StepId condition);
  void end();
  /// Undoes the steps from this one on, which are whole blocks. Their numbers stay taken, and their scalars
  /// can still be used. The steps can then be compared, but not finished.
  void drop_steps_from(StepId first);
  /// The opening steps, outermost first.
  [[nodiscard]] const std::vector<StepId>& open_blocks() const { return open_; }

  /// Also counts it among the element's mistakes. Gives the step that stores the count.
  StepId report(StepId code);
  /// The condition, or false if the element has reported something so far.
  StepId unless_reported(StepId condition);

  /// Notes that a step's values lie from 0 to just below `end`.
  void promise(StepId value, int64_t end) { ends_[value] = end; }
  /// The index, which is int64, or 0 where it is not below `extent`. There the program reports `code()`. A
  /// promise for the index spares the test.
  template <class Code>
  StepId guard(StepId index, StepId extent, int64_t extent_now, const Code& code) {
    const StepId zero = literal(int64, 0);
    const StepId is_outside = apply(SHUNT_OP_OR, add(SHUNT_OP_LESS, boolean, index, zero),
                                    add(SHUNT_OP_LESS_EQUAL, boolean, extent, index));
    begin_if(is_outside);
    const StepId count = report(code());
    end();
    guards_.push_back({count, add(SHUNT_OP_WHERE, int64, is_outside, zero, index), extent_now});
    return guards_.back().safe;
  }

  [[nodiscard]] DType type_of(StepId step) const { return static_cast<DType>(at(step).dtype); }
  /// Whether the block that it stands in is still open, and whether that is the innermost.
  [[nodiscard]] bool is_visible(StepId step) const;
  [[nodiscard]] bool is_in_innermost_block(StepId step) const {
    return blocks_[index_of(step)] == innermost();
  }
  [[nodiscard]] const std::vector<shunt_step>& steps() const { return steps_; }
  [[nodiscard]] size_t size() const { return steps_.size(); }

  /// Every block has ended.
  Body finish(std::vector<StepId> results) &&;

 private:
  struct Guard {
    StepId count;  ///< the report comes next
    StepId safe;
    int64_t extent;
  };

  static constexpr shunt_step unused_step{SHUNT_OP_LITERAL, SHUNT_INT64, {0, none, none}};

  static size_t index_of(StepId step) { return static_cast<size_t>(step); }
  [[nodiscard]] const shunt_step& at(StepId step) const { return steps_[index_of(step)]; }
  [[nodiscard]] StepId innermost() const { return open_.empty() ? none : open_.back(); }
  void drop_needless_guards();

  std::vector<shunt_step> steps_;
  std::vector<StepId> blocks_;  ///< the opening step of the one that each step stands in
  std::vector<StepId> open_;
  std::map<StepId, int64_t> ends_;
  std::vector<Guard> guards_;
  bool has_reports_ = false;
  /// What `unless_reported` gave before any report. Until the end, its steps do not depend on earlier blocks.
  std::vector<StepId> needless_tests_;
  StepId mistakes_ = variable(literal(int32, 0));  ///< a count, since a loop of sums may add to that
};

}  // namespace shunt
