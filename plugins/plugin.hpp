#pragma once

#include <shunt/plugin.h>

#include <functional>
#include <memory>
#include <optional>
#include <shunt/error.hpp>
#include <string>
#include <vector>

#include "core/partition/limits.hpp"
#include "core/settings/options.hpp"
#include "plugins/watchdog.hpp"

namespace shunt {

/// A call into a plugin failed.
class DeviceError : public Error {
 public:
  DeviceError(shunt_status status, const std::string& message) : Error(message), status_(status) {}
  [[nodiscard]] shunt_status status() const { return status_; }
  [[nodiscard]] bool leaves_it_working() const {
    return status_ == SHUNT_OUT_OF_MEMORY || status_ == SHUNT_BAD_KERNEL;
  }

 private:
  shunt_status status_;
};

/// Calls a function of a plugin's table, and turns a failure into a DeviceError.
template <class Function, class... Arguments>
void call_checked(Function* function, Arguments... arguments) {
  shunt_message message;
  message.text[0] = '\0';
  watchdog::enter_plugin();
  const shunt_status status = function(arguments..., &message);
  watchdog::leave_plugin(status == SHUNT_OK);
  if (status == SHUNT_OK) return;
  message.text[sizeof message.text - 1] = '\0';
  throw DeviceError(status, message.text[0] == '\0' ? "it failed and gave no reason" : message.text);
}

struct DeviceFacts {
  std::string name;
  std::string driver;
  std::string capability;
  std::string address;
  uint64_t memory_bytes = 0;
  uint32_t compute_units = 0;
  uint32_t flags = 0;
  Limits limits;

  [[nodiscard]] bool has(uint32_t flag) const { return (flags & flag) != 0; }
};

struct LinkFacts {
  std::string kind;  ///< empty if the plugin does not say
  bool has_peer_access = false;
};

/// Of a plugin whose table is a proxy for one in a device process. Its calls time out by themselves.
struct Isolation {
  std::shared_ptr<void> proxy;
  /// Says that a device is to get no more work.
  void (*abandon)(shunt_device* device, const std::string& cause) = nullptr;
  /// Ends its process if that has no device open, and has not been asked anything for so long.
  std::function<void(double seconds)> end_if_unused_for;
  std::string file;
  std::vector<std::string> operation_names;
};

/// A plugin's table, checked, and brought to the size that this version of shunt knows.
class Plugin {
 public:
  /// Throws an Error that says why the table cannot be used.
  explicit Plugin(const shunt_plugin* table, std::optional<Isolation> isolation = {});

  [[nodiscard]] const shunt_plugin& table() const { return table_; }
  [[nodiscard]] std::string name() const { return table_.name; }
  [[nodiscard]] const std::optional<Isolation>& isolation() const { return isolation_; }
  [[nodiscard]] std::vector<std::string> operation_names() const;
  /// Hands it those of the options that are for it. Throws an Error that names one which it refuses.
  void set_options(const std::vector<PluginOption>& options);
  [[nodiscard]] std::string fingerprint() const;
  /// Starts the driver.
  [[nodiscard]] std::vector<DeviceFacts> enumerate() const;
  [[nodiscard]] DeviceFacts describe(int index) const;
  /// The driver has started.
  [[nodiscard]] LinkFacts describe_link(int from, int to) const;

 private:
  void supervise(const std::function<void()>& calls) const;

  shunt_plugin table_{};
  std::optional<Isolation> isolation_;
  std::string options_;
};

/// While it lasts, a profiler shows this thread's commands to the plugin under the name.
class NamedRange {
 public:
  NamedRange(const Plugin& plugin, const char* name) : end_(plugin.table().end_range) {
    if (end_ != nullptr) plugin.table().begin_range(name);
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() {
    if (end_ != nullptr) end_();
  }

 private:
  void (*end_)();
};

}  // namespace shunt
