#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/seconds.hpp"

namespace shunt::numpy {

/// Watching makes Python code several times slower. This lets it cost only what fusion has gained, and a
/// small share of the time of large calls. It counts, and reads no clock.
class WatchBudget {
 public:
  explicit WatchBudget(bool is_forced = false) : is_forced_(is_forced) {}

  /// For each large call while there is no watch.
  bool allows_beginning(Seconds call) {
    add(share_ * call);
    return is_forced_ || credit_ >= least_to_begin;
  }
  /// From Python 3.12 on, the interpreter rewrites the running code for a watch, and again after it.
  void begin(int python_version) {
    credit_before_ = credit_;
    credit_ -= python_version > 11 ? 100e-6 : 10e-6;
    idle_ = 0;
    most_idle_ = usual_most_idle;
  }
  void end(Seconds gain) {
    add(gain);
    // The costs are rough, so watches that keep losing get less of the program's time.
    const bool has_lost = credit_ < std::min(credit_before_, most_credit_ / 2);
    share_ = has_lost ? std::max(share_ / 2, share_of_calls / 4) : share_of_calls;
  }

  /// An earlier gain pays for a later loss only so far. Arrays on a device are worth a longer wait.
  void note_place(bool is_a_device) { most_credit_ = is_a_device ? 50e-3 : most_credit_on_the_host; }

  void count_instruction() { spend(30e-9); }
  void count_call() { spend(150e-9); }
  void count_preparation(uint64_t statements, int objects_looked_at) {
    spend(50e-9 + (15e-9 * objects_looked_at) + (0.8e-6 * static_cast<double>(statements)));
    if (statements > 0) idle_ = 0;
  }

  /// If so, the tape is to run, since that shows what it has gained.
  bool is_in_doubt(Seconds gain) {
    add(gain);
    return idle_ > most_idle_ || (credit_ < 0 && !is_forced_);
  }
  /// Ending a watch brings back the arrays that a device has, and the next one has to send them there again.
  bool allows_going_on(Seconds gain, size_t bytes_on_a_device) {
    constexpr double bytes_per_second = 5e9;
    add(gain);
    most_idle_ = usual_most_idle + (static_cast<double>(bytes_on_a_device) / bytes_per_second);
    return idle_ <= most_idle_ && (credit_ >= least_to_go_on || is_forced_);
  }

 private:
  static constexpr double share_of_calls = 0.04;
  static constexpr Seconds least_to_begin = 400e-6;
  static constexpr Seconds least_to_go_on = 20e-6;
  static constexpr Seconds most_credit_on_the_host = 8e-3;
  /// For which a watch goes on with nothing to record.
  static constexpr Seconds usual_most_idle = 300e-6;

  void add(Seconds gain) { credit_ = std::min(credit_ + gain, most_credit_); }
  void spend(Seconds cost) { credit_ -= cost, idle_ += cost; }

  bool is_forced_;
  Seconds credit_ = 2 * least_to_begin;
  Seconds most_credit_ = most_credit_on_the_host;
  Seconds credit_before_ = 0;
  double share_ = share_of_calls;
  Seconds idle_ = 0;
  Seconds most_idle_ = usual_most_idle;
};

}  // namespace shunt::numpy
