#pragma once

#include "core/fusion/fused_program.hpp"

namespace shunt {

/// The kernels for every snapshot with one description.
class Fusion {
 public:
  explicit Fusion(Snapshot snapshot);

  /// The kernels with this snapshot's data and scalars.
  [[nodiscard]] KernelGraph bind(const Snapshot& snapshot) const;

  /// Records what an evaluation of `bind(snapshot)` has left, which is null for each value that is not kept.
  void settle(const Snapshot& snapshot, std::span<const std::shared_ptr<Storage>> storages) const;

 private:
  static constexpr size_t none = SIZE_MAX;

  KernelGraph graph_;
  std::vector<size_t> value_of_entry_;
  std::vector<std::vector<ScalarSource>> scalars_;  ///< for each kernel
  std::vector<std::pair<size_t, size_t>> reports_;  ///< a value, and the entry of the map that reports in it
};

/// The kernels that compute `roots`, which are not empty arrays.
KernelGraph fuse(std::span<const NodePtr> roots);

}  // namespace shunt
