#include "runtime/device/residents.hpp"

#include <algorithm>

#include "runtime/device/downloads.hpp"

namespace shunt {

void Residents::note_use(const std::shared_ptr<Storage>& storage, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = places_.try_emplace(storage.get());
  if (is_new) place->second = entries_.emplace(entries_.end());
  *place->second = {storage, bytes, storage.get()};
  entries_.splice(entries_.end(), entries_, place->second);
  if (entries_.size() < size_to_tidy_at_) return;
  entries_.remove_if(
      [&](const Entry& entry) { return entry.storage.expired() && places_.erase(entry.address) > 0; });
  size_to_tidy_at_ = (2 * entries_.size()) + 64;
}

auto Residents::take_longest_idle(const Device& device) -> std::optional<Entry> {
  const std::lock_guard lock(mutex_);
  // A kernel that is running or queued holds its blocks too. An entry whose value is gone costs nothing to
  // take.
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const std::shared_ptr<Storage> storage = entry.storage.lock();
    return !storage || storage->copy_on(device).use_count() == 2;
  });
  if (found == entries_.end()) return std::nullopt;
  Entry taken = std::move(*found);
  places_.erase(taken.address);
  entries_.erase(found);
  return taken;
}

std::vector<std::shared_ptr<Storage>> Residents::all() {
  std::vector<std::shared_ptr<Storage>> alive;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (std::shared_ptr<Storage> storage = entry.storage.lock()) alive.push_back(std::move(storage));
  }
  return alive;
}

bool Residents::evict_one(const Device& device, Recorder& recorder) {
  const std::optional<Entry> entry = take_longest_idle(device);
  if (!entry) return false;
  const std::shared_ptr<Storage> storage = entry->storage.lock();
  if (!storage) return true;
  bool is_saved = false;
  try {
    is_saved = bring_to_host({boolean, static_cast<int64_t>(entry->bytes)}, *storage, recorder).has_value();
  } catch (const DeviceError&) {
    is_saved = false;  // the host is full too
  }
  if (!is_saved) {
    note_use(storage, entry->bytes);
    return false;
  }
  storage->remove_copy_on(device);
  ++evictions_;
  return true;
}

}  // namespace shunt
