#include <fmt/core.h>

#include <shunt/runtime.hpp>

#include "core/text.hpp"
#include "frontends/cli/commands.hpp"
#include "runtime/runtime.hpp"

namespace shunt::cli {
namespace {

void configure_from_environment() {
  Settings settings = settings_from_environment();
  settings.report.clear();  // these commands must not replace a program's report with an empty one
  try {
    configure(settings);
  } catch (const Error& failure) {
    throw UsageError(failure.what());
  }
}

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

void print_devices(bool json) {
  const std::vector<DeviceInfo> all = devices();
  Inventory& inventory = Runtime::instance().inventory();
  if (json) {
    std::vector<DeviceRecord> records;
    std::vector<std::string> notes;
    for (const Device* device : inventory.devices()) {
      notes.push_back(all[records.size()].why_unused);
      records.push_back({device->id(), device->facts(), device->profile()});
    }
    fmt::print("{}", write_device_list(records, notes, inventory.rejected()));
    return;
  }
  for (const DeviceInfo& device : all) fmt::print("{}", describe(device));
  for (const auto& [plugin, reason] : inventory.rejected()) fmt::print("{}: skipped, {}\n", plugin, reason);
}

}  // namespace

void list_devices(bool json) {
  configure_from_environment();
  print_devices(json);
}

void tune_devices(bool quick, bool json) {
  configure_from_environment();
  tune(quick);
  print_devices(json);
}

}  // namespace shunt::cli
