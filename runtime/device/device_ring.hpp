#pragma once

#include <condition_variable>

#include "runtime/device/mover.hpp"

namespace shunt {

/// A group of devices, each driven by a thread, as a ring for core/partition/ring_products.hpp.
class DeviceRing {
 public:
  /// What the ranks throw once another has failed.
  struct Abandoned {};

  struct Block {
    Pool::Block memory;
    size_t bytes = 0;
  };

  class Rank {
   public:
    Rank(DeviceRing& ring, size_t rank) : ring_(ring), rank_(rank) {}

    [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
    [[nodiscard]] int size() const { return static_cast<int>(ring_.group_.size()); }
    Block pass(const Block& block, int index, const std::function<void()>& work);

   private:
    DeviceRing& ring_;
    size_t rank_;
  };

  DeviceRing(std::span<Device* const> group, Mover mover)
      : group_(group), mover_(mover), offers_(group.size()) {}

  void abandon();

 private:
  void offer(size_t to, Block block);
  Block take(size_t rank);

  std::span<Device* const> group_;
  Mover mover_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Block> offers_;  ///< to each rank; one at a time, which bounds the memory of a fast one
  bool is_abandoned_ = false;
};

}  // namespace shunt
