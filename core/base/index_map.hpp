#pragma once

#include <bit>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <utility>
#include <vector>

namespace shunt {

/// From addresses or hashes to indices, in one block of memory. A walk of a graph spends a third of its time
/// in std::unordered_map, and the oldest Boost that we build with has no flat one.
class IndexMap {
 public:
  IndexMap(size_t expected, std::pmr::memory_resource* memory)
      : slots_(std::bit_ceil(4 * expected), memory) {}

  [[nodiscard]] std::optional<size_t> find(uint64_t key) const {
    const size_t index = slots_[slot_of(key)].index;
    return index != empty ? std::optional(index) : std::nullopt;
  }

  /// An earlier index stays. Gives the one that the key then has.
  size_t add(uint64_t key, size_t index) {
    if (2 * count_ >= slots_.size()) grow();
    Slot& slot = slots_[slot_of(key)];
    if (slot.index != empty) return slot.index;
    ++count_;
    slot = {key, index};
    return index;
  }

 private:
  static constexpr size_t empty = SIZE_MAX;
  struct Slot {
    uint64_t key = 0;
    size_t index = empty;
  };

  [[nodiscard]] size_t slot_of(uint64_t key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = ((key * 0x9E3779B97F4A7C15) >> 32) & mask;
    while (slots_[at].index != empty && slots_[at].key != key) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    std::pmr::vector<Slot> old(4 * slots_.size(), slots_.get_allocator());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.index != empty) slots_[slot_of(slot.key)] = slot;
    }
  }

  std::pmr::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace shunt
