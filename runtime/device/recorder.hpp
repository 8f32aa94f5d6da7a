#pragma once

#include "core/base/report_counters.hpp"
#include "runtime/device/device.hpp"

namespace shunt {

/// Writes what happened into this process's counters. It takes no lock.
class Recorder {
 public:
  struct Estimate {
    Seconds value = 0;
    bool was_timed = false;  ///< this process has timed such work; otherwise it is extrapolated

    friend Estimate operator*(double share, Estimate whole) { return {share * whole.value, whole.was_timed}; }
  };
  struct Run {
    std::string reason;

    Seconds seconds = 0;
    Seconds predicted_seconds = 0;
    /// If it is not 0, the reason is the name of the device that would have needed this.
    Estimate rival_seconds;
    bool may_gain_elsewhere = false;  ///< it stays on the fallback device only for now
  };
  struct Traffic {
    size_t bytes_in = 0;
    size_t bytes_out = 0;
    size_t bytes_in_use = 0;
    size_t kernels_compiled = 0;
    size_t bytes_from_peers = 0;
  };

  /// A forked child adds to its parent's counters.
  explicit Recorder(const Recorder* parents = nullptr)
      : report_counters_(parents != nullptr ? parents->report_counters_ : ReportCounters::create()),
        owns_counters_(parents == nullptr) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Gives the row that it added to, or null if there are no counters.
  ReportCounters::Row* add_run(const Kernel& kernel, const Device& device, const Run& run);
  /// The same for a library's function that ran on the host's threads.
  void add_call(const char* name, const char* dtype, const Device& device, const Run& run);
  /// The rows of this thread's kernels get this name, or with null their own again.
  /// With a type, they count as one call of that type.
  static void name_kernels(const char* name, const char* type_of_one_call = nullptr);
  void add_to_device(const Device& device, const Traffic& traffic);
  void add_failover(const Kernel& kernel, const Device& device, const DeviceError& failure);
  /// For work that is no kernel.
  void add_failover(const char* work, const Device& device, const DeviceError& failure);
  /// A value was saved to the host, in case the device is lost.
  void add_checkpoint(const Device& device, Seconds seconds);
  /// A result that had waited in scratch memory was copied into the user's.
  void add_commit(const Device& device, Seconds seconds);
  /// A result was checked on the host.
  void add_check(const Device& device, Seconds seconds);
  /// Time that a call spent in shunt, and not on its own work.
  void add_overhead(Seconds seconds);
  /// For `--what-if`: a kernel, or with null a transfer. Gives its row, or null, for the time here.
  ReportCounters::Row* add_prediction(const Kernel* kernel, const std::string& device, Seconds predicted,
                                      Seconds without_devices);
  void add_predicted_start(Seconds seconds);

  /// Null if there was no memory for one.
  [[nodiscard]] const ReportCounters* report_counters() const { return report_counters_; }

 private:
  ReportCounters::Row* row(ReportCounters::Kind kind, const Kernel* kernel, const char* device,
                           const char* reason);
  ReportCounters::Row* add(ReportCounters::Row* found, const Device& device, const Run& run);
  void add_saving(const Device& device, const Run& run);

  static inline std::atomic<uint64_t> recorders_made = 0;

  ReportCounters* report_counters_;
  bool owns_counters_;
  uint64_t id_ = ++recorders_made;
};

}  // namespace shunt
