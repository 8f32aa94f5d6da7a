#include "runtime/calibrate/links.hpp"

#include "runtime/device/mover.hpp"

namespace shunt {
namespace {

constexpr const char* through_the_host = "through the host";

std::optional<LinkProfile> host_link_of(const Device& device) {
  const std::shared_ptr<const DeviceProfile> profile = device.profile();
  return profile ? profile->link : std::nullopt;
}

DeviceLink link_between(const Device& from, const Device& to) {
  DeviceLink link{from.id(), to.id(), through_the_host};
  const std::optional<LinkProfile> down = host_link_of(from);
  const std::optional<LinkProfile> up = host_link_of(to);
  if ((down || from.on_host()) && (up || to.on_host())) {
    link.bytes_per_second =
        1 / ((down ? 1 / down->download_bytes_per_second : 0) + (up ? 1 / up->upload_bytes_per_second : 0));
    link.latency_seconds = (down ? down->latency : 0) + (up ? up->latency : 0);
  }
  if (from.on_host() || to.on_host()) {
    link.kind = (from.on_host() ? to : from).facts().address.empty() ? "host memory" : "PCIe";
    return link;
  }
  const LinkFacts facts = to.link_from(from);
  if (!facts.has_peer_access) return link;
  link = {from.id(), to.id(), facts.kind.empty() ? "direct" : facts.kind, true};
  const std::shared_ptr<const DeviceProfile> profile = to.profile();
  if (profile && profile->peers.contains(from.id())) {
    link.bytes_per_second = profile->peers.at(from.id()).bytes_per_second;
    link.latency_seconds = profile->peers.at(from.id()).latency;
  }
  return link;
}

}  // namespace

void measure_peer_link(Device& from, Device& to, const Effort& effort) {
  const std::shared_ptr<const DeviceProfile> known = to.profile();
  if (!known || !to.link_from(from).has_peer_access) return;
  constexpr size_t enough_bytes = size_t{64} << 20;
  const size_t bytes =
      std::min(buffer_bytes(from, effort, enough_bytes), buffer_bytes(to, effort, enough_bytes));
  const Pool::Block source = from.pool().take(bytes, effort.limit_bytes);
  const Pool::Block target = to.pool().take(bytes, effort.limit_bytes);
  const auto time = [&](size_t length) {
    Stage stage;
    add_fetch(stage, {&from, source, {0, static_cast<int64_t>(length)}}, target);
    return fastest_of(effort, [&] { to.run_aside(stage); });
  };
  const Seconds latency = time(8);
  const Seconds seconds = time(bytes);
  auto profile = std::make_shared<DeviceProfile>(*known);
  profile->peers[from.id()] = {latency,
                               static_cast<double>(bytes) / std::max(seconds - latency, seconds / 2)};
  to.set_profile(std::move(profile));
}

std::vector<DeviceLink> links_between(const std::vector<Device*>& devices) {
  std::vector<DeviceLink> links;
  for (const Device* from : devices) {
    for (const Device* to : devices) {
      if (from != to) links.push_back(link_between(*from, *to));
    }
  }
  return links;
}

}  // namespace shunt
