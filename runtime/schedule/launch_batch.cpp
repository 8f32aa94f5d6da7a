#include "runtime/schedule/launch_batch.hpp"

#include "core/base/stopwatch.hpp"

namespace shunt {
namespace {

constexpr Seconds unmeasured = 1e-9;

}  // namespace

void LaunchBatch::add(Launch launch, Stage stage, const std::map<size_t, Pool::Block>& blocks) {
  launches_.push_back(std::move(launch));
  stages_.push_back(std::move(stage));
  for (const auto& [value, block] : blocks) blocks_.push_back(block);
}

// The device is idle while the batch is put together, and kernels that use this much memory outlast a wait.
bool LaunchBatch::is_full(size_t limit_bytes) const {
  constexpr size_t most_launches = 64;
  constexpr size_t most_dead_bytes = size_t{128} << 20;
  return launches_.size() >= most_launches || dead_bytes_ > std::min(most_dead_bytes, limit_bytes / 64);
}

Seconds LaunchBatch::predicted_seconds() const {
  Seconds predicted = 0;
  for (const Launch& launch : launches_) predicted += launch.run.predicted_seconds + unmeasured;
  return predicted;
}

void LaunchBatch::run() {
  if (stages_.empty()) return;
  const Stopwatch stopwatch;
  size_t committed = 0;
  device_.run_stages(stages_, committed, launches_.size() == 1 ? launches_[0].kernel->name() : "kernels");
  const Seconds seconds = stopwatch.elapsed();
  const Seconds predicted = predicted_seconds();
  for (Launch& launch : launches_)
    launch.run.seconds = seconds * (launch.run.predicted_seconds + unmeasured) / predicted;
}

}  // namespace shunt
