#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/graph/node.hpp"

/// A graph copies a stored array before it updates it. For a small update of a large one, an evaluation of
/// its own costs less, since that may overwrite the array.
namespace shunt {

struct SmallUpdate {
  NodePtr node;
  std::vector<std::weak_ptr<Node>> other_readers;  ///< of its base, among what the roots need
  bool has_a_later_reader = false;                 ///< one of those needs this update, or a later one
};

/// Those that the roots need, each after those that it needs itself.
std::vector<SmallUpdate> pending_small_updates(std::span<const NodePtr> roots);

/// The readers that keep the base alive until they are computed. Nothing if one must wait, or is too large to
/// store.
std::optional<std::vector<NodePtr>> readers_to_compute_first(const SmallUpdate& update);

/// Whether the base lies in memory of shunt's own that only the update can reach.
bool may_overwrite_its_base(const Node& update);

}  // namespace shunt
