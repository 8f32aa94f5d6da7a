#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "core/kernel/kernel.hpp"
#include "planner/policy.hpp"
#include "runtime/memory/borrowed_memory.hpp"
#include "runtime/memory/host_memory.hpp"

namespace shunt {

class Device;
class Lineage;

struct HostCopy {
  std::byte* data = nullptr;
  Layout layout;
  Pool::Block owner;  ///< null if the memory is the user's

  static HostCopy allocate(size_t bytes);
  /// shunt does not write an input's memory, so it may be const.
  static HostCopy of_user(const void* data, Layout layout = {});

  /// Of a dense one, in memory of its own.
  [[nodiscard]] HostCopy duplicate(size_t bytes) const;
  /// For a device that works in host memory.
  [[nodiscard]] Binding binding() const { return {reinterpret_cast<shunt_buffer*>(data), layout}; }
};

/// The copies of one value. Values are immutable, so a copy is either whole or absent.
class Storage {
 public:
  struct DeviceCopy {
    Device* device;
    Pool::Block block;
  };

  /// A value that is shared out among devices. Each part is a value of its own, and may be evicted as one.
  struct Shards {
    ShardSpec sharding;
    size_t element_bytes;
    std::vector<Device*> group;
    std::vector<std::shared_ptr<Storage>> parts;

    /// Whether each part is on its device, and that is not lost.
    [[nodiscard]] bool are_in_place() const;
    /// Where a part lies in the value, in bytes.
    [[nodiscard]] Region bytes_of_part(size_t value_bytes, size_t index) const;
  };

  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  static std::shared_ptr<Storage> on_host(HostCopy copy);
  /// For an array in memory that the program may change once it has its results. `mapping` is kept alive.
  static std::shared_ptr<Storage> borrowing(const void* data, size_t bytes,
                                            std::shared_ptr<void> mapping = {});

  [[nodiscard]] bool is_borrowed() const;
  /// Copies a borrowed value into shunt's own memory.
  void stop_borrowing();
  /// The same, but only if shunt has written to the borrowed memory. It comes before any use of the value.
  void restore();

  [[nodiscard]] std::optional<HostCopy> host_copy() const;
  [[nodiscard]] std::vector<DeviceCopy> device_copies() const;
  /// Null if the device has no copy.
  [[nodiscard]] Pool::Block copy_on(const Device& device) const;
  /// Null if it is not sharded.
  [[nodiscard]] std::shared_ptr<const Shards> shards() const;
  /// The devices that have a copy or a shard.
  [[nodiscard]] std::vector<Device*> holders() const;

  /// Equal for values whose copies lie in the same places.
  [[nodiscard]] uint64_t whereabouts() const;

  /// If another thread has added one first, that one stays.
  void add(HostCopy copy);
  void add(DeviceCopy copy);
  /// Replaces any earlier ones. With null, the value has a copy on the host or a lineage.
  void set(std::shared_ptr<const Shards> shards);
  /// The value has a copy on the host, or a lineage.
  void remove_copy_on(const Device& device);

  /// Null until a replay computes the value or reads it.
  [[nodiscard]] std::shared_ptr<Lineage> lineage() const;
  /// If it has one already, that one stays. Gives the one that it has.
  std::shared_ptr<Lineage> add(std::shared_ptr<Lineage> lineage);
  /// A kernel is about to overwrite the value. Whatever is copied from here later must not reach replays.
  void donate();
  /// Whether a replay reads its memory on the host.
  [[nodiscard]] bool is_read_by_a_replay() const;

  /// The seconds that work has lost because this value was not on a device.
  Amortiser upload_account;
  /// The bytes that were downloaded because this value is borrowed.
  Amortiser copy_account;

  /// Where it would lie on the machine of `--what-if`: a bit for each device, and the first if not on the
  /// host.
  std::atomic<uint64_t> imagined_whereabouts = 0;

 private:
  mutable std::mutex mutex_;
  std::optional<HostCopy> host_;
  std::unique_ptr<BorrowedMemory> borrowed_;
  std::shared_ptr<void> mapping_;  ///< another thread may still be reading it after `stop_borrowing`
  std::vector<DeviceCopy> devices_;
  std::shared_ptr<const Shards> shards_;
  std::shared_ptr<Lineage> lineage_;
  bool is_donated_ = false;
};

}  // namespace shunt
