#include "runtime/device/failures.hpp"

#include "planner/policy.hpp"

namespace shunt {

bool Failures::refuses(const Kernel& kernel) const {
  const std::lock_guard lock(mutex_);
  return !refused_.empty() && refused_.contains(kernel.signature());
}

// The first try is repeated at once.
bool Failures::is_resting() const {
  const std::lock_guard lock(mutex_);
  return starts_without_memory_ >= 2 &&
         since_last_start_.elapsed() < seconds_after_a_failed_start.after(starts_without_memory_ - 2);
}

// Another hang would cost a whole timeout.
bool Failures::may_be_tried_again() const {
  const Seconds after_a_hang =
      watchdog::has_met_a_silence() ? timeouts_after_a_hang * watchdog::timeout() : 0;
  const std::lock_guard lock(mutex_);
  return is_lost_ && since_last_loss_.elapsed() >= after_a_hang + seconds_after_a_loss.after(losses_ - 1);
}

void Failures::lose() {
  const std::lock_guard lock(mutex_);
  if (is_lost_.exchange(true)) return;
  since_last_loss_ = {};
  if (losses_++ == 0) has_warned_ = false;
}

void Failures::refuse(const Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  refused_.insert(kernel.signature());
}

void Failures::note_start_without_memory() {
  const std::lock_guard lock(mutex_);
  ++starts_without_memory_;
  since_last_start_ = {};
}

void Failures::forget(bool is_asked_for) {
  const std::lock_guard lock(mutex_);
  is_lost_ = false;
  if (is_asked_for) losses_ = 0;
  if (is_asked_for) has_warned_ = false;
  starts_without_memory_ = 0;
  refused_.clear();
}

}  // namespace shunt
