#include "plugins/process/channel.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/crowding.hpp"
#include "core/base/stopwatch.hpp"

namespace shunt {

// std::atomic::wait does not reach another process.
void Doorbell::ring() {
  ++rings_;
  if (is_asleep_ != 0) syscall(SYS_futex, &rings_, FUTEX_WAKE, 1);
}

void Doorbell::wait_for(uint32_t rings, const std::function<void()>& between_naps) {
  // Most calls take less than the first, and the calls of one piece of work follow each other within the
  // second.
  constexpr Seconds longest_without_yielding = 10e-6;
  constexpr Seconds longest_spin = 2e-3;
  constexpr timespec nap{.tv_nsec = 5'000'000};
  const auto has_rung = [&] { return rings_ == rings; };
  for (const Stopwatch waited; !has_rung() && waited.elapsed() < longest_spin;) {
    if (waited.elapsed() > longest_without_yielding && !yield_unless_crowded(has_rung)) break;
  }
  if (has_rung()) return;
  is_asleep_ = 1;
  for (uint32_t seen = rings_; seen != rings; seen = rings_) {
    if (between_naps) between_naps();
    syscall(SYS_futex, &rings_, FUTEX_WAIT, seen, between_naps ? &nap : nullptr);
  }
  is_asleep_ = 0;
}

void LaneEnd::send(std::string_view message, const std::function<void()>& between_naps) {
  while (true) {
    const size_t bytes = message.copy(others_->text.data(), others_->text.size());
    message.remove_prefix(bytes);
    others_->bytes = static_cast<uint32_t>(bytes);
    others_->is_last = message.empty() ? 1 : 0;
    others_->doorbell.ring();
    if (message.empty()) return;
    own_->doorbell.wait_for(++turns_, between_naps);
  }
}

// A faulty driver may have written anywhere in the channel.
std::string LaneEnd::receive(const std::function<void()>& between_naps) {
  for (std::string message;; others_->doorbell.ring()) {
    own_->doorbell.wait_for(++turns_, between_naps);
    message.append(own_->text.data(), std::min<size_t>(own_->bytes, own_->text.size()));
    if (own_->is_last != 0) return message;
  }
}

}  // namespace shunt
