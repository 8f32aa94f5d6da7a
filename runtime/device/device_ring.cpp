#include "runtime/device/device_ring.hpp"

#include <utility>

#include "runtime/os/scheduler.hpp"

namespace shunt {

auto DeviceRing::Rank::pass(const Block& block, int /*index*/, const std::function<void()>& work) -> Block {
  const std::span<Device* const> group = ring_.group_;
  ring_.offer((rank_ + 1) % group.size(), block);
  Block received;
  const auto receive = [&] {
    received = ring_.take(rank_);
    Device& previous = *group[(rank_ + group.size() - 1) % group.size()];
    received.memory = ring_.mover_.pass(previous, received.memory, *group[rank_], received.bytes);
  };
  Scheduler scheduler;
  scheduler.add({&work}, {}, work);
  scheduler.add({&received}, {}, receive);
  scheduler.run();
  return received;
}

void DeviceRing::offer(size_t to, Block block) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_abandoned_ || !offers_[to].memory; });
  if (is_abandoned_) throw Abandoned{};
  offers_[to] = std::move(block);
  changed_.notify_all();
}

auto DeviceRing::take(size_t rank) -> Block {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_abandoned_ || offers_[rank].memory; });
  if (is_abandoned_) throw Abandoned{};
  changed_.notify_all();
  return std::exchange(offers_[rank], {});
}

void DeviceRing::abandon() {
  const std::lock_guard lock(mutex_);
  is_abandoned_ = true;
  changed_.notify_all();
}

}  // namespace shunt
