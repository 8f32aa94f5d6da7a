#pragma once

#include "core/fusion/snapshot.hpp"
#include "core/kernel/kernel.hpp"

namespace shunt {

/// Where a kernel's scalar comes from: a constant, or that place in a named call or a map.
struct ScalarSource {
  size_t entry;
  size_t index = 0;
};

/// A kernel whose operands name entries of a snapshot.
struct FormedKernel {
  Kernel kernel;
  std::vector<ScalarSource> scalars;
  bool is_cut_short = false;       ///< a limit kept something out of it
  std::optional<size_t> reporter;  ///< the map whose mistakes it reports
  /// What it does for an update that might be made in place.
  enum class Role { none, copies_base, writes_part } role = Role::none;
  size_t update = 0;
};

/// For each output of a loop, the entry that its elements come from.
struct LoopResult {
  size_t entry;
  Access access;
  bool computes_it = false;  ///< rather than using it
  size_t part = 0;           ///< which result, if the entry is a map
};

/// `loop` has the extents, the reduction and the outputs. This takes in as many producers as pay and fit.
FormedKernel build_fused_program(const Snapshot& snapshot, Kernel loop, std::vector<LoopResult> results);

}  // namespace shunt
