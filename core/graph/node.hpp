#pragma once

#include <memory>
#include <mutex>
#include <shunt/dtype.hpp>
#include <span>
#include <vector>

#include "core/base/small_vector.hpp"
#include "core/graph/accumulated_terms.hpp"
#include "core/graph/node_kinds.hpp"

namespace shunt {

/// Where a computed value lies. The runtime defines it.
class Storage;

using NodePtr = std::shared_ptr<Node>;
using Inputs = SmallVector<NodePtr, 3>;

/// Of a value that could be computed again instead.
inline constexpr int64_t most_elements_worth_storing = int64_t{1} << 25;
/// The same for one that costs many times as much to compute as to read, such as random numbers.
inline constexpr int64_t most_costly_elements_to_store = int64_t{1} << 28;

/// Copying this much takes as long as one more evaluation does.
inline constexpr double bytes_like_an_evaluation = 64 << 10;

/// Whether an update replaces at most half of an array that is so large that copying it would show.
inline bool is_a_small_update(double bytes, int64_t replaced, int64_t elements) {
  return bytes >= 8 * bytes_like_an_evaluation && replaced <= elements / 2;
}

/// What lies uncomputed behind a node, as of when the node was made. Shared parts may be counted twice.
struct PendingGraph {
  int64_t source_elements = 0;  ///< of the largest value that fusion would read to compute it
  int32_t depth = 0;            ///< of the longest chain of uncomputed nodes
  int32_t inflated_depth = 0;   ///< how many at the end of such a chain are inflated
  double bytes = 0;             ///< of the computed values that it keeps alive
  /// `Node::bytes_ever_stored` when a walk last found `bytes` to be moderate, or else 0.
  uint64_t measured_at = 0;
  double largest_bytes = 0;  ///< of those
  /// Of a huge reduction of an inflated value, such as the distances between all pairs in many dimensions, if
  /// only fusable nodes lie in between. A kernel cannot reduce twice, so it would have to be stored.
  int64_t oversized_elements = 0;
  bool has_small_updates = false;
  AccumulatedTerms stored;  ///< the computed values that it keeps alive, but for borrowed ones
  AccumulatedTerms
      temporaries;  ///< the results of other kernels that its own would read, and so needs all at once
};

/// One immutable value in a graph. It addresses its inputs as flat row-major sequences, so reshaping
/// needs no node. Any thread may use a node.
class Node {
 public:
  struct State {
    Inputs inputs;
    std::shared_ptr<Storage> storage;
    bool computed_before = false;  ///< and not kept, though something still held it
    bool is_awaited = false;       ///< the background is expected to store it
  };

  Node(DType dtype, std::span<const int64_t> extents, NodeKind&& kind, State&& state);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::span<const int64_t> extents() const { return {extents_.data(), extents_.size()}; }
  [[nodiscard]] Shape shape() const { return std::vector(extents_.begin(), extents_.end()); }
  [[nodiscard]] int64_t elements() const { return elements_; }
  [[nodiscard]] double bytes() const;
  [[nodiscard]] const NodeKind& kind() const { return kind_; }
  [[nodiscard]] State state() const;
  [[nodiscard]] PendingGraph pending_graph() const;

  /// Whether it is large, and far larger than what it is made from, as the distances between all pairs are.
  /// Such a value is computed again wherever it is used, rather than stored.
  [[nodiscard]] bool is_inflated() const { return is_inflated_; }

  [[nodiscard]] bool is_a_small_update() const;

  /// Records where the value lies, and lets go of its inputs.
  void settle(std::shared_ptr<Storage> storage);
  void mark_computed();
  /// It is about to be computed in the background, so what is made from it has no more to wait for than a
  /// stored one.
  void mark_submitted(bool is_awaited);
  /// Of all values in the process. What a graph keeps alive can have grown by no more than this has.
  static uint64_t bytes_ever_stored();
  void correct_pending_graph(const PendingGraph& measured);

 private:
  [[nodiscard]] PendingGraph pending_graph_when_stored() const;

  DType dtype_;
  SmallVector<int64_t, 3> extents_;
  int64_t elements_;
  NodeKind kind_;
  bool is_inflated_ = false;
  mutable std::mutex mutex_;
  State state_;
  PendingGraph pending_graph_;
};

}  // namespace shunt
