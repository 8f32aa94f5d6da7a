#pragma once

#include <atomic>
#include <mutex>

#include "planner/profile.hpp"
#include "runtime/device/failures.hpp"
#include "runtime/device/one_off_costs.hpp"
#include "runtime/device/residents.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/read_write_lock.hpp"
#include "runtime/profile/performance_history.hpp"
#include "runtime/transfer/pipeline.hpp"

namespace shunt {

/// One device, from being known by name to running. Any thread may use it.
class Device {
 public:
  enum class Memory {
    host,  ///< `cpu` and `original`: they block, work in host memory, and may write the user's
    own,
  };

  /// Its place among the device processes that share the hardware.
  struct Lease {
    size_t number = 0;
    std::unique_ptr<ProcessLock> lock;
  };

  Device(const Plugin& plugin, int index, std::string id, Memory memory);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] std::string plugin_name() const { return plugin_.name(); }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] bool on_host() const { return memory_ == Memory::host; }

  [[nodiscard]] DeviceFacts facts() const;
  void set_facts(DeviceFacts facts);
  [[nodiscard]] size_t memory_bytes() const;
  [[nodiscard]] bool is_the_host_again() const;

  /// Null until it is measured.
  [[nodiscard]] std::shared_ptr<const DeviceProfile> profile() const;
  void set_profile(std::shared_ptr<const DeviceProfile> profile);
  PerformanceHistory& history() { return history_; }
  OneOffCosts& one_off_costs() { return one_off_costs_; }

  /// Does nothing if it is running. The plugin's driver has started, which took `driver_seconds`.
  void start(Seconds driver_seconds, Lease lease);
  [[nodiscard]] bool running() const { return running_; }

  /// Takes the consequence of a failure: the device is lost, or it refuses this kernel from now on, or
  /// neither. Warns the first time.
  void note_failure(const DeviceError& failure, const Kernel* kernel);
  [[nodiscard]] bool lost() const { return failures_.is_lost(); }
  [[nodiscard]] bool is_resting() const { return !running_ && failures_.is_resting(); }
  /// Closes it, and forgets its failures. Nothing may be using it, and no value may have a copy on it.
  void stop(bool is_asked_for);
  /// Whether it is in a device process, and has been idle or lost for long enough to be stopped.
  [[nodiscard]] bool is_due_to_stop() const;
  /// What a started driver adds to the program's exit.
  [[nodiscard]] Seconds price_at_exit() const;
  /// A routine then runs on a thread of shunt's, unless it is to use one core. So a signal handler that ends
  /// the program does not leave the library's other threads waiting for this one.
  void run_routines_aside() { runs_routines_aside_ = true; }

  // The rest needs a running device.

  /// As it is, or in blocks that keep to the device's limits.
  [[nodiscard]] bool supports(const KernelGraph& graph, const Kernel& kernel) const;
  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// The kernel, or if the device lacks that and can run its lowered form, that form.
  [[nodiscard]] const Kernel& form_of(const KernelGraph& graph, const Kernel& kernel) const;
  shunt_readiness prepare(const KernelGraph& graph, const Kernel& kernel, bool may_be_slow);
  /// Prepares whichever form of the kernel it would get, which may be the updates of a factorisation in
  /// tiles. It is ready if there is none.
  shunt_readiness prepare_its_form(const KernelGraph& graph, const Kernel& kernel, bool may_be_slow);

  /// For a device that works in host memory. Any number of threads may call it at once.
  void run_on_host(const KernelCall& call) const;

  [[nodiscard]] Pool& pool() const;
  Residents& residents() { return residents_; }
  /// A kernel shares it while it runs. One that finds no room beside the others takes it
  /// alone.
  ReadWriteLock& memory_lock() { return memory_lock_; }
  /// See Pipeline::run.
  void run_stages(std::span<const Stage> stages, size_t& committed, const char* name = nullptr);
  void run_stages(std::span<const Stage> stages, size_t& committed, const Staging& staging,
                  const char* name = nullptr);
  /// On a device that works in host memory, the stage has only a kernel.
  void run_stage(const Stage& stage);
  /// Runs a stage of copies on queues of their own, so that it neither waits for kernels nor holds them up.
  void run_aside(const Stage& stage);
  [[nodiscard]] size_t pinned_bytes() const;

  /// How it reads the memory of another device. The driver of each has started.
  [[nodiscard]] LinkFacts link_from(const Device& other) const;
  /// For the source of a PeerCopy.
  [[nodiscard]] const OpenDevice& backend() const;

 private:
  struct Session;

  [[nodiscard]] Staging staging() const;
  void begin_use();

  Plugin plugin_;
  int index_;
  std::string id_;
  Memory memory_;
  PerformanceHistory history_;
  OneOffCosts one_off_costs_;
  Failures failures_;
  Residents residents_;
  ReadWriteLock memory_lock_;

  mutable std::mutex mutex_;
  DeviceFacts facts_;
  std::shared_ptr<const DeviceProfile> profile_;
  mutable std::map<int, LinkFacts> links_;  ///< by the other device's index

  std::mutex start_mutex_;
  std::unique_ptr<Session> session_;
  Limits limits_;
  bool never_waits_ = false;
  bool runs_routines_aside_ = false;
  std::atomic<Seconds> last_used_ = 0;
  std::atomic<bool> running_ = false;
};

}  // namespace shunt
