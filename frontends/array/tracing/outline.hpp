#pragma once

#include <deque>
#include <optional>
#include <shunt/dtype.hpp>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt {

/// The loops and branches that the calls of one lambda have met, and which of them each check runs.
///
/// The first check skips every body that an element could skip. The next ones run each of those alone, so
/// that it meets plain state that the others have not changed. The last ones run all, or all but one, which
/// shows what a body leaves to another in the next round, and a change that another body undoes.
class Outline {
 public:
  struct Block {
    Block* outer = nullptr;
    size_t number = 0;
    uint64_t site = 0;  ///< the same for the blocks that an unrolled loop makes from one line, and never 0
    std::vector<Block*> inner;
    /// An element may not get to the end of its body even once.
    bool is_optional = false;
    int64_t most_rounds = 1;
    size_t repeated_steps = 0;  ///< in the check of every round
    Seconds repeated_seconds = 0;
    bool has_a_break = false;
    bool has_repeated = false;
    bool has_repeated_whole = false;  ///< with nothing skipped inside
    bool is_waiting = false;
    int chosen_in = 0;     ///< the last such check, counted from 1
    int first_run_in = 0;  ///< 0 until then
    /// The types that it gives to the unset variables from before it, by their positions from the newest.
    std::vector<std::pair<size_t, DType>> types;
  };

  Block& lambda() { return blocks_.front(); }
  /// The one in that position, which is new if it is the first after those known.
  Block& inner(Block& outer, size_t position, uint64_t site, bool is_optional);

  /// Whether this check runs the body. If none has, a later one will.
  bool runs(Block& block);
  /// Whether this check could learn something from a second round of a loop that it runs.
  [[nodiscard]] bool is_under_test(const Block& block) const {
    return block.first_run_in == check_ || block.chosen_in == check_;
  }
  [[nodiscard]] bool runs_several_of_one_site() const { return runs_several_of_one_site_; }
  /// Goes on to the next check. False if none is needed.
  bool advance();
  /// Goes back to the first check, and keeps what is known about the blocks.
  void rewind();

  /// For the check of every round, to be shared among the blocks.
  void allow_steps(size_t steps) { steps_for_each_ = steps / blocks_.size(); }
  /// Whether that check may go through this loop's body again.
  [[nodiscard]] bool has_steps_left(const Block& loop) const { return loop.repeated_steps < steps_for_each_; }

  [[nodiscard]] const std::deque<Block>& blocks() const { return blocks_; }
  [[nodiscard]] bool is_empty() const { return blocks_.size() == 1; }
  [[nodiscard]] bool has_types() const;

 private:
  void add_waiting(Block& block);
  void note_breaks();
  void choose_waiting();
  [[nodiscard]] std::vector<uint64_t> sites_to_omit() const;

  std::deque<Block> blocks_{1};
  std::vector<Block*> waiting_;
  std::optional<std::vector<uint64_t>>
      omissions_;  ///< one for each of the last checks, where 0 omits nothing
  size_t steps_for_each_ = 0;
  int check_ = 1;
  bool runs_several_of_one_site_ = false;
};

}  // namespace shunt
