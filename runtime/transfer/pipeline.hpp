#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "planner/profile.hpp"
#include "plugins/open_device.hpp"
#include "runtime/transfer/transfers.hpp"

namespace shunt {

/// Rows that a device reads from another's memory, or from its own. All is in bytes.
struct PeerCopy {
  const OpenDevice* source_device;
  shunt_buffer* source;  ///< has the rows with no gaps
  shunt_buffer* target;
  Region place;  ///< in the target
};

/// Each of the three parts waits for the one before it, and may be absent.
struct Stage {
  std::vector<Transfer> uploads;
  std::unique_ptr<KernelCall> kernel;
  std::vector<Transfer> downloads;
  std::vector<std::span<std::byte>>
      untouched;     ///< host memory to back with pages before the downloads reach it
  size_t after = 0;  ///< it reuses the buffers of earlier stages, so this many must have ended first
  std::vector<PeerCopy> fetches;  ///< just before the kernel
};

/// A failure that one stage's kernel is known to have caused.
struct StageError : DeviceError {
  StageError(const DeviceError& failure, size_t its_stage) : DeviceError(failure), stage(its_stage) {}

  size_t stage;
};

/// What a Screening has found. The device is none the worse.
struct NonFiniteResult : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "its result is not finite"; }
};

/// Moves pageable memory to and from one device through a ring of pinned slots, while the device computes.
class Pipeline {
 public:
  enum class Role {
    main,
    spare,  ///< works beside the main one; it pins memory only if it must, and is on no timeline
  };

  /// `device_id` is for the timeline. See SHUNT_DEVICE_NEVER_WAITS.
  Pipeline(const Plugin& plugin, const OpenDevice& device, std::string device_id, bool never_waits,
           Role role);

  [[nodiscard]] size_t pinned_bytes() const { return 2 * ring_slots_ * slot_bytes; }

  /// Returns when all is done, and serves one thread at a time. Downloads reach host memory whole and in
  /// order: if this throws, exactly the first `committed` of them have, and no other ever will. A
  /// profiler shows the commands under `name`, unless that is null.
  void run(std::span<const Stage> stages, const Staging& staging, size_t& committed, const char* name);

 private:
  class Run;

  struct Ring {
    OpenDevice::Queue queue;
    std::vector<OpenDevice::Event> events;  ///< for each slot, the device's copy out of it or into it
  };

  void resize_rings(size_t slots);
  void supervise(std::span<const Stage> stages, const std::function<void()>& calls) const;
  void drain(std::span<const Stage> stages) noexcept;

  const Plugin& plugin_;
  const OpenDevice& device_;
  std::string device_id_;
  bool never_waits_;
  Role role_;
  std::atomic<size_t> ring_slots_ = 0;
  OpenDevice::PinnedMemory slots_;
  Ring up_;
  Ring down_;
  OpenDevice::Queue compute_;
  std::vector<OpenDevice::Event> computed_;  ///< for each stage
};

}  // namespace shunt
