#pragma once

#include <mutex>

#include "core/settings/options.hpp"
#include "planner/plan.hpp"
#include "planner/policy.hpp"
#include "runtime/device/recorder.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {

/// Plans each graph that has run here for another machine too, and records what it would have taken there.
/// Any thread may use it.
class WhatIf {
 public:
  /// The CPU comes first.
  WhatIf(std::vector<DeviceRecord> machine, Recorder& recorder)
      : machine_(std::move(machine)), recorder_(recorder) {}

  /// `storages` are those that the run has left, which took `seconds`.
  void predict(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages,
               const Options& options, bool results_to_host, Seconds seconds);

 private:
  [[nodiscard]] Problem problem_for(const KernelGraph& graph, const Options& options,
                                    bool results_to_host) const;
  bool has_started(const KernelGraph& graph, const Plan& plan, Seconds saving);

  std::vector<DeviceRecord> machine_;
  Recorder& recorder_;
  std::mutex mutex_;
  Amortiser start_;
  bool has_started_ = false;
};

}  // namespace shunt
