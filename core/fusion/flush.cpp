#include "core/fusion/flush.hpp"

#include <algorithm>

#include "core/fusion/snapshot.hpp"

namespace shunt {
namespace {

// Twice what one fused program holds, so that cutting here loses little.
constexpr int32_t most_depth = 512;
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

}  // namespace

bool needs_flush(const NodePtr& node) {
  PendingGraph pending_graph = node->pending_graph();
  const double most_bytes = spare_bytes + (most_operands * pending_graph.largest_bytes);
  // An oversized value fits in memory only once a reduction has cut it into slabs.
  const bool may_be_stored = pending_graph.oversized_elements == 0;
  // Small terms are not worth cutting a chain of much larger arrays for.
  const bool has_many_terms = may_be_stored && pending_graph.stored.is_high &&
                              4 * pending_graph.stored.latest_bytes >= pending_graph.largest_bytes;
  const bool has_many_temporaries = may_be_stored && pending_graph.temporaries.is_high;
  if (pending_graph.depth < most_depth && pending_graph.bytes < most_bytes && !has_many_terms &&
      !has_many_temporaries)
    return false;
  // What is made from these will be due soon, and is smaller.
  if (is_one_of<node_kind::View>(node->kind()) && pending_graph.depth < 2 * most_depth) return false;
  if (node->is_inflated() && pending_graph.inflated_depth < most_depth) return false;

  // The estimate counts shared parts twice, and those that the program holds anyway or has computed since.
  const Snapshot snapshot = take_snapshot({&node, 1});
  pending_graph.depth = depth_of(snapshot);
  pending_graph.inflated_depth = std::min(pending_graph.inflated_depth, pending_graph.depth);
  pending_graph.bytes = 0;
  double bytes_of_terms = 0;
  for (const Snapshot::Entry& entry : snapshot.entries) {
    if (!entry.storage || entry.held) continue;
    pending_graph.bytes += entry.node->bytes();
    bytes_of_terms += entry.node->pending_graph().stored.bytes;
  }
  if (pending_graph.depth >= most_depth / 2 || pending_graph.bytes >= most_bytes / 2) return true;

  const auto is_too_high = [&](AccumulatedTerms& terms, double bytes_under_latest) {
    terms.bytes = bytes_under_latest + terms.latest_bytes;
    terms.is_high = false;
    // The node takes memory too, once it is computed.
    return bytes_under_latest >= std::max(terms.most_bytes(), 2 * node->bytes());
  };
  if (is_too_high(pending_graph.stored, bytes_of_terms) && has_many_terms) return true;
  // Another sum may have computed some of the terms since.
  if (has_many_temporaries &&
      is_too_high(pending_graph.temporaries, bytes_of_temporaries(snapshot) + bytes_of_terms))
    return true;
  node->correct_pending_graph(pending_graph);
  return false;
}

}  // namespace shunt
