#include "runtime/device/one_off_costs.hpp"

#include "core/operations/operations.hpp"

namespace shunt {

void OneOffCosts::note_start(Seconds seconds) {
  const std::lock_guard lock(mutex_);
  start_ = seconds;
}

bool OneOffCosts::note_preparation(const Operation& operation, Seconds seconds) {
  const std::lock_guard lock(mutex_);
  return preparation_.emplace(operation.name, seconds).second;
}

void OneOffCosts::forget() {
  const std::lock_guard lock(mutex_);
  start_.reset();
  preparation_.clear();
}

// The first start on a machine reads large libraries from disk, often while the CPU is busy.
void OneOffCosts::report_to(DeviceProfile& profile) const {
  const auto lower = [](Seconds& known, Seconds seen) { known = known > 0 ? std::min(known, seen) : seen; };
  const std::lock_guard lock(mutex_);
  if (start_) lower(profile.start, *start_);
  for (const auto& [operation, seconds] : preparation_) lower(profile.preparation[operation], seconds);
}

// The first routine loads a library, and on most devices the later ones are then quick. Where they are not,
// the guess costs only work in the background.
Seconds OneOffCosts::price_of_preparing(const Operation& operation, const DeviceProfile& profile) const {
  const std::map<std::string, Seconds>& known = profile.preparation;
  const bool is_routine = operation.is_routine();
  auto found = known.find(operation.name);
  const bool is_a_guess = found == known.end();
  if (is_a_guess) found = known.find(is_routine ? gemm_operation.name : fused_operation.name);
  Seconds price = found == known.end() ? 0 : found->second;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, seconds] : preparation_) {
    constexpr double share_of_the_first = 1.0 / 8;
    if (is_routine && name != fused_operation.name)
      price = std::min(price, seconds * (is_a_guess ? share_of_the_first : 1));
  }
  return price;
}

}  // namespace shunt
