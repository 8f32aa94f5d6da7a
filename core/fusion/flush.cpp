#include "core/fusion/flush.hpp"

#include <algorithm>

namespace shunt {
namespace {

constexpr double spare_bytes = 256 << 20;
// One formula may well read this many temporaries.
constexpr double most_operands = 8;

int32_t depth_of(const Snapshot& snapshot) {
  std::vector<int32_t> depths(snapshot.entries.size());
  for (size_t index = 0; index < depths.size(); ++index) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    if (!entry.storage && entry.inputs.empty() && index > 0 &&
        !(entry.node && is_fusable(entry.node->kind())))
      depths[index] = depths[index - 1];  // a later output of a named call
    for (const size_t input : entry.inputs) depths[index] = std::max(depths[index], depths[input] + 1);
  }
  return depths[snapshot.roots.front()];
}

/// Of the values that would be computed for the root's kernel to read them. Those that are held count too,
/// since it may be a second sum that holds them, and each would otherwise wait for the other.
double bytes_of_temporaries(const Snapshot& snapshot) {
  const size_t root = snapshot.roots.front();
  std::vector<bool> is_read(snapshot.entries.size());
  is_read[root] = true;
  double bytes = 0;
  for (size_t index = root + 1; index-- > 0;) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    if (!is_read[index] || entry.storage || !entry.node) continue;
    if (index == root || (entry.is_open() && (entry.uses == 1 || entry.node->is_inflated()))) {
      for (const size_t input : entry.inputs) is_read[input] = true;
    } else if (entry.node->pending_graph().temporaries.latest != 0) {
      bytes += entry.node->bytes();
    }
  }
  return bytes;
}

double most_bytes_for(const PendingGraph& graph) {
  return spare_bytes + (most_operands * graph.largest_bytes);
}

// An oversized value fits in memory only once a reduction has cut it into slabs. Small terms are not worth
// cutting a chain of much larger arrays for.
bool has_many_terms(const PendingGraph& graph) {
  return graph.oversized_elements == 0 && graph.stored.is_high &&
         4 * graph.stored.latest_bytes >= graph.largest_bytes;
}

bool has_many_temporaries(const PendingGraph& graph) {
  return graph.oversized_elements == 0 && graph.temporaries.is_high;
}

// A stencil's estimate is multiplied in each step, since it counts the array once for each way to it.
bool may_keep_much(const PendingGraph& graph) {
  const double most_bytes = most_bytes_for(graph);
  return graph.bytes >= most_bytes &&
         (graph.measured_at == 0 ||
          static_cast<double>(Node::bytes_ever_stored() - graph.measured_at) >= most_bytes / 2);
}

}  // namespace

bool may_need_flush(const Node& node) {
  const PendingGraph graph = node.pending_graph();
  // A cut where a kernel ends anyway costs nothing, and gives a loop the same graph each time.
  constexpr int32_t longest_statement = 64;
  const bool is_deep = graph.depth >= flush_depth + (is_fusable(node.kind()) ? longest_statement : 0);
  if (!is_deep && !may_keep_much(graph) && !has_many_terms(graph) && !has_many_temporaries(graph))
    return false;
  // What is made from these will be due soon, and is smaller.
  if (is_one_of<node_kind::View>(node.kind()) && graph.depth < 2 * flush_depth) return false;
  return !node.is_inflated() || graph.inflated_depth >= flush_depth;
}

// The estimate counts shared parts twice, and those that the program holds anyway or has computed since.
std::optional<Flush> find_flush(const NodePtr& node, const SnapshotOptions& options) {
  const PendingGraph estimate = node->pending_graph();
  PendingGraph measured = estimate;
  measured.measured_at = Node::bytes_ever_stored();
  Snapshot snapshot = take_snapshot({&node, 1}, options);
  measured.depth = depth_of(snapshot);
  measured.inflated_depth = std::min(measured.inflated_depth, measured.depth);
  measured.bytes = 0;
  double bytes_of_terms = 0;
  for (const Snapshot::Entry& entry : snapshot.entries) {
    if (!entry.storage || entry.held) continue;
    measured.bytes += entry.node->bytes();
    bytes_of_terms += entry.node->pending_graph().stored.bytes;
  }

  const auto is_too_high = [&](AccumulatedTerms& terms, double bytes_under_latest) {
    terms.bytes = bytes_under_latest + terms.latest_bytes;
    terms.is_high = false;
    // The node takes memory too, once it is computed.
    return bytes_under_latest >= std::max(terms.most_bytes(), 2 * node->bytes());
  };
  // Another sum may have computed some of the temporaries since.
  const bool frees_memory =
      measured.bytes >= most_bytes_for(estimate) / 2 ||
      (is_too_high(measured.stored, bytes_of_terms) && has_many_terms(estimate)) ||
      (has_many_temporaries(estimate) &&
       is_too_high(measured.temporaries, bytes_of_temporaries(snapshot) + bytes_of_terms));
  if (frees_memory || measured.depth >= flush_depth / 2) return Flush{std::move(snapshot), frees_memory};
  node->correct_pending_graph(measured);
  return std::nullopt;
}

}  // namespace shunt
