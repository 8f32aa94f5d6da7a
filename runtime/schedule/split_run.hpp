#pragma once

#include <list>

#include "planner/chunks.hpp"
#include "runtime/schedule/kernel_runner.hpp"
#include "runtime/schedule/merges.hpp"

namespace shunt {

/// Runs one kernel on several devices at once. Each takes parts as it becomes free, and runs each as a graph
/// of its own. What one fails at is finished on the fallback device.
class SplitRun {
 public:
  /// An input is on the host, unless every device has it.
  SplitRun(RunContext context, const KernelGraph& graph, const Kernel& kernel,
           std::span<const std::shared_ptr<Storage>> storages, std::span<const HostCopy> outputs);

  /// Gives the length along the split axis that each device did.
  WorkShares run(const PlacedStep& step);
  [[nodiscard]] bool went_as_placed() const { return went_as_placed_; }
  [[nodiscard]] int raised_flags() const { return raised_flags_; }

 private:
  struct Piece {
    Chunks::Range range;
    const Device* device;
    KernelGraph graph;
    Destinations outputs;
    std::optional<Leftover> leftover;
  };

  Piece piece_for(Chunks::Range range, const Device& device) const;
  void work(size_t worker, Device& device, Chunks& chunks);
  void finish_on_fallback(Piece& piece, WorkShares& work_shares);
  void merge();

  RunContext context_;
  const KernelGraph& graph_;
  const Kernel& kernel_;
  SplitAxis split_axis_;
  std::span<const std::shared_ptr<Storage>> storages_;
  std::span<const HostCopy> outputs_;
  Stopwatch stopwatch_;
  std::mutex mutex_;
  std::list<Piece> pieces_;
  bool went_as_placed_ = true;
  int raised_flags_ = 0;
};

}  // namespace shunt
