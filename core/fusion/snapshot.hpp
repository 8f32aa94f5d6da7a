#pragma once

#include <span>
#include <vector>

#include "core/graph/node.hpp"

namespace shunt {

/// The uncomputed part of a graph and the values that it reads, frozen while other threads settle nodes.
/// Nodes that compute the same from the same inputs have one entry.
struct Snapshot {
  struct Entry {
    NodePtr node;  ///< null for a value that nothing outside the evaluation knows of
    std::shared_ptr<Storage> storage;
    DType dtype;
    int64_t elements;
    SmallVector<size_t, 3> inputs;
    size_t uses = 0;        ///< how often it is an input of an entry
    size_t references = 0;  ///< how often its node is an input of a node that was visited
    bool stored = false;    ///< it is in memory, or must be put there
    bool held = false;      ///< something outside the graph may ask for it later
    std::shared_ptr<const Check> check;
    const NamedCall* call = nullptr;  ///< on the first of its outputs
    bool is_repeatable = false;       ///< fusion may compute it wherever it is used
    bool may_overwrite_base =
        false;                ///< it is an update, and nothing outside the graph will see its base again
    bool runs_alone = false;  ///< it is a map that no later kernel may take in

    /// Null unless it is still to be computed, in this way.
    template <class Kind>
    [[nodiscard]] const Kind* pending() const {
      return node && !storage ? std::get_if<Kind>(&node->kind()) : nullptr;
    }
    /// Whether fused programs may compute its elements instead of reading them.
    [[nodiscard]] bool is_open() const { return !stored && is_fusable(node->kind()); }
  };

  /// Each after its inputs. The outputs of a named operation follow each other, and the first has the inputs.
  std::vector<Entry> entries;
  SmallVector<size_t, 2> roots;
  std::vector<std::pair<NodePtr, size_t>> twins;  ///< the other nodes that entries stand for
  /// All that fusion depends on. Data and scalars are no part of it.
  std::vector<int64_t> description;
};

struct SnapshotOptions {
  /// The root is an update that may overwrite the memory in which its base lies.
  bool donates_base = false;
  /// If it is given, it is the storage of the nodes that the background has yet to store. So the walk need
  /// not wait for that.
  std::shared_ptr<Storage> stand_in;
};

Snapshot take_snapshot(std::span<const NodePtr> roots, const SnapshotOptions& options = {});

/// Tells its nodes that it is about to be computed in the background.
void mark_submitted(const Snapshot& snapshot);

/// False if one of those nodes has not been stored after all, and the snapshot is then of no use.
[[nodiscard]] bool replace_stand_in(Snapshot& snapshot, const std::shared_ptr<Storage>& stand_in);

size_t hash_of(std::span<const int64_t> words);

}  // namespace shunt
