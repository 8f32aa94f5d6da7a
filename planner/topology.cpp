#include "planner/topology.hpp"

#include <algorithm>

#include "planner/cost_model.hpp"

namespace shunt {

Topology::Topology(const Problem& problem) : problem_(problem) {
  const size_t count = problem.devices.size();
  for (size_t to = 0; to < count; ++to) {
    if (problem.group[to]) group_.push_back(to);
    const auto& measured = problem.devices[to].profile->peers;
    for (size_t from = 0; from < count && !measured.empty(); ++from) {
      const auto found = measured.find(problem.devices[from].id);
      if (found == measured.end() || from == to) continue;
      peers_.resize(count * count);
      readers_.resize(count);
      peers_[(to * count) + from] = &found->second;
      readers_[from].set(to);
    }
  }
}

std::optional<Seconds> Topology::hop(size_t from, size_t to, double bytes, bool is_on_host) const {
  const PeerLink* peer = peers_.empty() ? nullptr : peers_[(to * problem_.devices.size()) + from];
  const std::optional<LinkProfile>& there = link_of(from);
  const std::optional<LinkProfile>& here = link_of(to);
  if (peer == nullptr || !there || !here || !is_faster_by_peer(*peer, *there, *here, bytes, is_on_host))
    return std::nullopt;
  return peer->time_for(bytes);
}

Seconds Topology::to_host(const Problem::Location& location, double bytes) const {
  if (location.on_host) return 0;
  for (size_t device = 0; device < problem_.devices.size(); ++device) {
    const std::optional<LinkProfile>& link = link_of(device);
    if (location.on_devices[device] && link) return transfer_time(*link, 0, bytes);
  }
  return location.sharding ? group_and_host(0, bytes / static_cast<double>(group_.size())) : 0;
}

std::optional<Seconds> Topology::by_peers(const Problem::Location& location, size_t device,
                                          double bytes) const {
  if (peers_.empty()) return std::nullopt;
  for (size_t from = 0; from < problem_.devices.size(); ++from) {
    if (!location.on_devices[from]) continue;
    if (const std::optional<Seconds> seconds = hop(from, device, bytes, location.on_host)) return seconds;
  }
  if (!location.sharding) return std::nullopt;
  Seconds gathering = 0;
  for (const size_t from : group_) {
    const std::optional<Seconds> seconds =
        from == device ? 0 : hop(from, device, bytes / static_cast<double>(group_.size()), location.on_host);
    if (!seconds) return std::nullopt;
    gathering += *seconds;
  }
  return gathering;
}

Seconds Topology::staging_floor(double bytes) const {
  const double bandwidth = problem_.devices.front().profile->memory_bytes_per_second;
  return bandwidth > 0 ? passes_to_stage * bytes / bandwidth : 0;
}

Seconds Topology::group_and_host(double upload_bytes, double download_bytes) const {
  const double each = upload_bytes + download_bytes;
  Seconds slowest = 0;
  Seconds of_one_core = 0;
  for (const size_t device : group_) {
    const LinkProfile link = link_of(device).value_or(LinkProfile{});
    slowest = std::max(slowest, transfer_time(link, upload_bytes, download_bytes));
    of_one_core += each / link.core_bytes_per_second;
  }
  return std::max({slowest, of_one_core / std::max(1, problem_.host_cores),
                   staging_floor(each * static_cast<double>(group_.size()))});
}

Seconds Topology::round_the_ring(double bytes) const {
  Seconds slowest = 0;
  for (size_t i = 0; i < group_.size(); ++i) {
    const std::optional<Seconds> direct = hop(group_[i], group_[(i + 1) % group_.size()], bytes, false);
    slowest = std::max(slowest, direct ? *direct : group_and_host(0, bytes) + group_and_host(bytes, 0));
  }
  return slowest;
}

}  // namespace shunt
