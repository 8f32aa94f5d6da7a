#pragma once

#include "runtime/schedule/device_run.hpp"
#include "runtime/schedule/launch_batch.hpp"
#include "runtime/schedule/run_log.hpp"

namespace shunt {

/// Runs kernels of a graph one after the other, each in the form that its step names. There is one rule for
/// failure: what has not been committed is computed on the fallback device. If that needs a value that is
/// lost or overwritten, it throws a Restart.
class KernelRunner {
 public:
  KernelRunner(const RunContext& context, GraphValues& values)
      : context_(context), values_(values), graph_(values.graph()) {}

  /// The kernel may only be queued, until `finish`. Throws the Error of a value that fails its check.
  void run(const Kernel& kernel, const PlacedStep& step);
  void finish();

  // For a graph of one kernel, in place of `run`. Another thread than the fallback device's may make the
  // attempt.
  [[nodiscard]] std::optional<Leftover> attempt(const Kernel& kernel, const PlacedStep& step);
  void run_on_fallback(const Kernel& asked, std::span<const Box> tiles, const Recorder::Run& run);

  [[nodiscard]] const RunOutcome& outcome() const { return log_.outcome; }

 private:
  [[nodiscard]] bool moves_no_data(const Kernel& kernel, const PlacedStep& step) const;
  bool join_batch(const Kernel& asked, const PlacedStep& step);
  [[noreturn]] void restart_after(const DeviceError& failure, const Kernel& kernel, Device& device);
  const char* run_offloaded(const Kernel& kernel, const PlacedStep& step, std::vector<Box>& unfinished);
  void run_split(const Kernel& kernel, const PlacedStep& step);
  bool run_sharded(const Kernel& kernel, const PlacedStep& step);
  const char* run_tiled(const Kernel& kernel, const PlacedStep& step);
  Seconds compute_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles,
                          std::span<const HostCopy> outputs);

  const RunContext& context_;
  GraphValues& values_;
  const KernelGraph& graph_;
  ResultRules rules_{context_, values_};
  DeviceRun on_device_{context_, values_};
  RunLog log_{context_, graph_};
  std::optional<LaunchBatch> batch_;
};

}  // namespace shunt
