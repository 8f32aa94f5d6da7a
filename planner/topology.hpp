#pragma once

#include "planner/plan.hpp"

namespace shunt {

/// What it takes to move data between a problem's devices, which share the host's cores and memory bandwidth.
class Topology {
 public:
  explicit Topology(const Problem& problem);

  /// The group's devices, in the order of their ring.
  [[nodiscard]] std::span<const size_t> group() const { return {group_.data(), group_.size()}; }
  /// Those that can read this device's memory over a peer link.
  [[nodiscard]] DeviceSet readers_of(size_t device) const { return readers_.empty() ? 0 : readers_[device]; }

  [[nodiscard]] Seconds to_host(const Problem::Location& location, double bytes) const;
  /// The whole of a value. Nothing if the way through the host is faster, or the only one.
  [[nodiscard]] std::optional<Seconds> by_peers(const Problem::Location& location, size_t device,
                                                double bytes) const;

  /// While each of the group's devices moves so much to and from the host.
  [[nodiscard]] Seconds group_and_host(double upload_bytes, double download_bytes) const;
  /// While each of them passes so much to the next.
  [[nodiscard]] Seconds round_the_ring(double bytes) const;
  /// The least in which the host's memory lets so much be staged.
  [[nodiscard]] Seconds staging_floor(double bytes) const;

 private:
  [[nodiscard]] const std::optional<LinkProfile>& link_of(size_t device) const {
    return problem_.devices[device].profile->link;
  }
  [[nodiscard]] std::optional<Seconds> hop(size_t from, size_t to, double bytes, bool is_on_host) const;

  const Problem& problem_;
  SmallVector<size_t, 8> group_;
  // Both are empty if there is no peer link.
  std::vector<const PeerLink*> peers_;  ///< by the device that reads, and then the other
  std::vector<DeviceSet> readers_;
};

}  // namespace shunt
