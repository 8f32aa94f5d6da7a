#pragma once

#include <list>
#include <unordered_map>

#include "runtime/device/storage.hpp"

namespace shunt {

class Recorder;

/// The values that have a copy on one device, and when each was last used there. Any thread may use it.
class Residents {
 public:
  void note_use(const std::shared_ptr<Storage>& storage, size_t bytes);

  /// Frees the copy that has been idle longest, after saving it to the host if it has none there. False if
  /// there is no point in trying again.
  bool evict_one(const Device& device, Recorder& recorder);
  [[nodiscard]] std::vector<std::shared_ptr<Storage>> all();
  [[nodiscard]] uint64_t evictions() const { return evictions_; }

 private:
  struct Entry {
    std::weak_ptr<Storage> storage;
    size_t bytes;
    const Storage* address;
  };

  std::optional<Entry> take_longest_idle(const Device& device);

  std::mutex mutex_;
  std::list<Entry> entries_;  ///< the least recently used first
  std::unordered_map<const Storage*, std::list<Entry>::iterator> places_;
  size_t size_to_tidy_at_ = 0;
  std::atomic<uint64_t> evictions_ = 0;
};

}  // namespace shunt
