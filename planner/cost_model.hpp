#pragma once

#include "core/operations/operations.hpp"
#include "planner/profile.hpp"

namespace shunt {

/// The kernel's time with its data in place, or nothing if the device has no rate for it.
std::optional<Seconds> compute_time(const DeviceProfile& device, const KernelGraph& graph,
                                    const Kernel& kernel);

/// Null if the kernel's timing class has not been seen.
const RateCurve* correction_for(const Corrections* corrections, const Kernel& kernel,
                                Form form = Form::whole);
inline Seconds corrected(const RateCurve* correction, Seconds modelled) {
  return correction == nullptr ? modelled : correction->predict(modelled);
}

/// Each staged byte is read from the host's memory and written to it.
inline constexpr double passes_to_stage = 2;

Seconds transfer_time(const LinkProfile& link, double upload_bytes, double download_bytes);

/// Whether a peer link beats the way through the host, whose first half a value on the host has behind it.
bool is_faster_by_peer(const PeerLink& peer, const LinkProfile& from, const LinkProfile& to, double bytes,
                       bool is_on_host);

/// Whether a product, from host to host, computes for long enough to gain from `begun_with_slabs`.
bool gains_from_slabs(const DeviceProfile& device, const KernelGraph& graph, const Kernel& kernel);

/// Whether a factorisation's updates, in tiles, leave the host's cores free enough to factor the next panels.
bool gains_from_look_ahead(const DeviceProfile& device, const Kernel& kernel);

/// The time of a kernel and its transfers, which overlap it if it is cut into tiles.
Seconds time_with_transfers(const LinkProfile& link, const Kernel& kernel, Seconds compute,
                            double upload_bytes, double download_bytes);

}  // namespace shunt
