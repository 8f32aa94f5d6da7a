#pragma once

#include "runtime/schedule/kernel_runner.hpp"

namespace shunt {

/// Runs one placed graph: its kernels in their order, or as tasks if its devices are to work side by side.
class GraphRun {
 public:
  GraphRun(RunContext context, const KernelGraph& graph, Destinations destinations)
      : context_(std::move(context)), graph_(graph), values_(context_, graph, std::move(destinations)) {}
  GraphRun(const GraphRun&) = delete;
  GraphRun& operator=(const GraphRun&) = delete;
  ~GraphRun() = default;

  /// Throws the Error of a value that fails its check.
  [[nodiscard]] std::optional<Restart> run(const PlacedSteps& placement);

  [[nodiscard]] const RunOutcome& outcome() const { return outcome_; }
  /// After `run`, by value: null for one that was not kept.
  [[nodiscard]] std::span<const std::shared_ptr<Storage>> storages() { return values_.storages(); }

 private:
  void run_in_order(const PlacedSteps& placement);
  void run_side_by_side(const PlacedSteps& placement);
  std::vector<size_t> uploads_to_overlap(const PlacedSteps& placement, size_t kernel);
  void upload(std::span<const size_t> values, Device& device);
  void save_what_would_not_come_again();

  RunContext context_;
  const KernelGraph& graph_;
  GraphValues values_;
  RunOutcome outcome_;
};

}  // namespace shunt
