#include "runtime/placement_memory.hpp"

#include "runtime/storage.hpp"

namespace shunt {

uint64_t PlacementMemory::key_for(const KernelGraph& graph, bool results_to_host) {
  uint64_t key = (2 * graph.identity) + (results_to_host ? 1 : 0);
  for (const Value& value : graph.values) {
    constexpr uint64_t odd_and_irregular = 0x9E3779B97F4A7C15;
    key *= odd_and_irregular;
    key ^= (key >> 32) + (value.storage ? value.storage->whereabouts() : 0);
  }
  return key;
}

std::optional<Placement> PlacementMemory::find(uint64_t key) {
  // Planning this often costs nothing that shows, and picks up what has been measured and learnt since.
  constexpr Seconds lasts = 0.05;
  const std::shared_ptr<const Entry> entry = recent_.find(key).value_or(nullptr);
  if (!entry || entry->age.elapsed() > lasts) return std::nullopt;
  for (const auto& [device, bytes] : entry->bytes_in_use) {
    if (device->lost() || device->pool().bytes_in_use() > bytes) return std::nullopt;
  }
  return entry->placement;
}

void PlacementMemory::store(uint64_t key, const Placement& placement) {
  auto entry = std::make_shared<Entry>(Entry{placement});
  for (const PlacedStep& step : placement) {
    if (!step.device->on_host()) entry->bytes_in_use[step.device] = step.device->pool().bytes_in_use();
  }
  recent_.store(key, std::move(entry));
}

}  // namespace shunt
