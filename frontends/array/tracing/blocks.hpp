#pragma once

#include <functional>
#include <map>
#include <source_location>
#include <string>

#include "core/bodies/body.hpp"

namespace shunt {

class Trace;

/// The loops and branches of a lambda, and the mistakes that plain C++ can make in them.
///
/// A plain variable that changes in a body would keep its first value in every round. So the body runs a
/// second time, into a block of its own, which must do what the first does and is then dropped.
class Blocks {
 public:
  explicit Blocks(Trace& trace) : trace_(trace) {}

  /// These two give the opening step. `place` is where the program has the loop.
  StepId begin_loop(StepId count, shunt_loop_kind kind, bool may_repeat, const std::source_location& place);
  StepId begin_branch(StepId condition);
  /// Gives the block into which the body is to run again, or -1.
  StepId end(StepId block);
  /// Throws if a loop inside it has not ended.
  void require_innermost(StepId block) const;

  /// Throws if there is no loop to leave, or if this break stands in a C++ loop, which it cannot leave.
  void check_break(const std::source_location& place);

  /// Whether what is being traced will be dropped.
  [[nodiscard]] bool is_in_second_pass() const;
  [[nodiscard]] size_t dropped_steps() const { return dropped_steps_; }

 private:
  using Site = std::tuple<std::string_view, uint32_t, uint32_t>;
  struct Block {
    StepId opening;
    bool is_loop;
    bool needs_second_pass;
    size_t complaints_before;
    std::string_view function;
    /// The call stacks of the breaks that the first pass has met.
    std::map<Site, std::vector<std::vector<void*>>> breaks;

    // In the second pass.
    StepId first_opening = -1;
    std::vector<std::function<std::string(int64_t)>> first_complaints;
    size_t dropped_before = 0;
  };

  StepId begin_second_pass(Block& block);
  void require_equal_passes(const Block& block);

  Trace& trace_;
  std::vector<Block> open_;
  size_t dropped_steps_ = 0;
};

}  // namespace shunt
