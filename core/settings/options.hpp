#pragma once

#include <shunt/kernel.h>

#include <optional>
#include <shunt/settings.hpp>
#include <string>
#include <vector>

#include "core/base/log.hpp"
#include "core/base/seconds.hpp"
#include "core/settings/launcher.hpp"

namespace shunt {

/// `cuda` or `cuda:1`.
struct DevicePattern {
  std::string plugin;
  std::optional<int> index;
};

struct DeviceList {
  std::string source;  ///< how to name it in a message: SHUNT_FORCE="cuda"
  std::vector<DevicePattern> patterns;

  [[nodiscard]] bool empty() const { return patterns.empty(); }
  [[nodiscard]] bool names(const std::string& plugin) const;
  [[nodiscard]] bool names(const std::string& plugin, int index) const;
};

struct MemoryLimit {
  double fraction = 0.9;  ///< the driver and the device's libraries need the rest
  std::optional<size_t> bytes;

  [[nodiscard]] size_t of(size_t device_bytes) const;
};

/// `fpga.bitstream=gemm.bit`
struct PluginOption {
  std::string plugin;
  std::string name;
  std::string value;

  bool operator==(const PluginOption&) const = default;
};

/// Settings, checked and parsed.
struct Options {
  DeviceList devices;
  DeviceList force;
  MemoryLimit memory_limit;
  std::vector<std::string> plugin_folders;
  std::string cache_dir;  ///< empty if there is no place for one
  std::string report;
  LogLevel log = LogLevel::warning;
  shunt_precision precision = SHUNT_PRECISION_EXACT;
  bool reproducible = false;
  std::string trace;
  Seconds timeout = 600;  ///< may be infinite
  size_t cache_limit_bytes = size_t{512} << 20;
  std::vector<PluginOption> plugin_options;
  LocalRank local_rank;
  std::optional<bool> isolates;  ///< unless it is set, only for a program that did not ask for shunt
};

std::string absolute_path(std::string path);

Settings settings_from_environment();

/// Throws an Error that names the setting and what it takes. Paths come back absolute.
Options parse_settings(const Settings& settings);

DeviceList parse_device_list(const std::string& setting, const std::string& text);

}  // namespace shunt
