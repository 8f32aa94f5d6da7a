// How the runtime closes a device and opens it anew.
#include <fmt/core.h>

#include "runtime/device/downloads.hpp"
#include "runtime/device/lineage.hpp"
#include "runtime/evaluate/background.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/selection.hpp"

namespace shunt {
namespace {

/// What a device does not give back is computed again when it is needed.
void take_values_off(Device& device, Recorder& recorder) {
  const std::vector<std::shared_ptr<Storage>> residents = device.residents().all();
  // A sharded value and its part are both among them, and the one is saved from the other.
  for (const std::shared_ptr<Storage>& storage : residents) {
    const std::shared_ptr<Lineage> lineage = storage->lineage();
    if (lineage && !device.lost())
      bring_to_host({boolean, static_cast<int64_t>(lineage->bytes())}, *storage, recorder);
  }
  for (const std::shared_ptr<Storage>& storage : residents) {
    storage->remove_copy_on(device);
    const std::shared_ptr<const Storage::Shards> shards = storage->shards();
    if (shards && std::ranges::count(shards->group, &device) > 0) storage->set(nullptr);
  }
}

}  // namespace

void Runtime::reset_device(const std::string& id, const std::function<void()>& while_closed) {
  const process::DeviceWork work;
  work.require("reset_device");
  Options named = *options();
  named.force = parse_device_list("reset_device", id);
  if (named.force.empty()) throw Error("reset_device: needs a device, such as cuda:0");

  background::wait();
  const ReadWriteLock::Writer alone(devices_lock_);
  placer_.wait_for_warm_ups();
  for (const auto& platform : inventory_.platforms()) {
    if (named.force.names(platform->name())) platform->forgive();
  }
  check_device_lists(inventory_, named);
  placer_.forget_placements();
  for (Device* device : named_devices(inventory_, named.force)) {
    if (device->on_host()) continue;
    calibrator_.begin_again_with(*device);
    take_values_off(*device, recorder_);
    device->stop();
    if (while_closed) while_closed();
    try {
      inventory_.platform_of(*device).start(*device);
    } catch (const DeviceError& failure) {
      device->note_failure(failure, nullptr);
      throw Error(fmt::format("reset_device: {} would not start again: {}", device->id(), failure.what()));
    }
  }
}

}  // namespace shunt
