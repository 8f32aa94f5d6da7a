#include "runtime/schedule/small_updates.hpp"

#include <algorithm>

#include "core/fusion/snapshot.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {

std::vector<PendingPatch> pending_patches(std::span<const NodePtr> roots) {
  std::vector<PendingPatch> patches;
  if (std::ranges::none_of(roots, [](const NodePtr& root) { return root->pending_graph().has_patches; }))
    return patches;
  const Snapshot snapshot = take_snapshot(roots);
  const std::vector<Snapshot::Entry>& entries = snapshot.entries;
  std::vector<std::vector<std::pair<NodePtr, size_t>>> readers(entries.size());
  std::vector<size_t> last_patch_needed(entries.size());
  for (size_t index = 0; index < entries.size(); ++index) {
    for (const size_t input : entries[index].inputs) {
      readers[input].emplace_back(entries[index].node, index);
      last_patch_needed[index] = std::max(last_patch_needed[index], last_patch_needed[input]);
    }
    const auto* whole = entries[index].pending<node_kind::Assemble>();
    if (whole != nullptr && whole->is_a_patch) last_patch_needed[index] = index;
  }
  for (const auto& [twin, original] : snapshot.twins) {
    for (const size_t input : entries[original].inputs) readers[input].emplace_back(twin, original);
  }
  for (size_t index = 1; index < entries.size(); ++index) {
    if (last_patch_needed[index] != index) continue;
    PendingPatch& patch = patches.emplace_back(PendingPatch{entries[index].node});
    for (const auto& [reader, its_index] : readers[entries[index].inputs[0]]) {
      if (its_index == index) continue;
      patch.other_readers.push_back(reader);
      patch.has_a_later_reader = patch.has_a_later_reader || last_patch_needed[its_index] >= index;
    }
  }
  return patches;
}

std::optional<std::vector<NodePtr>> readers_to_compute_first(const PendingPatch& patch) {
  constexpr int64_t least_ratio = 512;  // so those of a whole pending graph are no larger than the base
  if (patch.has_a_later_reader) return std::nullopt;
  std::vector<NodePtr> needed;
  for (const std::weak_ptr<Node>& each : patch.other_readers) {
    NodePtr reader = each.lock();
    if (!reader || reader->state().storage) continue;
    if (reader->elements() > patch.node->elements() / least_ratio ||
        is_one_of<node_kind::Map>(reader->kind()))
      return std::nullopt;
    needed.push_back(std::move(reader));
  }
  return needed;
}

std::vector<NodePtr> inputs_to_compute_first(const Node& patch) {
  const Inputs inputs = patch.state().inputs;
  std::vector<NodePtr> needed;
  if (inputs.empty()) return needed;
  const NodePtr& base = inputs[0];
  const NodePtr& part = inputs[1];
  if (!base->state().storage) {
    if (is_fusable(base->kind())) return needed;  // it can be computed straight into the new array
    needed.push_back(base);
  }
  if (!part->state().inputs.empty()) needed.push_back(part);
  return needed;
}

// Each count includes the copy made here.
bool may_overwrite_its_base(const Node& patch) {
  const Inputs inputs = patch.state().inputs;
  if (inputs.empty() || inputs[0].use_count() > 2) return false;
  const std::shared_ptr<Storage> storage = inputs[0]->state().storage;
  return storage && storage.use_count() <= 2 && !storage->is_borrowed();
}

}  // namespace shunt
