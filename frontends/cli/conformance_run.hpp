// What `shunt check` does: it finds the devices and runs the suite on each, all in device processes.
#pragma once

#include <functional>

#include "core/settings/options.hpp"
#include "plugins/conformance/suite.hpp"

namespace shunt::cli {

struct CheckedDevice {
  std::string id;  ///< the file, for a plugin that got no further than loading
  std::string name;
  std::vector<conformance::Result> results;

  [[nodiscard]] bool passed() const;
};

/// A plugin with no driver here, or a device that is checked only if it is named.
struct Unchecked {
  std::string id;
  std::string reason;
};

/// Its text is printable ASCII.
struct ConformanceRun {
  std::vector<CheckedDevice> devices;
  std::vector<Unchecked> unchecked;

  [[nodiscard]] bool passed() const;
};

struct ConformanceRequest {
  Options options;
  std::string plugin_file;  ///< empty for all the plugins that shunt would load
  DeviceList devices;       ///< each must exist; empty for those that shunt would use
  conformance::Request suite;
  std::function<void(const std::string& doing)> show_progress;

  [[nodiscard]] const DeviceList& wanted_devices() const {
    return devices.empty() && plugin_file.empty() ? options.devices : devices;
  }
};

/// Throws a UsageError for a device or an operation that does not exist.
ConformanceRun run_conformance_suite(const ConformanceRequest& request);

std::string conformance_as_text(const ConformanceRun& run);
std::string conformance_as_json(const ConformanceRun& run);

}  // namespace shunt::cli
