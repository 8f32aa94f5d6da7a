// How the runtime closes a device and opens it anew: when the user asks, or by itself for one in a device
// process.
#include <fmt/core.h>

#include <condition_variable>

#include "core/base/log.hpp"
#include "planner/policy.hpp"
#include "plugins/own_threads.hpp"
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

void Runtime::close(Device& device, bool is_asked_for) {
  calibrator_.begin_again_with(device);
  take_values_off(device, recorder_);
  device.stop(is_asked_for);
}

// It then starts again as it did at first, once that pays.
void Runtime::stop_devices_that_are_due() {
  has_devices_due_ = false;
  const process::DeviceWork work;
  if (!work) return;
  const ReadWriteLock::Writer lock(devices_lock_, std::try_to_lock);
  if (!lock.is_alone() || calibrator_.is_running() || placer_.is_warming_up()) return;
  for (Device* device : inventory_.devices()) {
    if (!device->is_due_to_stop() || (!device->lost() && device->pool().counts().live_blocks > 0)) continue;
    try {
      close(*device, false);
    } catch (const Error& failure) {
      log_line(LogLevel::info, failure.what());
    }
    placer_.forget_placements();
  }
}

void Runtime::begin_tending() {
  const auto is_in_use = [](const Device* device) {
    return !device->on_host() && (device->running() || device->lost());
  };
  const process::DeviceWork work;
  if (!work ||
      !(calibrator_.is_running() || placer_.is_warming_up() ||
        std::ranges::any_of(inventory_.devices(), is_in_use)) ||
      is_tended_.exchange(true))
    return;
  try {
    const MakingOwnThreads making;
    idle_watcher_ = std::jthread([this](const std::stop_token& stop) { watch_idle_devices(stop); });
  } catch (const std::system_error& failure) {
    log_line(LogLevel::info, failure.what());
  }
}

// A program may be in a call whenever this looks. Its next one then does the work.
void Runtime::watch_idle_devices(const std::stop_token& stop) {
  process::mark_own_thread();
  std::mutex unshared;
  std::condition_variable_any never;
  std::unique_lock asleep(unshared);
  while (!never.wait_for(asleep, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    const process::Loading holds_up_fork(true);
    for (const auto& platform : inventory_.platforms()) {
      if (const std::optional<Isolation>& isolation = platform->plugin().isolation())
        isolation->end_if_unused_for(longest_idle_with_a_driver);
    }
    if (std::ranges::none_of(inventory_.devices(), &Device::is_due_to_stop)) continue;
    stop_devices_that_are_due();
    has_devices_due_ = true;
  }
}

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
    close(*device, true);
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
