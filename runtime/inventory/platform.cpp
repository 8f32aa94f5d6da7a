#include "runtime/inventory/platform.hpp"

#include <fmt/core.h>

#include "core/base/log.hpp"
#include "core/base/stopwatch.hpp"
#include "runtime/inventory/leases.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

// Some drivers give the free memory as the size, so that is no part of a device's identity.
bool same_device(const DeviceFacts& a, const DeviceFacts& b) {
  return a.name == b.name && a.driver == b.driver && a.compute_units == b.compute_units;
}

}  // namespace

Platform::Platform(const Plugin& plugin, Device::Memory memory) : plugin_(plugin), memory_(memory) {
  if (memory == Device::Memory::host) device_at(0).start(0, {});
}

void Platform::attach_history(Device& device) const {
  // A device that has been seen to be slow gets no more work, so nothing else would correct that.
  constexpr Seconds a_day = 24 * 3600;
  if (!fingerprint_.empty()) {
    device.history().keep_in(cache_dir_, fmt::format("{}-{}-{}", name(), device.index(), fingerprint_),
                             a_day);
  }
}

Device& Platform::device_at(size_t index) {
  const std::lock_guard lock(mutex_);
  while (devices_.size() <= index) {
    const auto next = static_cast<int>(devices_.size());
    const std::string id = memory_ == Device::Memory::host ? name() : fmt::format("{}:{}", name(), next);
    devices_.push_back(std::make_unique<Device>(plugin_, next, id, memory_));
    attach_history(*devices_.back());
  }
  device_count_ = std::max(device_count_, index + 1);
  return *devices_[index];
}

std::vector<Device*> Platform::devices() const {
  const std::lock_guard lock(mutex_);
  std::vector<Device*> known;
  for (size_t index = 0; index < device_count_ && !rejection_; ++index)
    known.push_back(devices_[index].get());
  return known;
}

std::optional<std::string> Platform::rejection() const {
  const std::lock_guard lock(mutex_);
  return rejection_;
}

void Platform::reject(std::string reason) {
  log_line(LogLevel::info, fmt::format("{}: skipped, {}", name(), reason));
  const std::lock_guard lock(mutex_);
  rejection_ = std::move(reason);
}

void Platform::attach(const std::string& cache_dir, const std::string& host) {
  try {
    fingerprint_ = digest_of(fmt::format("shunt {}\n{}\n{}", SHUNT_VERSION, host, plugin_.fingerprint()));
  } catch (const DeviceError& failure) {
    reject(failure.what());
    return;
  }
  cache_dir_ = cache_dir;
  if (!cache_dir.empty())
    profile_path_ = fmt::format("{}/profiles/{}-{}.json", cache_dir, name(), fingerprint_);
  if (memory_ == Device::Memory::host) {
    device_at(0).set_facts(plugin_.describe(0));
    attach_history(device_at(0));
    discovered_ = true;
  }
  reload();
}

void Platform::reload() {
  const std::optional<std::string> text = read_file(profile_path_);
  if (!text) return;
  const std::vector<DeviceRecord> stored = read_profile(*text, fingerprint_);
  if (stored.empty()) log_line(LogLevel::info, profile_path_ + " cannot be used, and will be measured again");
  const std::lock_guard setting_facts(facts_mutex_);
  const size_t known = devices().size();
  for (size_t index = 0; index < stored.size() && (index < known || !discovered_); ++index) {
    Device& device = device_at(index);
    if (!discovered_) device.set_facts(stored[index].facts);
    const std::shared_ptr<const DeviceProfile>& profile = stored[index].profile;
    if (profile && profile->link.has_value() != device.on_host() &&
        same_device(device.facts(), stored[index].facts)) {
      device.set_profile(profile);
    }
  }
}

bool Platform::save() const {
  std::vector<DeviceRecord> records;
  for (const Device* device : devices())
    records.push_back({device->id(), device->facts(), device->profile()});
  if (!profile_path_.empty() && write_cache_file(profile_path_, write_profile(fingerprint_, records)))
    return true;
  log_line(LogLevel::info, fmt::format("{}: cannot store the profile in \"{}\"", name(), profile_path_));
  return false;
}

void Platform::discover() {
  const std::lock_guard discovering(discovery_mutex_);
  if (discovered_ || rejection()) return;
  std::vector<DeviceFacts> found;
  try {
    const Stopwatch stopwatch;
    process::start_driver(plugin_, [&] { found = plugin_.enumerate(); });
    driver_seconds_ = stopwatch.elapsed();
  } catch (const DeviceError& failure) {
    reject(failure.what());
    return;
  }
  reload();
  const std::lock_guard setting_facts(facts_mutex_);
  bool changed = found.size() != devices().size();
  for (size_t index = 0; index < found.size(); ++index) {
    Device& device = device_at(index);
    if (!same_device(device.facts(), found[index])) {
      device.set_profile(nullptr);
      changed = true;
    }
    device.set_facts(found[index]);
  }
  {
    const std::lock_guard lock(mutex_);
    device_count_ = found.size();
  }
  discovered_ = true;
  if (changed) save();
}

void Platform::forgive() {
  const std::lock_guard lock(mutex_);
  if (!fingerprint_.empty()) rejection_.reset();
}

void Platform::start(Device& device) {
  if (device.running()) return;
  Device::Lease lease = plugin_.isolation() ? take_lease(device, cache_dir_) : Device::Lease{};
  discover();
  if (const std::optional<std::string> reason = rejection()) throw DeviceError(SHUNT_FAILED, *reason);
  if (static_cast<size_t>(device.index()) >= devices().size())
    throw DeviceError(SHUNT_FAILED, "it is no longer there");
  device.start(driver_seconds_, std::move(lease));
}

}  // namespace shunt
