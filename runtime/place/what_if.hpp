#pragma once

#include <mutex>

#include "core/base/stopwatch.hpp"
#include "core/settings/options.hpp"
#include "planner/plan.hpp"
#include "planner/policy.hpp"
#include "runtime/device/recorder.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {

/// Plans each graph that has run here for another machine too, and records what it would have taken there.
/// Any thread may use it.
class WhatIf {
  using Shares = std::vector<std::pair<ReportCounters::Row*, double>>;

 public:
  /// The CPU comes first.
  WhatIf(std::vector<DeviceRecord> machine, Recorder& recorder);

  /// `storages` are those that the run has left, which took `seconds`.
  void predict(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
               const Options& options, bool results_to_host, Seconds seconds);

  /// Lasts while a library of the program's does the work of a graph in its own way. That is the graph's time
  /// here, and the calls that this thread makes meanwhile are not predicted a second time.
  class HostWork {
   public:
    /// See PlacementRequest.
    explicit HostWork(int calls_ahead);
    HostWork(const HostWork&) = delete;
    HostWork& operator=(const HostWork&) = delete;
    ~HostWork();

    static bool is_on_this_thread();

   private:
    friend WhatIf;

    int calls_ahead_;
    Stopwatch stopwatch_;
    Shares shares_;
  };
  /// For a graph that has not run. `storages` are empty ones, which learn where their values would lie.
  void predict(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
               const Options& options, bool results_to_host, HostWork& work);
  /// The program wants a value with these `imagined_whereabouts` on the host.
  void predict_download(uint64_t whereabouts, size_t bytes);

 private:
  /// Records all but the time here, and gives each row's share of that.
  Shares record(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
                const Options& options, bool results_to_host, int calls_ahead);
  [[nodiscard]] Problem problem_for(const KernelGraph& graph, const Options& options,
                                    bool results_to_host) const;
  bool has_started(const KernelGraph& graph, const Plan& plan, Seconds saving, int calls_ahead);

  std::vector<DeviceRecord> machine_;
  Recorder& recorder_;
  std::mutex mutex_;
  Amortiser start_;
  bool has_started_ = false;
};

}  // namespace shunt
