#pragma once

#include "runtime/os/process.hpp"
#include "runtime/place/placement.hpp"

namespace shunt {

/// Kernels that follow each other on one device and move no data. They are launched together and waited for
/// once, because a wait takes longer than a small kernel.
class LaunchBatch {
 public:
  struct Launch {
    const Kernel* kernel;
    Recorder::Run run;
  };

  explicit LaunchBatch(Device& device) : device_(device), beside_others_(device.memory_lock()) {}

  [[nodiscard]] Device& device() const { return device_; }
  /// False where drivers are unusable.
  [[nodiscard]] bool may_run() const { return static_cast<bool>(work_); }

  /// The blocks stay in use until the batch is destroyed.
  void add(Launch launch, Stage stage, const std::map<size_t, Pool::Block>& blocks);

  /// Counts memory that only the batch still holds.
  void count_dead_bytes(size_t bytes) { dead_bytes_ += bytes; }
  [[nodiscard]] bool is_full(size_t limit_bytes) const;
  [[nodiscard]] Seconds predicted_seconds() const;

  /// Gives each launch its share of the time. Throws DeviceError, and then no output is valid.
  void run();
  [[nodiscard]] const std::vector<Launch>& launches() const { return launches_; }

 private:
  process::DeviceWork work_;
  Device& device_;
  ReadWriteLock::Reader beside_others_;
  std::vector<Launch> launches_;
  std::vector<Stage> stages_;
  std::vector<Pool::Block> blocks_;
  size_t dead_bytes_ = 0;
};

}  // namespace shunt
