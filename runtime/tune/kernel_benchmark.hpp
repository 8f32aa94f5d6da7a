#pragma once

#include "runtime/schedule/graph_run.hpp"

namespace shunt {

/// Runs a graph of one kernel on made-up numbers, in the way that a program's would run, to time it.
class KernelBenchmark : private ResultCheck {
 public:
  struct Timing {
    Seconds fastest;
    Seconds usual;     ///< the median
    Seconds modelled;  ///< 0 if it says nothing of the kernel's timing class
  };
  enum class Data { on_host, on_device };

  /// False if its time would hang on the made-up numbers.
  static bool is_faithful(const KernelGraph& graph);

  /// Throws Error if the host has no memory for it.
  KernelBenchmark(KernelGraph graph, const Options& options, Device& cpu, Calibrator& calibrator);
  KernelBenchmark(const KernelBenchmark&) = delete;
  KernelBenchmark& operator=(const KernelBenchmark&) = delete;
  virtual ~KernelBenchmark() = default;

  [[nodiscard]] const KernelGraph& graph() const { return graph_; }
  [[nodiscard]] const Kernel& kernel() const { return graph_.kernels.front(); }

  /// Nothing if the device cannot run it whole. A kernel that updates its output has its data on the host.
  std::optional<Timing> time(Device& device, Data data, int repeats);

 private:
  [[nodiscard]] Algorithm algorithm() const override { return Algorithm::same; }
  const char* reason_to_decline() override { return nullptr; }
  const char* reason_to_reject(std::span<const HostCopy> /*outputs*/) override { return nullptr; }
  bool fallback_went_to_the_end() override { return true; }

  std::optional<RunOutcome> run(Device& device, Data data);
  void forget_device_copies();

  KernelGraph graph_;
  const Options& options_;
  Device& cpu_;
  Calibrator& calibrator_;
  Recorder recorder_;
  std::map<size_t, HostCopy> inputs_;
  Destinations outputs_;
};

}  // namespace shunt
