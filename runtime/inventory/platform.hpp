#pragma once

#include <optional>

#include "runtime/device/device.hpp"
#include "runtime/profile/profile_json.hpp"

namespace shunt {

/// One plugin's devices. They are known from the stored profile without starting the driver, or else by
/// starting it. Any thread may use it.
class Platform {
 public:
  /// With Memory::host there is one device, which is running and has the plugin's name.
  Platform(const Plugin& plugin, Device::Memory memory);

  [[nodiscard]] const Plugin& plugin() const { return plugin_; }
  [[nodiscard]] std::string name() const { return plugin_.name(); }
  /// Empty until the devices are known. A device lasts as long as its platform.
  [[nodiscard]] std::vector<Device*> devices() const;
  [[nodiscard]] std::optional<std::string> rejection() const;

  /// Takes the fingerprint, and reads the profile stored for it. `host` describes the machine that drives it.
  void attach(const std::string& cache_dir, const std::string& host);
  /// Takes up what another process has stored meanwhile.
  void reload();
  /// False if the profile could not be written.
  bool save() const;

  /// Starts the driver, once, and learns its real devices. If that fails, the plugin is rejected.
  void discover();
  /// If its driver did not start, lets that be tried again.
  void forgive();
  /// Throws DeviceError.
  void start(Device& device);

 private:
  Device& device_at(size_t index);
  void attach_history(Device& device) const;
  void reject(std::string reason);

  Plugin plugin_;
  Device::Memory memory_;
  std::string fingerprint_;
  std::string cache_dir_;
  std::string profile_path_;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;
  size_t device_count_ = 0;
  std::optional<std::string> rejection_;

  std::mutex discovery_mutex_;
  std::mutex facts_mutex_;  ///< so that stored facts never replace those that the driver has just given
  std::atomic<bool> discovered_ = false;
  Seconds driver_seconds_ = 0;
};

}  // namespace shunt
