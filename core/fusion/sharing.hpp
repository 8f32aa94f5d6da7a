#pragma once

#include "core/fusion/snapshot.hpp"

namespace shunt {

/// Decides how values that several kernels use are shared without being stored.
class Sharing {
 public:
  /// Sets `is_repeatable` in the entries.
  explicit Sharing(Snapshot& snapshot);

  /// The reductions that one loop can compute along with this one, which comes first. They are earlier
  /// entries, none depends on another, and they have producers in common. None is offered twice.
  std::vector<size_t> take_siblings(size_t reduction);

 private:
  size_t family_of(size_t entry);

  const std::vector<Snapshot::Entry>& entries_;
  std::vector<size_t> generations_;  ///< the most kernels that must run one after the other to give it
  std::vector<size_t> parents_;      ///< a forest whose trees are connected by elementwise steps
  std::vector<std::vector<size_t>> reductions_by_family_;
};

}  // namespace shunt
