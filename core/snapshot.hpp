#pragma once

#include <span>
#include <vector>

#include "core/node.hpp"

namespace shunt {

/// The uncomputed part of a graph and the values that it reads, frozen while other threads settle nodes.
struct Snapshot {
  struct Entry {
    NodePtr node;
    std::shared_ptr<Storage> storage;
    std::vector<size_t> inputs;
    size_t uses = 0;      ///< how often it is an input
    bool stored = false;  ///< it is in memory, or must be put there
  };

  std::vector<Entry> entries;  ///< each after its inputs
  std::vector<size_t> roots;
};

Snapshot take_snapshot(std::span<const NodePtr> roots);

}  // namespace shunt
