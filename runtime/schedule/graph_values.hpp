#pragma once

#include "runtime/schedule/run_context.hpp"

namespace shunt {

/// Where the values of a running graph lie. Kernels that do not depend on each other may use it at once.
class GraphValues {
 public:
  GraphValues(const RunContext& context, const KernelGraph& graph, Destinations destinations);

  [[nodiscard]] const KernelGraph& graph() const { return graph_; }
  /// Null for a value that has not been computed, or was not kept.
  std::shared_ptr<Storage>& operator[](size_t value) { return storages_[value]; }
  std::span<std::shared_ptr<Storage>> storages() { return storages_; }

  /// Throws a Restart if a device has lost a value that the graph computed.
  HostCopy on_host(size_t value);
  /// A kernel on the host may overwrite it.
  HostCopy to_update_on_host(size_t value);
  [[nodiscard]] bool works_in_place(const Output& output) const;
  /// For each output. An entry has no data if that output is not to reach the host.
  std::vector<HostCopy> host_memory_for(const Kernel& kernel, const Device& device, bool downloads,
                                        bool is_held_back);
  /// Keeps the outputs that lie in memory of shunt's own.
  void keep_on_host(const Kernel& kernel, std::span<const HostCopy> outputs);
  /// Fills outputs that are held back with the old values that they update.
  void copy_old_values(const Kernel& kernel, std::span<const HostCopy> outputs);
  /// Copies outputs that were held back into the user's memory.
  void deliver(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs);

  /// After a kernel has ended, or been queued, frees what no other will read. Gives the bytes of those that
  /// the graph has computed.
  size_t release_inputs_of(const Kernel& kernel);

 private:
  const RunContext& context_;
  const KernelGraph& graph_;
  Destinations destinations_;
  std::vector<std::shared_ptr<Storage>> storages_;
  std::vector<std::atomic<uint32_t>> reads_left_;
};

}  // namespace shunt
