#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/graph/node.hpp"

/// A patch replaces a small part of a large array, its base. See node_kind::Assemble.
namespace shunt {

struct PendingPatch {
  NodePtr node;
  std::vector<std::weak_ptr<Node>> other_readers;  ///< of its base, among what the roots need
  bool has_a_later_reader = false;                 ///< one of those needs this patch, or a later one
};

/// Those that the roots need, each after those that it needs itself.
std::vector<PendingPatch> pending_patches(std::span<const NodePtr> roots);

/// The readers that keep the base alive until they are computed. Nothing if one must wait, or is too large to
/// store.
std::optional<std::vector<NodePtr>> readers_to_compute_first(const PendingPatch& patch);

/// Without these stored, the patch could not be written into its base.
std::vector<NodePtr> inputs_to_compute_first(const Node& patch);

/// Whether the base lies in memory of shunt's own that only the patch can reach.
bool may_overwrite_its_base(const Node& patch);

}  // namespace shunt
