#include "core/backlog.hpp"

#include <algorithm>

#include "core/snapshot.hpp"

namespace shunt {
namespace {

// Twice what one fused program holds, so that cutting here loses little.
constexpr int32_t most_depth = 512;
constexpr double spare_bytes = 256 << 20;
// One formula may well read this many temporaries.
constexpr double most_operands = 8;

}  // namespace

bool is_overdue(const NodePtr& node) {
  const Backlog estimate = node->backlog();
  const double most_bytes = spare_bytes + (most_operands * estimate.largest_bytes);
  if (estimate.depth < most_depth && estimate.bytes < most_bytes) return false;
  // What is made from these will be due soon, and is smaller.
  if (is_one_of<recipe::View>(node->recipe()) && estimate.depth < 2 * most_depth) return false;
  if (node->is_inflated() && estimate.inflated_depth < most_depth) return false;

  // The estimate counts shared parts twice, and those that the program holds anyway or has computed since.
  const Snapshot snapshot = take_snapshot({&node, 1});
  std::vector<int32_t> depths(snapshot.entries.size());
  double bytes = 0;
  for (size_t index = 0; index < depths.size(); ++index) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    if (entry.storage && !entry.held) bytes += entry.node->backlog().bytes;
    if (!entry.storage && entry.inputs.empty() && index > 0 &&
        !(entry.node && is_fusable(entry.node->recipe())))
      depths[index] = depths[index - 1];  // a later output of a named call
    for (const size_t input : entry.inputs) depths[index] = std::max(depths[index], depths[input] + 1);
  }
  const int32_t depth = depths[snapshot.roots.front()];
  if (depth >= most_depth / 2 || bytes >= most_bytes / 2) return true;
  node->correct_backlog(depth, bytes);
  return false;
}

}  // namespace shunt
