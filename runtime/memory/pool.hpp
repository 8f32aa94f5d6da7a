#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "core/base/seconds.hpp"

namespace shunt {

/// Keeps freed blocks for reuse, because allocating on a device, or touching new host pages, is slower than
/// most kernels. It must outlive its blocks.
class Pool {
 public:
  struct Source {
    std::function<void*(size_t bytes)> allocate;  ///< throws DeviceError
    std::function<void(void* block)> release;
  };
  using Block = std::shared_ptr<void>;

  struct Counts {
    size_t bytes_in_use = 0;
    size_t peak_bytes = 0;
    size_t cached_bytes = 0;
    size_t live_blocks = 0;
    uint64_t requests = 0;
    uint64_t hits = 0;  ///< requests that the cache served
  };

  static constexpr Seconds usual_idle_seconds = 5;

  /// A large cache is given back once nothing has been taken or freed for `idle_seconds`. A request may get a
  /// larger cached block than it needs, while the blocks in use have at most `most_slack_bytes` too many.
  /// That serves arrays whose sizes keep changing.
  Pool(Source source, size_t most_cached_bytes, Seconds idle_seconds = usual_idle_seconds,
       size_t most_slack_bytes = 0)
      : source_(std::move(source)),
        most_cached_bytes_(most_cached_bytes),
        idle_seconds_(idle_seconds),
        slack_left_(most_slack_bytes) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Blocks in use and cached ones together stay within `limit_bytes`, or this throws a DeviceError.
  Block take(size_t bytes, size_t limit_bytes = SIZE_MAX);

  [[nodiscard]] size_t bytes_in_use() const;
  [[nodiscard]] Counts counts() const;
  void drop_cache();

 private:
  struct Cached {
    auto operator<=>(const Cached&) const = default;

    size_t bytes;
    void* memory;
  };

  /// Of the smallest that will do, always the same one. With the latest, blocks that are taken but never
  /// written would take turns with those that are, and a loop's arrays would outgrow the cache.
  std::deque<Cached>::iterator best_fit(size_t bytes);
  void* allocate(size_t bytes, size_t limit_bytes);
  void give_back(void* memory, size_t bytes, size_t slack);
  void shrink_cache_to(size_t bytes);
  void start_watching();
  void drop_cache_when_idle(const std::stop_token& stop);

  Source source_;
  size_t most_cached_bytes_;
  Seconds idle_seconds_;
  size_t slack_left_;
  mutable std::mutex mutex_;
  std::deque<Cached> cache_;  ///< oldest first
  Counts counts_;
  uint64_t uses_ = 0;
  bool is_watched_ = false;
  std::jthread watcher_;
};

}  // namespace shunt
