#include "core/fusion/fusion.hpp"

#include <atomic>

#include "core/fusion/kernel_formation.hpp"
#include "core/graph/map_call.hpp"
#include "core/kernel/named_call.hpp"
#include "core/operations/operations.hpp"

namespace shunt {
namespace {

shunt_scalar scalar_of(const Snapshot::Entry& entry, size_t place) {
  if (entry.call != nullptr) return entry.call->kernel.scalars[place];
  const auto* map = entry.pending<node_kind::Map>();
  return map != nullptr ? map->call->scalars[place] : std::get<node_kind::Constant>(entry.node->kind()).value;
}

}  // namespace

Fusion::Fusion(Snapshot snapshot) {
  static std::atomic<uint64_t> made = 0;
  graph_.identity = ++made;
  std::vector<FormedKernel> kernels = form_kernels(snapshot);
  for (const Snapshot::Entry& entry : snapshot.entries) {
    value_of_entry_.push_back(entry.stored ? graph_.values.size() : none);
    if (entry.stored) graph_.values.push_back({entry.dtype, entry.elements});
  }
  for (auto& [kernel, scalars, is_cut_short, reporter, role, update] : kernels) {
    for (Operand& input : kernel.inputs) input.value = value_of_entry_[input.value];
    for (Output& output : kernel.outputs) {
      output.value = value_of_entry_[output.value];
      if (!output.updates) continue;
      graph_.values[value_of_entry_[*output.updates]].is_donated =
          snapshot.entries[*output.updates].storage != nullptr;
      output.updates = value_of_entry_[*output.updates];
    }
    if (kernel.is_fused()) kernel.scalars.resize(scalars.size());
    kernel.lowered = kernel.operation->lower(kernel);
    if (const std::optional<size_t> map = reporter) reports_.emplace_back(kernel.outputs.back().value, *map);
    graph_.kernels.push_back(std::move(kernel));
    scalars_.push_back(std::move(scalars));
  }
  for (const size_t root : snapshot.roots) graph_.results.push_back(value_of_entry_[root]);
}

KernelGraph Fusion::bind(const Snapshot& snapshot) const {
  KernelGraph graph = graph_;
  // What is held but not stored will be computed again, from the stored values behind it. So those are kept.
  SmallVector<bool, 32> is_needed_later(snapshot.entries.size());
  for (size_t index = snapshot.entries.size(); index-- > 0;) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    const bool is_needed = is_needed_later[index] || entry.held;
    if (value_of_entry_[index] == none) {
      for (const size_t input : entry.inputs) is_needed_later[input] = is_needed_later[input] || is_needed;
      continue;
    }
    Value& value = graph.values[value_of_entry_[index]];
    value.node = entry.node;
    value.storage = entry.storage;
    value.held = is_needed;
    value.check = entry.check;
  }
  for (size_t kernel = 0; kernel < scalars_.size(); ++kernel) {
    auto scalar = graph.kernels[kernel].scalars.begin();
    for (const auto& [index, place] : scalars_[kernel]) *scalar++ = scalar_of(snapshot.entries[index], place);
  }
  for (const auto& [value, map] : reports_)
    graph.values[value].check = snapshot.entries[map].pending<node_kind::Map>()->call->report;
  return graph;
}

void Fusion::settle(const Snapshot& snapshot, std::span<const std::shared_ptr<Storage>> storages) const {
  const auto settle_one = [&](const NodePtr& node, size_t index) {
    const size_t value = value_of_entry_[index];
    if (node && value != none && storages[value] && !snapshot.entries[index].storage)
      node->settle(storages[value]);
  };
  for (size_t index = 0; index < snapshot.entries.size(); ++index) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    settle_one(entry.node, index);
    // It is stored if it comes up again. Otherwise the chain behind what a loop carries would grow for good.
    if (entry.held && value_of_entry_[index] == none && !entry.node->is_inflated() &&
        is_one_of<node_kind::Elementwise, node_kind::Gather, node_kind::Pick>(entry.node->kind())) {
      entry.node->mark_computed();
    }
  }
  for (const auto& [node, index] : snapshot.twins) settle_one(node, index);
}

KernelGraph fuse(std::span<const NodePtr> roots) {
  const Snapshot snapshot = take_snapshot(roots);
  return Fusion(snapshot).bind(snapshot);
}

}  // namespace shunt
