#include "runtime/memory/pool.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "core/partition/blocks.hpp"
#include "plugins/own_threads.hpp"
#include "plugins/plugin.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

// Many tiny blocks would make the search of the cache slow.
constexpr size_t most_cached_blocks = 256;
// Less is not worth a thread.
constexpr size_t least_bytes_to_watch = size_t{64} << 20;

}  // namespace

Pool::~Pool() {
  std::unique_lock lock(mutex_);
  std::jthread watcher = std::move(watcher_);
  lock.unlock();
  watcher = {};
  shrink_cache_to(0);
}

Pool::Block Pool::take(size_t bytes, size_t limit_bytes) {
  bytes = allocated_bytes(bytes);
  void* memory = nullptr;
  size_t slack = 0;
  {
    const std::lock_guard lock(mutex_);
    const auto found = best_fit(bytes);
    if (found != cache_.end() && counts_.bytes_in_use + found->bytes <= limit_bytes) {
      slack = found->bytes - bytes;
      slack_left_ -= slack;
      bytes = found->bytes;
      memory = found->memory;
      ++counts_.hits;
      counts_.cached_bytes -= bytes;
      cache_.erase(found);
    } else {
      memory = allocate(bytes, limit_bytes);
    }
    counts_.bytes_in_use += bytes;
    counts_.peak_bytes = std::max(counts_.peak_bytes, counts_.bytes_in_use);
    ++counts_.live_blocks;
    ++counts_.requests;
    ++uses_;
  }
  return {memory, [this, bytes, slack](void* block) { give_back(block, bytes, slack); }};
}

std::deque<Pool::Cached>::iterator Pool::best_fit(size_t bytes) {
  auto best = cache_.end();
  const size_t most_bytes = bytes + std::min(slack_left_, 3 * bytes);
  for (auto each = cache_.begin(); each != cache_.end(); ++each) {
    if (each->bytes >= bytes && each->bytes <= most_bytes && (best == cache_.end() || *each < *best))
      best = each;
  }
  return best;
}

void* Pool::allocate(size_t bytes, size_t limit_bytes) {
  if (counts_.bytes_in_use + bytes > limit_bytes) {
    throw DeviceError(
        SHUNT_OUT_OF_MEMORY,
        fmt::format("{} more bytes would pass its SHUNT_MEMORY_LIMIT of {}", bytes, limit_bytes));
  }
  shrink_cache_to(limit_bytes - counts_.bytes_in_use - bytes);
  try {
    return source_.allocate(bytes);
  } catch (const DeviceError& failure) {
    if (failure.status() != SHUNT_OUT_OF_MEMORY || cache_.empty()) throw;
  }
  shrink_cache_to(0);
  return source_.allocate(bytes);
}

void Pool::give_back(void* memory, size_t bytes, size_t slack) {
  const std::lock_guard lock(mutex_);
  slack_left_ += slack;
  counts_.bytes_in_use -= bytes;
  cache_.push_back({bytes, memory});
  counts_.cached_bytes += bytes;
  --counts_.live_blocks;
  ++uses_;
  shrink_cache_to(most_cached_bytes_);
  if (counts_.cached_bytes >= least_bytes_to_watch && !is_watched_ && !process::in_forked_child())
    start_watching();
}

void Pool::start_watching() {
  try {
    const MakingOwnThreads making;
    watcher_ = std::jthread([this](const std::stop_token& stop) { drop_cache_when_idle(stop); });
    is_watched_ = true;
  } catch (const std::system_error&) {
    shrink_cache_to(least_bytes_to_watch);
  }
}

void Pool::drop_cache_when_idle(const std::stop_token& stop) {
  std::mutex unshared;
  std::condition_variable_any never;
  std::unique_lock asleep(unshared);
  for (uint64_t seen = 0;;) {
    never.wait_for(asleep, stop, std::chrono::duration<Seconds>(idle_seconds_), [] { return false; });
    if (stop.stop_requested()) return;
    // A child must not be forked with the lock taken.
    const process::Loading holds_up_fork;
    const std::lock_guard lock(mutex_);
    if (std::exchange(seen, uses_) != uses_ || process::is_exiting()) continue;
    shrink_cache_to(0);
    is_watched_ = false;
    // The host's pool is never destroyed, so nothing might ever join this thread.
    if (watcher_.joinable()) watcher_.detach();
    return;
  }
}

Pool::Counts Pool::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Pool::shrink_cache_to(size_t bytes) {
  while (counts_.cached_bytes > bytes || cache_.size() > most_cached_blocks) {
    source_.release(cache_.front().memory);
    counts_.cached_bytes -= cache_.front().bytes;
    cache_.pop_front();
  }
}

void Pool::drop_cache() {
  const std::lock_guard lock(mutex_);
  shrink_cache_to(0);
}

size_t Pool::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  return counts_.bytes_in_use;
}

}  // namespace shunt
