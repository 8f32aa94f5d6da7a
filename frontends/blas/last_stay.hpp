#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/recorder.hpp"

namespace shunt::blas {

/// The planner's last decision to leave a routine at home. After a call has emptied the caches, planning
/// takes about a tenth of a millisecond, so the decision serves equal calls for a while. Any thread may use
/// it.
class LastStay {
 public:
  void remember(double work, const Recorder::Run& run) {
    const std::lock_guard lock(mutex_);
    work_ = work;
    run_ = run;
    calls_left_ = static_cast<int>(lasts / std::max(run.seconds, lasts / most_calls));
  }

  std::optional<Recorder::Run> reuse(double work) {
    const std::lock_guard lock(mutex_);
    if (work != work_ || calls_left_ == 0) return std::nullopt;
    --calls_left_;
    ++unplanned_;
    return run_;
  }

  /// For a call that is to be planned: how many, itself included, the planner's answer stands for.
  int take_calls(double work) {
    const std::lock_guard lock(mutex_);
    const int unplanned = std::exchange(unplanned_, 0);
    return 1 + (work == work_ ? unplanned : 0);
  }

 private:
  static constexpr Seconds lasts = 30e-3;
  static constexpr int most_calls = 50;

  std::mutex mutex_;
  double work_ = 0;
  Recorder::Run run_;
  int calls_left_ = 0;
  int unplanned_ = 0;
};

}  // namespace shunt::blas
