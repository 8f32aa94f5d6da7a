#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

namespace shunt {

/// Remembers what was stored or found lately: at least the last `capacity` keys, and at most twice as many.
/// Any thread may use it.
template <class Key, class Item, class Hash = std::hash<Key>>
class BoundedCache {
 public:
  explicit BoundedCache(size_t capacity) : capacity_(capacity) {}

  std::optional<Item> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    if (const auto found = newer_.find(key); found != newer_.end()) return found->second;
    auto older = older_.extract(key);
    if (!older) return std::nullopt;
    make_room();
    return newer_.insert(std::move(older)).position->second;
  }

  void store(const Key& key, Item item) {
    const std::lock_guard lock(mutex_);
    make_room();
    newer_.insert_or_assign(key, std::move(item));
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    newer_.clear();
    older_.clear();
  }

 private:
  void make_room() {
    if (newer_.size() < capacity_) return;
    older_.swap(newer_);
    newer_.clear();
  }

  size_t capacity_;
  std::mutex mutex_;
  std::unordered_map<Key, Item, Hash> newer_;
  std::unordered_map<Key, Item, Hash> older_;
};

}  // namespace shunt
