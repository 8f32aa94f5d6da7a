#pragma once

#include <map>
#include <source_location>
#include <string_view>

#include "core/base/stopwatch.hpp"
#include "core/program/body.hpp"
#include "frontends/array/tracing/outline.hpp"

namespace shunt {

class Trace;

/// Why a lambda is called: see calls.cpp.
enum class Purpose : uint8_t {
  check,        ///< it runs the bodies that the outline chooses, and loops twice
  every_round,  ///< it runs every body, and loops to their end or as far as its steps and its time last
  reference,    ///< it runs each body once, but draws as a check does
  kernel,
};

/// How often a loop runs, if no `break_if` leaves it.
struct RoundCount {
  int64_t least = 0;
  int64_t most = INT64_MAX;
};

/// The loops and branches of one call of a lambda, and how often each body runs.
///
/// A later pass goes into a block of its own, which must do what the first does and is then dropped.
class Blocks {
 public:
  Blocks(Trace& trace, Outline& outline, Purpose purpose);

  /// These three give the block into which the body is to run next, or -1. `place` is where the program has
  /// the loop.
  StepId begin_loop(StepId count, shunt_loop_kind kind, RoundCount rounds, const std::source_location& place);
  StepId begin_branch(StepId condition, uint64_t site);
  StepId end(StepId block);
  /// Throws if a loop inside it has not ended.
  void require_innermost(StepId block) const;

  /// Throws if there is no loop to leave, or if this break stands in a C++ loop, which it cannot leave.
  void check_break(const std::source_location& place);

  /// The number of a draw that takes none from its generator, which was made at that tick. It is the same in
  /// every call, whatever bodies were skipped, and another in each round if the generator is from before
  /// them.
  uint64_t stand_in_draw(uint64_t generator_made);

  [[nodiscard]] const std::vector<StepId>& skipped() const { return skipped_; }
  [[nodiscard]] bool has_repeated() const { return has_repeated_; }
  [[nodiscard]] bool passes_differ() const { return passes_differ_; }

 private:
  using Site = std::tuple<std::string_view, uint32_t, uint32_t>;
  struct Pass {
    Outline::Block* block;
    StepId opening = -1;
    bool is_loop = false;
    bool repeats = false;
    int64_t rounds_left = 1;
    size_t steps_before = 0;
    Seconds seconds_before = 0;
    std::string_view function;
    size_t inner_blocks = 0;
    uint64_t draws = 0;
    size_t skips_before = 0;
    std::vector<StepId> unset_before;
    /// The call stacks of the breaks that it has met.
    std::map<Site, std::vector<std::vector<void*>>> breaks;

    // Of a later pass.
    StepId first_opening = -1;
    uint64_t tick = 0;
  };

  Outline::Block& next_block(uint64_t site, bool is_optional);
  StepId begin(Pass pass, bool may_repeat);
  void skip(const Pass& pass);
  [[nodiscard]] bool open_passes_are_alike() const;
  size_t steps_kept();
  [[nodiscard]] Seconds seconds_not_charged() const { return stopwatch_.elapsed() - seconds_charged_; }
  [[nodiscard]] bool has_another_round(Pass& ended);
  StepId begin_next_pass(Pass& pass);

  Trace& trace_;
  Outline& outline_;
  Purpose purpose_;
  std::vector<Pass> open_;       ///< the first is the lambda's own
  std::vector<StepId> skipped_;  ///< but for those that are dropped
  Stopwatch stopwatch_;
  Seconds seconds_charged_ = 0;
  size_t steps_dropped_ = 0;
  size_t tables_counted_ = 0;
  size_t steps_for_tables_ = 0;
  size_t skips_ = 0;
  bool has_repeated_ = false;
  bool passes_differ_ = false;
};

}  // namespace shunt
