#pragma once

#include "runtime/device/storage.hpp"

namespace shunt {

/// One evaluation that left values only on devices, and what it read. It keeps no device's memory alive,
/// and reads no borrowed memory.
struct Replay {
  Replay() = default;
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  KernelGraph graph;  ///< with no nodes and no storages
  SmallVector<std::pair<size_t, std::shared_ptr<Lineage>>, 4> inputs;
  SmallVector<std::pair<size_t, std::weak_ptr<Lineage>>, 2> outputs;
  uint64_t number = 0;  ///< greater than that of any replay which it needs
};

/// How to get a value again without any device: from a copy on the host, or by a replay. It outlives the
/// value for as long as a later replay needs that. Any thread may use it.
class Lineage {
 public:
  struct State {
    std::optional<HostCopy> copy;
    std::shared_ptr<const Replay> replay;  ///< null once there is a copy
    Seconds replay_cost = 0;               ///< what the replays behind it took
    Seconds most_replay_cost = 0;
  };

  /// Over the whole process.
  struct Totals {
    size_t orphaned_bytes;  ///< in copies on the host that only replays need
    size_t unsaved_bytes;   ///< of the values that are alive, and that only a replay could bring back
  };
  static Totals totals();

  Lineage(const std::shared_ptr<Storage>& storage, size_t bytes, State state);
  Lineage(const Lineage&) = delete;
  Lineage& operator=(const Lineage&) = delete;
  ~Lineage();

  [[nodiscard]] State state() const;
  [[nodiscard]] size_t bytes() const { return bytes_; }
  /// Null if the value is gone.
  [[nodiscard]] std::shared_ptr<Storage> storage() const;

  /// Lets go of the replay. An earlier copy stays.
  void save(HostCopy copy);
  /// The storage no longer holds the value.
  void forget_storage();

 private:
  void count(bool adds) const;

  size_t bytes_;
  mutable std::mutex mutex_;
  std::weak_ptr<Storage> storage_;
  bool has_storage_ = true;
  State state_;
};

}  // namespace shunt
