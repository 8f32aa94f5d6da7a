#pragma once

#include "core/kernel.hpp"
#include "planner/profile.hpp"

namespace shunt {

/// The kernel's time with its data in place, or nothing if the device has no rate for it.
std::optional<Seconds> compute_time(const DeviceProfile& device, const KernelGraph& graph,
                                    const Kernel& kernel);

Seconds transfer_time(const LinkProfile& link, double upload_bytes, double download_bytes);

/// The time of a kernel whose transfers overlap it tile by tile.
Seconds pipelined_time(const LinkProfile& link, Seconds compute, double upload_bytes, double download_bytes);

/// What the executor cuts transfers to. Smaller pieces leave the link idle between them.
inline constexpr size_t tile_bytes = size_t{4} << 20;

}  // namespace shunt
