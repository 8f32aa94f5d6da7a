#include "planner/cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/operations.hpp"

namespace shunt {

std::optional<Seconds> compute_time(const DeviceProfile& device, const KernelGraph& graph,
                                    const Kernel& kernel) {
  const RateCurve* curve = device.curve_for(kernel.operation->name, kernel.dtype);
  if (curve == nullptr) return std::nullopt;
  const Seconds memory =
      device.memory_bytes_per_second > 0 ? bytes_touched(graph, kernel) / device.memory_bytes_per_second : 0;
  return std::max({device.launch_latency, memory, curve->predict(kernel.operation->work(kernel))});
}

Seconds transfer_time(const LinkProfile& link, double upload_bytes, double download_bytes) {
  if (upload_bytes + download_bytes == 0) return 0;
  return link.latency + std::max({upload_bytes / link.upload_bytes_per_second,
                                  download_bytes / link.download_bytes_per_second,
                                  (upload_bytes + download_bytes) / link.both_bytes_per_second});
}

// The slower of copying and computing sets the pace. The rest shows only while the pipeline fills and drains.
Seconds pipelined_time(const LinkProfile& link, Seconds compute, double upload_bytes, double download_bytes) {
  const Seconds in_turn =
      compute + transfer_time(link, upload_bytes, 0) + transfer_time(link, 0, download_bytes);
  const Seconds at_once = std::max(compute, transfer_time(link, upload_bytes, download_bytes));
  constexpr double least_exposed = 0.2;
  const double tiles = std::max(1.0, (upload_bytes + download_bytes) / (3.0 * tile_bytes));
  return std::lerp(at_once, in_turn, least_exposed + ((1 - least_exposed) / tiles));
}

}  // namespace shunt
