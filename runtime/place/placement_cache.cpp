#include "runtime/place/placement_cache.hpp"

#include <algorithm>

#include "runtime/device/storage.hpp"

namespace shunt {

uint64_t PlacementCache::key_for(const KernelGraph& graph, bool results_to_host, const std::string& forced) {
  uint64_t key = (2 * graph.identity) + (results_to_host ? 1 : 0) + std::hash<std::string>{}(forced);
  for (const Value& value : graph.values) {
    constexpr uint64_t odd_and_irregular = 0x9E3779B97F4A7C15;
    key *= odd_and_irregular;
    key ^= (key >> 32) + (value.storage ? value.storage->whereabouts() : 0);
  }
  return key;
}

std::optional<PlacedSteps> PlacementCache::find(uint64_t key) {
  // Planning this often costs nothing that shows, and picks up what has been measured and learnt since.
  constexpr Seconds lasts = 0.05;
  const std::shared_ptr<const Entry> entry = recent_.find(key).value_or(nullptr);
  if (!entry || entry->age.elapsed() > lasts) return std::nullopt;
  for (const PlacedStep& step : entry->placement) {
    if (step.device->lost() || std::ranges::any_of(step.shares, &Device::lost, &PlacedStep::Share::device))
      return std::nullopt;
  }
  return entry->placement;
}

void PlacementCache::store(uint64_t key, const PlacedSteps& placement) {
  recent_.store(key, std::make_shared<Entry>(Entry{placement}));
}

}  // namespace shunt
