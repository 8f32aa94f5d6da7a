#include "runtime/schedule/launch_batch.hpp"

#include "core/base/stopwatch.hpp"

namespace shunt {
namespace {

constexpr Seconds unmeasured = 1e-9;

}  // namespace

void LaunchBatch::add(Member member, Stage stage, const std::map<size_t, Pool::Block>& blocks) {
  members_.push_back(std::move(member));
  stages_.push_back(std::move(stage));
  for (const auto& [value, block] : blocks) blocks_.push_back(block);
}

// The device is idle while the batch is put together, and kernels that use this much memory outlast a wait.
bool LaunchBatch::is_full(size_t limit_bytes) const {
  constexpr size_t most_members = 64;
  constexpr size_t most_dead_bytes = size_t{128} << 20;
  return members_.size() >= most_members || dead_bytes_ > std::min(most_dead_bytes, limit_bytes / 64);
}

Seconds LaunchBatch::predicted_seconds() const {
  Seconds predicted = 0;
  for (const Member& member : members_) predicted += member.run.predicted_seconds + unmeasured;
  return predicted;
}

void LaunchBatch::run() {
  if (stages_.empty()) return;
  const Stopwatch stopwatch;
  size_t committed = 0;
  device_.run_stages(stages_, committed, members_.size() == 1 ? members_[0].kernel->name() : "kernels");
  const Seconds seconds = stopwatch.elapsed();
  const Seconds predicted = predicted_seconds();
  for (Member& member : members_)
    member.run.seconds = seconds * (member.run.predicted_seconds + unmeasured) / predicted;
}

}  // namespace shunt
