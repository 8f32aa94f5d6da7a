#pragma once

#include <optional>

#include "core/fusion/snapshot.hpp"

namespace shunt {

/// Twice what one fused program holds, so that cutting here loses little.
inline constexpr int32_t flush_depth = 512;

struct Flush {
  Snapshot snapshot;
  bool frees_memory;  ///< so it cannot wait, whereas a graph that is merely deep can
};

/// Whether so much may lie uncomputed behind a new node that `find_flush` is worth its walk of the graph.
bool may_need_flush(const Node& node);

/// Nothing unless the node should be computed now. This is what bounds the memory of a loop that never asks
/// for a result.
std::optional<Flush> find_flush(const NodePtr& node, const SnapshotOptions& options = {});

}  // namespace shunt
