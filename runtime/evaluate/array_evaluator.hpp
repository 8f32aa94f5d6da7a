#pragma once

#include <atomic>
#include <shunt/explanation.hpp>

#include "core/base/bounded_cache.hpp"
#include "core/fusion/fusion.hpp"
#include "core/settings/options.hpp"
#include "runtime/memory/target.hpp"
#include "runtime/place/what_if.hpp"
#include "runtime/profile/loop_history.hpp"

namespace shunt {

class Runtime;

/// Computes the nodes of arrays: it fuses them into kernels, has those run, and keeps their values. Any
/// thread may use it. Each function but `begin` and `predict` first waits for what its thread has left to the
/// background.
class ArrayEvaluator {
 public:
  explicit ArrayEvaluator(Runtime& runtime) : runtime_(runtime) {}

  /// Computes the values, and leaves each where it was computed.
  void evaluate(std::span<const NodePtr> roots);
  /// The same for one that has not been computed, on the devices that are forced.
  void evaluate_in_shards(const NodePtr& root, ShardSpec sharding);
  /// Computes the value, and copies it to `destination`, which changes no value that borrows that memory. The
  /// root keeps the value, unless the caller knows that nothing will ask for it again.
  void read(const NodePtr& root, void* destination, bool is_last_use = false);
  void read(const NodePtr& root, const Target& target, bool is_last_use);
  /// The plan for reading the value.
  Explanation explain(const NodePtr& root);
  /// For `--what-if`, which must be on. It computes nothing, and leaves the nodes with storage that holds
  /// only where they would lie, so they are of no other use afterwards.
  void predict(std::span<const NodePtr> roots, bool results_to_host, WhatIf::HostWork& work);

  /// As `evaluate`, but in the background. An error is left for whatever evaluates the nodes next. See
  /// background.hpp for how long the runtime must last.
  void begin(std::vector<NodePtr> roots);
  /// Computes a new node if too much lies uncomputed behind it. While devices do the work, that is in the
  /// background.
  void flush_if_due(const NodePtr& node);

 private:
  struct DescriptionHash {
    size_t operator()(const std::vector<int64_t>& description) const { return hash_of(description); }
  };
  using Fusions = BoundedCache<std::vector<int64_t>, std::shared_ptr<const Fusion>, DescriptionHash>;
  class Evaluation;

  using OptionsPtr = std::shared_ptr<const Options>;

  std::shared_ptr<const Fusion> fusion_for(const Snapshot& snapshot);
  void evaluate(std::span<const NodePtr> roots, const OptionsPtr& options);
  void evaluate(const Snapshot& snapshot, const OptionsPtr& options);
  void apply_small_updates(std::span<const NodePtr> roots, const OptionsPtr& options);
  void compute_and_copy(const NodePtr& root, const Target& target, bool is_last_use,
                        const OptionsPtr& options);

  Runtime& runtime_;
  LoopHistory loops_;
  Fusions small_fusions_{256};
  Fusions large_fusions_{8};
  std::atomic<bool> host_was_idle_ = false;  ///< in the latest evaluation
};

}  // namespace shunt
