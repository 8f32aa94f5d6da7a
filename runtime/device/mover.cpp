#include "runtime/device/mover.hpp"

#include "planner/cost_model.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {
namespace {

Region all_of(size_t bytes) { return {0, static_cast<int64_t>(bytes), 1, static_cast<int64_t>(bytes)}; }

// A link that has not been measured is taken to beat two trips through the host, and not one.
bool reads_directly(const Device& to, const Device& from, size_t bytes, bool is_on_host) {
  if (from.lost() || !to.link_from(from).has_peer_access) return false;
  const std::shared_ptr<const DeviceProfile> here = to.profile();
  const std::shared_ptr<const DeviceProfile> there = from.profile();
  if (!here || !there || !here->link || !there->link) return !is_on_host;
  const auto peer = here->peers.find(from.id());
  return peer == here->peers.end() ? !is_on_host
                                   : is_faster_by_peer(peer->second, *there->link, *here->link,
                                                       static_cast<double>(bytes), is_on_host);
}

}  // namespace

void add_fetch(Stage& stage, const Mover::Piece& piece, const Pool::Block& target) {
  stage.fetches.push_back({&piece.device->backend(), static_cast<shunt_buffer*>(piece.block.get()),
                           static_cast<shunt_buffer*>(target.get()), piece.place});
}

Pool::Block Mover::allocate(Device& device, size_t bytes) const {
  while (true) {
    try {
      return device.pool().take(bytes, options_.memory_limit.of(device.memory_bytes()));
    } catch (const DeviceError& failure) {
      if (failure.status() != SHUNT_OUT_OF_MEMORY || !device.residents().evict_one(device, recorder_)) throw;
    }
  }
}

Pool::Block Mover::upload(Device& device, const HostCopy& host, const Value& value, bool is_aside) const {
  Pool::Block block = allocate(device, value.bytes());
  Stage stage;
  add_transfers(stage.uploads, route_between(host, block, value), {0, value.elements, 1, value.elements});
  const Seconds began = timeline::now();
  is_aside ? device.run_aside(stage) : device.run_stage(stage);
  if (is_aside && timeline::is_on())
    timeline::add(timeline::Lane::upload, device.id(), "upload", began, value.bytes());
  recorder_.add_to_device(device, {.bytes_in = value.bytes(), .bytes_in_use = device.pool().bytes_in_use()});
  return block;
}

auto Mover::pieces_for(const Device& device, const Storage& storage, size_t bytes) -> std::vector<Piece> {
  const bool is_on_host = storage.host_copy().has_value();
  for (const auto& [holder, block] : storage.device_copies()) {
    if (reads_directly(device, *holder, bytes, is_on_host)) return {{holder, block, all_of(bytes)}};
  }
  const std::shared_ptr<const Storage::Shards> shards = storage.shards();
  std::vector<Piece> pieces;
  for (size_t index = 0; shards && index < shards->group.size(); ++index) {
    Device& holder = *shards->group[index];
    const Piece& piece = pieces.emplace_back(
        Piece{&holder, shards->parts[index]->copy_on(holder), shards->bytes_of_part(bytes, index)});
    if (!piece.block ||
        (&holder != &device && !reads_directly(device, holder, bytes / shards->group.size(), is_on_host)))
      return {};
  }
  return pieces;
}

Pool::Block Mover::gather(Device& device, std::span<const Piece> pieces, size_t bytes) const {
  Pool::Block block = allocate(device, bytes);
  Stage stage;
  size_t from_others = 0;
  for (const Piece& piece : pieces) {
    add_fetch(stage, piece, block);
    if (piece.device != &device) from_others += static_cast<size_t>(piece.place.width * piece.place.rows);
  }
  const Seconds began = timeline::now();
  device.run_aside(stage);
  if (timeline::is_on()) timeline::add(timeline::Lane::peers, device.id(), "peer copy", began, from_others);
  recorder_.add_to_device(device,
                          {.bytes_in_use = device.pool().bytes_in_use(), .bytes_from_peers = from_others});
  return block;
}

Pool::Block Mover::pass(Device& from, const Pool::Block& block, Device& to, size_t bytes) const {
  if (reads_directly(to, from, bytes, false))
    return gather(to, std::array{Piece{&from, block, all_of(bytes)}}, bytes);
  const Seconds began = timeline::now();
  const Value value{boolean, static_cast<int64_t>(bytes)};
  const HostCopy host = HostCopy::allocate(bytes);
  Pool::Block target = allocate(to, bytes);
  Stage down;
  add_transfers(down.downloads, route_between(host, block, value), all_of(bytes));
  try {
    from.run_aside(down);
  } catch (const DeviceError& failure) {
    throw RankError(failure, from);
  }
  recorder_.add_to_device(from, {.bytes_out = bytes});
  Stage up;
  add_transfers(up.uploads, route_between(host, target, value), all_of(bytes));
  to.run_aside(up);
  if (timeline::is_on()) timeline::add(timeline::Lane::peers, to.id(), "through the host", began, bytes);
  recorder_.add_to_device(to, {.bytes_in = bytes, .bytes_in_use = to.pool().bytes_in_use()});
  return target;
}

}  // namespace shunt
