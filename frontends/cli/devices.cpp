#include <fmt/core.h>

#include <shunt/runtime.hpp>
#include <sstream>

#include "core/base/text.hpp"
#include "frontends/cli/commands.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/profile/profile_json.hpp"

namespace shunt::cli {
namespace {

void add_measurements(Table& rows, const DeviceInfo::Measured& measured) {
  std::map<std::string, std::string> rates;
  for (const DeviceInfo::Rate& rate : measured.rates) {
    std::string& line = rates[rate.operation];
    line += fmt::format("{}{} {}", line.empty() ? "" : ", ", rate.dtype,
                        format_rate(rate.flops_per_second, "FLOP/s"));
  }
  for (const auto& [operation, line] : rates) rows.push_back({"", operation, line});
  if (measured.memory_bytes_per_second > 0) {
    rows.push_back({"", "bandwidth", format_rate(measured.memory_bytes_per_second, "B/s")});
  }
  if (measured.upload_bytes_per_second > 0) {
    rows.push_back(
        {"", "link",
         fmt::format("{} up, {} down, {} latency", format_rate(measured.upload_bytes_per_second, "B/s"),
                     format_rate(measured.download_bytes_per_second, "B/s"),
                     format_seconds(measured.link_latency_seconds))});
  }
  std::string delays = format_seconds(measured.launch_seconds) + " to launch";
  if (measured.start_seconds > 0) delays += ", " + format_seconds(measured.start_seconds) + " to start";
  if (measured.compile_seconds > 0) delays += ", " + format_seconds(measured.compile_seconds) + " to compile";
  rows.push_back({"", "delays", delays});
}

std::string describe(const DeviceInfo& device) {
  const auto mark = [](bool present) { return present ? "yes" : "no"; };
  Table rows{{"", "memory", format_bytes(device.memory_bytes)},
             {"", "compute",
              fmt::format("{} units, capability {}", device.compute_units, device.compute_capability)},
             {"", "types",
              fmt::format("float64 {}, float16 {}, bfloat16 {}", mark(device.has_float64),
                          mark(device.has_float16), mark(device.has_bfloat16))},
             {"", "driver", device.driver}};
  if (device.measured) add_measurements(rows, *device.measured);
  if (!device.why_unused.empty()) {
    rows.push_back({"", "not used", device.why_unused});
  } else if (!device.measured) {
    rows.push_back({"", "measured", "not yet: once a program has enough work, or by `shunt tune --quick`"});
  }
  return fmt::format("{}: {}\n{}", device.id, device.name, format_table(rows, "lll"));
}

std::string describe(const std::vector<DeviceInfo>& devices, const std::vector<DeviceLink>& links) {
  if (links.empty()) return "There is only the CPU, and so no link.\n";
  Table nodes{{"device", "NUMA node"}};
  for (const DeviceInfo& device : std::span(devices).subspan(1))
    nodes.push_back({device.id, device.numa_node ? std::to_string(*device.numa_node) : "unknown"});
  Table rows{{"from", "to", "link", "peer access", "bandwidth", "latency"}};
  for (const DeviceLink& link : links) {
    const bool is_measured = link.bytes_per_second > 0;
    rows.push_back({link.from, link.to, link.kind, link.has_peer_access ? "yes" : "no",
                    is_measured ? format_rate(link.bytes_per_second, "B/s") : "not used",
                    is_measured ? format_seconds(link.latency_seconds) : "-"});
  }
  return format_table(nodes, "ll") + "\n" + format_table(rows, "llllrr");
}

}  // namespace

std::string device_list(bool json, bool with_topology) {
  const std::optional<std::vector<DeviceLink>> links =
      with_topology ? std::optional(topology()) : std::nullopt;
  const std::vector<DeviceInfo> all = devices();
  Inventory& inventory = Runtime::instance().inventory();
  if (json) {
    std::vector<DeviceRecord> records;
    std::vector<std::string> notes;
    for (const Device* device : inventory.devices()) {
      notes.push_back(all[records.size()].why_unused);
      records.push_back({device->id(), device->facts(), device->profile()});
    }
    return write_device_list(records, notes, inventory.rejected(), links);
  }
  std::string text;
  for (const DeviceInfo& device : all) text += describe(device);
  for (const auto& [plugin, reason] : inventory.rejected())
    text += fmt::format("{}: skipped, {}\n", plugin, reason);
  std::istringstream left_out(SHUNT_PLUGINS_LEFT_OUT);
  for (std::string plugin; left_out >> plugin;)
    text += fmt::format("{}: not built. To use it, install its toolkit and build shunt again.\n", plugin);
  return links ? text + "\n" + describe(all, *links) : text;
}

void list_devices(bool json, bool with_topology) {
  configure_from_environment();
  fmt::print("{}", device_list(json, with_topology));
}

}  // namespace shunt::cli
