#pragma once

#include <memory>
#include <shunt/runtime.hpp>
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

/// A whole machine's, to be exported.
std::string write_machine(const std::vector<DeviceRecord>& devices);
/// The measured devices of what `write_machine` or `write_device_list` gave, the CPU first. Throws an Error
/// that says what is wrong with the text.
std::vector<DeviceRecord> read_machine(const std::string& text);

/// What has been learnt of one timing class.
struct TimingRecord {
  RateCurve curve;
  double unix_seconds = 0;          ///< when it was last brought up to date
  Seconds passed_over_seconds = 0;  ///< see PerformanceHistory::pass_over
  int tries = 0;
};
using TimingRecords = std::map<RateKey, TimingRecord>;

std::string write_timings(const TimingRecords& records);
/// Empty if the text is damaged.
TimingRecords read_timings(const std::string& text);

/// The output of `shunt devices --json`. `notes` has an entry for each device.
std::string write_device_list(const std::vector<DeviceRecord>& devices, const std::vector<std::string>& notes,
                              const std::vector<Rejection>& rejected,
                              const std::optional<std::vector<DeviceLink>>& links);

}  // namespace shunt
