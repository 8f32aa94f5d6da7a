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

void Failures::lose() {
  if (!is_lost_.exchange(true)) has_warned_ = false;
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

void Failures::forget() {
  const std::lock_guard lock(mutex_);
  is_lost_ = has_warned_ = false;
  starts_without_memory_ = 0;
  refused_.clear();
}

}  // namespace shunt
