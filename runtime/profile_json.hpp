#pragma once

#include <memory>
#include <string>
#include <vector>

#include "planner/profile.hpp"
#include "plugins/loader.hpp"

namespace shunt {

/// What is known of a device without starting it.
struct DeviceRecord {
  std::string id;
  DeviceFacts facts;
  std::shared_ptr<const DeviceProfile> profile;  ///< null until it is measured
};

/// The stored profile of one plugin's devices.
std::string write_profile(const std::string& fingerprint, const std::vector<DeviceRecord>& devices);

/// Empty if the text is damaged, has another version or fingerprint, or holds a figure that cannot be right.
std::vector<DeviceRecord> read_profile(const std::string& text, const std::string& fingerprint);

/// One curve of a device's corrections.
struct TimingRecord {
  RateKey key;
  RateCurve curve;
  double unix_seconds;  ///< when it was last brought up to date
};

std::string write_timings(const std::vector<TimingRecord>& records);
/// Empty if the text is damaged.
std::vector<TimingRecord> read_timings(const std::string& text);

/// The output of `shunt devices --json`. `notes` has an entry for each device.
std::string write_device_list(const std::vector<DeviceRecord>& devices, const std::vector<std::string>& notes,
                              const std::vector<Rejection>& rejected);

}  // namespace shunt
