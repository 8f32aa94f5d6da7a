#include "core/snapshot.hpp"

#include <unordered_map>

namespace shunt {

Snapshot take_snapshot(std::span<const NodePtr> roots) {
  struct Visit {
    NodePtr node;
    Node::State state;
    size_t next_input = 0;
  };
  Snapshot snapshot;
  std::unordered_map<const Node*, size_t> index;
  std::vector<Visit> path;
  const auto enter = [&](const NodePtr& node) {
    if (!index.contains(node.get())) path.push_back({node, node->state()});
  };

  for (const NodePtr& root : roots) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next_input < visit.state.inputs.size()) {
        enter(visit.state.inputs[visit.next_input++]);
        continue;
      }
      Snapshot::Entry entry{.node = visit.node, .storage = visit.state.storage};
      entry.stored = entry.storage || visit.state.read_before;
      for (const NodePtr& input : visit.state.inputs) {
        entry.inputs.push_back(index.at(input.get()));
        ++snapshot.entries[entry.inputs.back()].uses;
      }
      index.emplace(visit.node.get(), snapshot.entries.size());
      snapshot.entries.push_back(std::move(entry));
      path.pop_back();
    }
    snapshot.roots.push_back(index.at(root.get()));
    snapshot.entries[snapshot.roots.back()].stored = true;
  }
  return snapshot;
}

}  // namespace shunt
