#pragma once

#include "runtime/schedule/run_context.hpp"

namespace shunt {

/// Tells the report, the timeline and the performance history what one thread's kernels have taken.
class RunLog {
 public:
  RunLog(const RunContext& context, const KernelGraph& graph) : context_(context), graph_(graph) {}

  void record(const Kernel& kernel, const Device& device, Recorder::Run run, Seconds seconds);
  /// These two are about the kernel that was recorded last.
  void show(const Kernel& kernel, const Device& device) const;
  void learn(const Kernel& kernel, Device& device, Seconds seconds, const Recorder::Traffic& traffic);

  // For a kernel that several devices have shared.
  void record_joint(const Kernel& kernel, const PlacedStep& step, const WorkShares& work_shares,
                    Seconds seconds);
  void learn_joint(const Kernel& kernel, const PlacedStep& step, Seconds seconds) const;

  RunOutcome outcome;

 private:
  const RunContext& context_;
  const KernelGraph& graph_;
};

/// "gemm float64"
std::string title_of(const Kernel& kernel);

}  // namespace shunt
