#include "runtime/schedule/small_updates.hpp"

#include <algorithm>

#include "core/fusion/snapshot.hpp"
#include "runtime/device/storage.hpp"

namespace shunt {

std::vector<SmallUpdate> pending_small_updates(std::span<const NodePtr> roots) {
  std::vector<SmallUpdate> updates;
  if (std::ranges::none_of(roots,
                           [](const NodePtr& root) { return root->pending_graph().has_small_updates; }))
    return updates;
  const Snapshot snapshot = take_snapshot(roots);
  const std::vector<Snapshot::Entry>& entries = snapshot.entries;
  std::vector<std::vector<std::pair<NodePtr, size_t>>> readers(entries.size());
  std::vector<size_t> last_update_needed(entries.size());
  for (size_t index = 0; index < entries.size(); ++index) {
    for (const size_t input : entries[index].inputs) {
      readers[input].emplace_back(entries[index].node, index);
      last_update_needed[index] = std::max(last_update_needed[index], last_update_needed[input]);
    }
    if (entries[index].pending<node_kind::Update>() != nullptr && entries[index].node->is_a_small_update())
      last_update_needed[index] = index;
  }
  for (const auto& [twin, original] : snapshot.twins) {
    for (const size_t input : entries[original].inputs) readers[input].emplace_back(twin, original);
  }
  for (size_t index = 1; index < entries.size(); ++index) {
    if (last_update_needed[index] != index) continue;
    SmallUpdate& update = updates.emplace_back(SmallUpdate{entries[index].node});
    for (const auto& [reader, its_index] : readers[entries[index].inputs[0]]) {
      if (its_index == index) continue;
      update.other_readers.push_back(reader);
      update.has_a_later_reader = update.has_a_later_reader || last_update_needed[its_index] >= index;
    }
  }
  // For many of them, one copy is cheaper after all. A huge array may have no room for one.
  constexpr double huge_bytes = 256 << 20;
  const double bytes_like_all = bytes_like_an_evaluation * static_cast<double>(updates.size());
  std::erase_if(updates, [&](const SmallUpdate& each) {
    return each.node->bytes() < std::min(bytes_like_all, huge_bytes);
  });
  return updates;
}

std::optional<std::vector<NodePtr>> readers_to_compute_first(const SmallUpdate& update) {
  constexpr int64_t least_ratio = 512;  // so those of a whole pending graph are no larger than the base
  if (update.has_a_later_reader) return std::nullopt;
  std::vector<NodePtr> needed;
  for (const std::weak_ptr<Node>& each : update.other_readers) {
    NodePtr reader = each.lock();
    if (!reader || reader->state().storage) continue;
    if (reader->elements() > update.node->elements() / least_ratio ||
        is_one_of<node_kind::Map>(reader->kind()))
      return std::nullopt;
    needed.push_back(std::move(reader));
  }
  return needed;
}

// Each count includes the copy made here.
bool may_overwrite_its_base(const Node& update) {
  const Inputs inputs = update.state().inputs;
  if (inputs.empty() || inputs[0].use_count() > 2) return false;
  const std::shared_ptr<Storage> storage = inputs[0]->state().storage;
  return storage && storage.use_count() <= 2 && !storage->is_borrowed();
}

}  // namespace shunt
