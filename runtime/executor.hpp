#pragma once

#include "runtime/placement.hpp"
#include "runtime/storage.hpp"

namespace shunt {

/// Runs one placed graph. If a device fails, its work is finished at home.
class Executor {
 public:
  struct Context {
    const Options& options;
    Device& home;
    Recorder& recorder;
    Survey& survey;
  };

  /// With a `destination`, the graph's one result is written there, and no other host copy of it is made.
  Executor(const Context& context, const KernelGraph& graph, std::optional<HostCopy> destination);

  /// False if a failed device took a computed value with it. The graph must then be placed and run again.
  [[nodiscard]] bool run(const Placement& placement);

  /// After `run`: null for a value that was not kept.
  [[nodiscard]] const std::shared_ptr<Storage>& storage_of(size_t value) const { return storages_[value]; }

  /// Copies a value that is on some device into host memory. False if every device that had it has failed.
  [[nodiscard]] static bool download(const Value& value, const Storage& storage, const HostCopy& to,
                                     Recorder& recorder);

  /// The Error for a value that could not be downloaded.
  static Error value_is_lost(const Storage& storage);

 private:
  struct Lost {};

  HostCopy on_host(size_t value);
  std::optional<HostCopy> host_output_for(const Kernel& kernel, bool wanted);
  void run_step(const Kernel& kernel, const PlacedStep& step);
  void run_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles, Recorder::Run run);
  void run_on_device(const Kernel& kernel, const PlacedStep& step, std::vector<Box>& unfinished);

  Context context_;
  const KernelGraph& graph_;
  std::optional<HostCopy> destination_;
  std::vector<std::shared_ptr<Storage>> storages_;
};

}  // namespace shunt
