#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <shunt/export.hpp>
#include <shunt/settings.hpp>
#include <string>
#include <vector>

namespace shunt {

struct DeviceList;

/// The settings in force. At first they are those of the environment.
SHUNT_API Settings settings();

/// Replaces the settings for the whole process, or throws an Error that names the bad one and changes
/// nothing. `cache_dir`, `isolate`, `plugin_path` and `plugin_options` can change only until the plugins are
/// loaded, so set them first. Looking for a device loads the plugins, so those stay even if it is not found.
SHUNT_API void configure(const Settings& settings);

/// While it lasts, what this thread evaluates goes to these devices, as with SHUNT_FORCE: "cpu", "cuda:1". An
/// empty list leaves the choice to shunt. Arrays are lazy, so read or `eval` them within the scope.
class SHUNT_API Placement {
 public:
  /// Throws an Error that names a device which is absent, or which SHUNT_DEVICES leaves out.
  explicit Placement(const std::string& devices);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

 private:
  std::unique_ptr<const DeviceList> devices_;
  const DeviceList* outer_;
};

/// The memory of the host, or of one device, that shunt has for arrays and tiles.
struct PoolStats {
  std::string device;  ///< "cpu" for the host, where arrays under 128 KiB are not counted
  uint64_t current_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t cached_bytes = 0;  ///< freed, and kept for reuse
  uint64_t pinned_bytes = 0;  ///< of host memory, for this device's transfers
  uint64_t live_buffers = 0;
  uint64_t evictions = 0;
  double hit_rate = 0;  ///< the share of requests that the cache served
};

/// The host's, and then that of each device that has started. This starts none.
SHUNT_API std::vector<PoolStats> stats();

struct DeviceInfo {
  struct Rate {
    std::string operation;
    std::string dtype;
    double flops_per_second = 0;  ///< at the size where it is highest
  };
  /// A figure is 0 where it does not apply.
  struct Measured {
    double start_seconds = 0;
    double launch_seconds = 0;
    double compile_seconds = 0;
    double memory_bytes_per_second = 0;
    double link_latency_seconds = 0;
    double upload_bytes_per_second = 0;
    double download_bytes_per_second = 0;
    std::vector<Rate> rates;
  };

  std::string id;  ///< "cpu", "cuda:0"
  std::string name;
  uint64_t memory_bytes = 0;
  uint32_t compute_units = 0;
  std::string compute_capability;
  bool has_float64 = false;
  bool has_float16 = false;
  bool has_bfloat16 = false;
  std::string driver;
  std::string why_unused;  ///< empty if shunt may use it
  std::optional<Measured> measured;
  std::optional<int> numa_node;  ///< nothing if the system does not say
};

/// How data gets from one device's memory to another's.
struct DeviceLink {
  std::string from;
  std::string to;
  std::string kind;  ///< such as "NVLink", "PCIe" or "through the host"
  bool has_peer_access = false;
  double bytes_per_second = 0;  ///< 0 if one of the two is not used, and so not measured
  double latency_seconds = 0;
};

struct RejectedPlugin {
  std::string plugin;
  std::string reason;
};

/// Every device of every plugin. This starts the drivers, but measures nothing.
SHUNT_API std::vector<DeviceInfo> devices();

/// Each ordered pair of those devices. This measures what has not been measured.
SHUNT_API std::vector<DeviceLink> topology();

/// The plugins that did not load or found no device. This starts the drivers too.
SHUNT_API std::vector<RejectedPlugin> rejected_plugins();

/// Closes a device, such as "cuda:0", and opens it anew. One that was lost gets work again. It waits for the
/// work of other threads, and no array changes. Throws an Error if the device is unknown or does not start.
SHUNT_API void reset_device(const std::string& id);

/// Measures the usable devices now and stores the profile, as `shunt tune --quick` or `shunt tune` does.
SHUNT_API void tune(bool quick = true);

}  // namespace shunt
