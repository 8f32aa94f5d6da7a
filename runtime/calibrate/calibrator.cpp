#include "runtime/calibrate/calibrator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/stopwatch.hpp"
#include "plugins/signals.hpp"
#include "runtime/calibrate/links.hpp"
#include "runtime/calibrate/operation_rates.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

/// Its siblings keep the host busy, and its TBB has only one thread.
bool is_a_forked_worker() { return process::life() > 0; }

// The CPU's profile may be older than a plugin that brings operations.
bool is_fully_measured(Inventory& inventory, const Device& device) {
  const std::shared_ptr<const DeviceProfile> profile = device.profile();
  if (!profile) return false;
  if (profile->link) {
    return (!profile->link->provisional || is_a_forked_worker()) &&
           !(profile->lacks_operations && inventory.has_operations());
  }
  return std::ranges::all_of(inventory.operations(),
                             [&](const Operation& operation) { return has_rate_for(*profile, operation); });
}

/// If the device is the CPU and has a profile, times the operations that this lacks. Says whether it is.
bool add_to_cpu_profile(Inventory& inventory, Device& device, const Effort& effort) {
  const std::shared_ptr<const DeviceProfile> stored = device.profile();
  if (!device.on_host() || !stored) return false;
  auto profile = std::make_shared<DeviceProfile>(*stored);
  measure_operations(device, inventory.operations(), effort, *profile);
  device.set_profile(std::move(profile));
  return true;
}

Effort effort_for(const Device& device, const Options& options) {
  return {.limit_bytes = device.on_host() ? SIZE_MAX : options.memory_limit.of(device.memory_bytes())};
}

}  // namespace

Calibrator::~Calibrator() {
  if (task_.valid()) task_.wait();
}

bool Calibrator::is_running() {
  const std::lock_guard lock(task_mutex_);
  return task_.valid() && task_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Calibrator::begin_again_with(const Device& device) {
  const std::scoped_lock lock(task_mutex_, foreground_mutex_);
  if (task_.valid()) task_.wait();
  tried_in_foreground_.erase(&device);
  reconsider();
}

void Calibrator::note_failure(Device& device, const DeviceError& failure) {
  device.note_failure(failure, nullptr);
  if (!device.on_host()) recorder_.add_failover("calibration", device, failure);
}

bool Calibrator::has_gaps(const Options& options) {
  const auto unknown = [&](const auto& platform) {
    return may_use(options, *platform) && platform->devices().empty();
  };
  const auto unmeasured = [&](const Device* device) {
    return !device->on_host() && !is_fully_measured(inventory_, *device);
  };
  return std::ranges::any_of(inventory_.platforms(), unknown) ||
         std::ranges::any_of(usable_devices(inventory_, options), unmeasured);
}

void Calibrator::advance(const Options& options, Seconds upcoming, bool cpu_is_fallback, bool has_all_cores,
                         const std::function<bool()>& cpu_may_get_the_work,
                         const std::function<void(Device&)>& meanwhile) {
  const auto can_pay = [&](Seconds price) { return work_seen_.covers(price - upcoming); };
  const auto measure_what_is_due = [&] {
    const std::vector<Device*> devices = usable_devices(inventory_, options);
    for (Device* device : devices) {
      const bool due = device->on_host()
                           ? can_pay(cpu_is_fallback ? price_of_measuring : price_of_trying_the_cpu)
                           : device->running() && device->profile();
      const bool is_fair = has_all_cores && !is_a_forked_worker();
      if (due && is_fair && !is_fully_measured(inventory_, *device) &&
          (!std::ranges::all_of(devices, &Device::on_host) || cpu_may_get_the_work()))
        measure_on_quiet_host(*device, options);
    }
  };
  measure_what_is_due();
  if (!can_pay(price_of_measuring)) return;

  std::unique_lock lock(task_mutex_);
  const bool begins = !launched_.exchange(true) && has_gaps(options);
  if (begins) {
    task_ = process::in_background(
        [this, options, earlier = task_] {
          if (earlier.valid()) earlier.wait();
          fill_gaps(options);
        },
        inventory_.isolates());
  }
  const std::shared_future<void> task = task_;
  lock.unlock();
  if (begins && is_a_forked_worker())
    task.wait_for(std::chrono::duration<Seconds>(longest_pause_of_a_worker));
  if (upcoming < (cpu_is_fallback ? shortest_to_await_measurements
                                  : shortest_to_await_measurements_in_the_preload) ||
      !task.valid())
    return;
  const Stopwatch waited;
  bool has_told = false;
  while (task.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready &&
         waited.elapsed() < std::max(upcoming / 4, shortest_to_await_measurements / 2)) {
    for (Device* device : usable_devices(inventory_, options)) {
      if (!device->on_host() && device->running() && !std::exchange(has_told, true)) meanwhile(*device);
    }
  }
  measure_what_is_due();
}

void Calibrator::measure(Device& device, const Effort& effort, bool host_is_quiet) {
  const Stopwatch stopwatch;
  inventory_.platform_of(device).start(device);
  auto profile = std::make_shared<DeviceProfile>(measure_device(device, effort));
  measure_operations(device, inventory_.operations(), effort, *profile);
  profile->lacks_operations =
      !inventory_.has_operations() && !inventory_.platform_of(device).plugin().operation_names().empty();
  // What a search has found still holds, but its timings were relative to the old figures.
  const DeviceProfile old = device.profile() ? *device.profile() : DeviceProfile{};
  profile->tuning = old.tuning;
  profile->tunings = old.tunings;
  if (!device.on_host()) {
    LinkProfile link = measure_link(device, effort, old.link.value_or(LinkProfile{}).staging);
    link.provisional = !host_is_quiet;
    profile->link = link;
  }
  device.set_profile(std::move(profile));
  for (Device* other : inventory_.platform_of(device).devices()) {
    if (!measures_peer_links_) break;
    measure_link_to(device, *other, effort);
    measure_link_to(*other, device, effort);
  }
  log_line(LogLevel::info, fmt::format("{} measured in {:.3f} s", device.id(), stopwatch.elapsed()));
}

void Calibrator::measure_link_to(Device& to, Device& from, const Effort& effort) {
  try {
    if (to.running() && from.running() && !to.lost() && !from.lost()) measure_peer_link(from, to, effort);
  } catch (const DeviceError& failure) {
    note_failure(to, failure);
  }
}

void Calibrator::complete_with_links(const Options& options) {
  complete(options);
  const std::vector<Device*> devices = usable_devices(inventory_, options);
  const std::unique_ptr<ProcessLock> lock = inventory_.wait_for_lock();
  for (Device* to : devices) {
    for (Device* from : devices) {
      const std::shared_ptr<const DeviceProfile> profile = to->profile();
      Platform& platform = inventory_.platform_of(*to);
      try {
        if (!profile || profile->peers.contains(from->id()) || !to->link_from(*from).has_peer_access)
          continue;
        platform.start(*from);
        platform.start(*to);
      } catch (const DeviceError& failure) {
        note_failure(from->running() ? *to : *from, failure);
      }
      measure_link_to(*to, *from, effort_for(*to, options));
      platform.save();
    }
  }
}

void Calibrator::measure_on_quiet_host(Device& device, const Options& options) {
  const std::unique_lock alone(foreground_mutex_, std::try_to_lock);
  const process::DeviceWork work;
  if (!alone || !work || tried_in_foreground_.contains(&device)) return;
  const ProcessLock lock(inventory_.lock_path());
  if (lock.state() == ProcessLock::State::busy) return;
  tried_in_foreground_.insert(&device);
  const SignalsBlocked blocked;  // this starts the CPU backend's threads
  Platform& platform = inventory_.platform_of(device);
  platform.reload();
  if (is_fully_measured(inventory_, device)) return;
  try {
    if (const std::shared_ptr<const DeviceProfile> partial = device.profile(); partial && partial->link) {
      auto profile = std::make_shared<DeviceProfile>(*partial);
      if (partial->link->provisional) profile->link = measure_link(device, effort_for(device, options));
      if (inventory_.has_operations() && std::exchange(profile->lacks_operations, false))
        measure_operations(device, inventory_.operations(), effort_for(device, options), *profile);
      device.set_profile(std::move(profile));
    } else if (!add_to_cpu_profile(inventory_, device, effort_for(device, options))) {
      measure(device, effort_for(device, options), true);
    }
    platform.save();
  } catch (const DeviceError& failure) {
    note_failure(device, failure);
  }
}

void Calibrator::fill_gaps(const Options& options) {
  const std::unique_ptr<ProcessLock> lock = inventory_.wait_for_lock();
  const Seconds grace = lock->state() == ProcessLock::State::held ? process::grace_for_measuring : 0;
  const auto checkpoint = [grace] {
    if (process::time_spent_exiting() > grace)
      throw Error("the program ended before its devices were measured");
  };
  const auto measure_usable = [&](bool portable_too) {
    for (Device* device : usable_devices(inventory_, options)) {
      if (device->on_host() || is_fully_measured(inventory_, *device)) continue;
      if (!portable_too && device->facts().has(SHUNT_DEVICE_PORTABLE_API)) continue;
      checkpoint();
      Platform& platform = inventory_.platform_of(*device);
      try {
        platform.start(*device);
        if (device->profile()) continue;  // only its link is left, for the next call
        const process::HoldOnExit hold(process::HoldOnExit::For::measuring);
        Effort effort = effort_for(*device, options);
        effort.checkpoint = checkpoint;
        measure(*device, effort, false);
        platform.save();
      } catch (const DeviceError& failure) {
        note_failure(*device, failure);
      }
    }
  };
  // A card is put to work before the next driver is looked at. One behind a portable API waits until it is
  // known that no other plugin has it.
  for (const auto& platform : std::span(inventory_.platforms()).subspan(1)) {
    if (!may_use(options, *platform)) continue;
    checkpoint();
    platform->reload();
    if (platform->devices().empty()) platform->discover();
    measure_usable(false);
  }
  measure_usable(true);
}

void Calibrator::complete(const Options& options) {
  if (completed_) return;
  const std::lock_guard alone(completion_mutex_);
  if (!completed_ && (has_gaps(options) || !is_fully_measured(inventory_, inventory_.cpu()))) {
    const SignalsBlocked blocked;
    const std::unique_ptr<ProcessLock> lock = inventory_.wait_for_lock();
    for (const auto& platform : inventory_.platforms()) {
      platform->reload();
      if (may_use(options, *platform) && platform->devices().empty()) platform->discover();
    }
    std::vector<Device*> devices = usable_devices(inventory_, options);
    devices.push_back(&inventory_.cpu());  // which stands in for a program's own BLAS
    for (Device* device : devices) {
      if (is_fully_measured(inventory_, *device)) continue;
      try {
        const Effort effort = effort_for(*device, options);
        if (!add_to_cpu_profile(inventory_, *device, effort)) measure(*device, effort, true);
        if (inventory_.platform_of(*device).save()) continue;
        log_line(LogLevel::warning, (options.reproducible ? "SHUNT_REPRODUCIBLE: runs may differ. " : "") +
                                        inventory_.cannot_store(*device));
      } catch (const DeviceError& failure) {
        note_failure(*device, failure);
      }
    }
  }
  completed_ = true;
}

void Calibrator::tune(const Options& options, Depth depth, const std::function<void(Device&)>& begin,
                      const std::function<void(Device&)>& refine) {
  const std::unique_ptr<ProcessLock> lock = inventory_.wait_for_lock();
  for (const auto& platform : inventory_.platforms()) {
    if (may_use(options, *platform)) platform->discover();
  }
  std::string failures;
  for (Device* device : usable_devices(inventory_, options)) {
    Effort effort = effort_for(*device, options);
    if (depth == Depth::full) {
      effort.repeats = 10;
      effort.longest_run = 50e-3;
    }
    try {
      if (begin) begin(*device);
      inventory_.platform_of(*device).start(*device);
      const bool is_enough =
          depth == Depth::what_is_missing &&
          (is_fully_measured(inventory_, *device) || add_to_cpu_profile(inventory_, *device, effort));
      if (!is_enough) {
        measure(*device, effort, true);
        device->history().forget();
        inventory_.platform_of(*device).save();  // in case the search is interrupted
      }
      if (refine) refine(*device);
      if (!inventory_.platform_of(*device).save()) failures += "\n  " + inventory_.cannot_store(*device);
    } catch (const DeviceError& failure) {
      note_failure(*device, failure);
      failures += fmt::format("\n  {}: {}", device->id(), failure.what());
    }
  }
  if (depth != Depth::what_is_missing) PerformanceHistory::forget_all_in(inventory_.cache_dir());
  if (!failures.empty()) throw Error("some devices were not tuned:" + failures);
}

}  // namespace shunt
