#pragma once

#include <shunt/report.hpp>
#include <thread>

#include "runtime/evaluate/array_evaluator.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/read_write_lock.hpp"
#include "runtime/place/what_if.hpp"
#include "runtime/report/report.hpp"
#include "runtime/schedule/graph_run.hpp"
#include "runtime/trace/kernel_log.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {

/// Owns the parts of the runtime and its settings, and has graphs of kernels placed and run. Any thread may
/// use it. It must outlive the nodes that it has computed.
class Runtime {
 public:
  /// How a front end that stands in for a library's routine has its graph run.
  struct Call {
    Device& fallback;
    Destinations outputs;                            ///< each may be the memory of the value that it updates
    std::optional<Recorder::Run> stays_on_fallback;  ///< the reason, if it is not to be planned
    ResultCheck* result_check = nullptr;
    int equal_calls = 1;                            ///< see PlacementRequest
    WorkShares* work_shares = nullptr;              ///< for a tile of a larger call
    std::function<bool()> fallback_keeps_cpu_work;  ///< see PlacementRequest
    CoreLimit cores;
    const char* bound_to = nullptr;  ///< see PlacementRequest
  };

  /// Throws an Error that names a bad setting.
  explicit Runtime(const Settings& settings, const Runtime* parents = nullptr);

  /// The process's own, made from the environment unless `first_settings` is given. It is never destroyed.
  static Runtime& instance(const Settings* first_settings = nullptr);

  void configure(const Settings& settings);
  [[nodiscard]] Settings settings() const;
  /// As this thread has them.
  [[nodiscard]] std::shared_ptr<const Options> options() const;
  /// Overrules the setting, or with null no longer does. Gives what overruled it before.
  static const DeviceList* force_on_this_thread(const DeviceList* devices);

  /// While it lasts, the arrays that this thread evaluates stand in for a library's function. That function
  /// is the host's way to compute them, so an evaluation that no other device takes throws `Declined`.
  /// That is unless the host's time is 0, which says that it has no such way.
  class Offer {
   public:
    struct Declined {};

    /// See PlacementRequest.
    struct Terms {
      CoreLimit cores;
      Seconds host_seconds = 0;
      int equal_calls = 1;
      int calls_ahead = 0;
    };

    /// See Recorder::name_kernels.
    Offer(const char* name, const Terms& its_terms, const char* type_of_one_call = nullptr);
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer();

    /// Null if there is none.
    static const Terms* of_this_thread();

   private:
    Terms terms_;
  };

  struct Goal {
    const Call& call;
    bool results_to_host;
    /// If it is given, it stands in for the call's outputs.
    std::function<Destinations(const PlacedSteps&)> destinations_for;
    std::function<void(GraphRun&)> when_done;
  };

  /// The caller keeps the devices.
  RunOutcome run(const KernelGraph& graph, const Options& options, const Goal& goal);
  /// The graph has one kernel.
  RunOutcome run_call(const KernelGraph& graph, const Call& call);

  /// See shunt::reset_device. `while_closed` is called for each device.
  void reset_device(const std::string& id, const std::function<void()>& while_closed = {});
  /// While it lasts, no device is reset. `run_call` takes its own.
  [[nodiscard]] ReadWriteLock::Reader keep_devices() { return ReadWriteLock::Reader(devices_lock_); }

  /// Whether a front end must bring it even the calls that it knows will stay.
  [[nodiscard]] bool watches_every_call() const { return timeline::is_on() || what_if_ || kernel_log_; }

  ArrayEvaluator& arrays() { return arrays_; }
  Placer& placer() { return placer_; }
  Inventory& inventory() { return inventory_; }
  Calibrator& calibrator() { return calibrator_; }
  /// Null without `--what-if`.
  WhatIf* what_if() { return what_if_ && !process::in_forked_child() ? &*what_if_ : nullptr; }
  Recorder& recorder() { return recorder_; }

  /// Includes a front end's own counters in the report.
  void add_report_counters(const ReportCounters* report_counters) {
    front_end_report_counters_ = report_counters;
  }
  [[nodiscard]] Report report() const;
  [[nodiscard]] ReportMark mark_report() const;

 private:
  void keep_only_the_places(const Settings& refused);
  void start_watching();
  void close(Device& device, bool is_asked_for);
  void begin_tending();
  void watch_idle_devices(const std::stop_token& stop);
  void stop_devices_that_are_due();

  mutable std::mutex mutex_;
  Settings settings_;
  std::shared_ptr<const Options> options_;
  ReadWriteLock devices_lock_;
  Recorder recorder_;
  std::atomic<const ReportCounters*> front_end_report_counters_ = nullptr;
  Inventory inventory_;
  Calibrator calibrator_{inventory_, recorder_};
  Placer placer_{inventory_, calibrator_, recorder_};
  std::optional<WhatIf> what_if_;
  std::optional<KernelLog> kernel_log_;
  ArrayEvaluator arrays_{*this};

  std::atomic<bool> is_tended_ = false;
  std::atomic<bool> has_devices_due_ = false;
  std::jthread idle_watcher_;
};

}  // namespace shunt
