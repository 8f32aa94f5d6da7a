#include "runtime/inventory/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shunt {
namespace {

bool is_named(const DeviceList& list, const Device& device) {
  return list.names(device.plugin_name(), device.index());
}

bool is_allowed(const Options& options, const Device& device) {
  return options.devices.empty() || is_named(options.devices, device);
}

bool is_named_by_index(const DeviceList& list, const Device& device) {
  return std::ranges::any_of(list.patterns, [&](const DevicePattern& pattern) {
    return pattern.plugin == device.plugin_name() && pattern.index == device.index();
  });
}

const Device* native_twin(Inventory& inventory, const Options& options, const DeviceFacts& facts) {
  if (!facts.has(SHUNT_DEVICE_PORTABLE_API) || facts.address.empty()) return nullptr;
  for (const Device* other : inventory.devices()) {
    const DeviceFacts its = other->facts();
    if (its.address == facts.address && !its.has(SHUNT_DEVICE_PORTABLE_API) && is_allowed(options, *other))
      return other;
  }
  return nullptr;
}

/// With fewer devices than ranks, several ranks have the same.
bool is_this_ranks(Inventory& inventory, const Options& options, const Device& device) {
  const auto [rank, ranks, variable, is_slurms, has_its_own_devices] = options.local_rank;
  if (ranks == 1 || has_its_own_devices || is_named_by_index(options.force, device)) return true;
  std::vector<Device*> alike = inventory.platform_of(device).devices();
  std::erase_if(alike, [&](const Device* other) {
    return !is_allowed(options, *other) || other->is_the_host_again() != device.is_the_host_again();
  });
  const Interval share = share_of(std::ssize(alike), ranks, rank);
  const int64_t place = std::ranges::find(alike, &device) - alike.begin();
  return place >= share.begin && place < share.end;
}

/// Why the pattern names no device here, or nothing if it does. Throws if it could not on any machine.
std::optional<std::string> absence(Inventory& inventory, const DeviceList& list, const DevicePattern& pattern,
                                   bool needs_devices) {
  const auto& platforms = inventory.platforms();
  const auto platform = std::ranges::find(platforms, pattern.plugin, &Platform::name);
  if (platform != platforms.end() && (needs_devices || pattern.index) && (*platform)->devices().empty()) {
    (*platform)->discover();
  }
  const std::vector<Rejection> rejected = inventory.rejected();
  const auto rejection = std::ranges::find(rejected, pattern.plugin, &Rejection::plugin);
  if (rejection != rejected.end() && (platform == platforms.end() || (*platform)->rejection())) {
    return fmt::format("{} cannot be used: {}", pattern.plugin, rejection->reason);
  }
  if (platform == platforms.end()) {
    // A script that names one of shunt's own plugins should still run where that was not built.
    if (std::string_view(SHUNT_PLUGINS_LEFT_OUT).find(" " + pattern.plugin + " ") != std::string_view::npos) {
      return "shunt was built without " + pattern.plugin;
    }
    std::string known;
    for (const auto& other : platforms) known += (known.empty() ? "" : ", ") + other->name();
    throw Error(fmt::format("{}: unknown device \"{}\". The kinds of device are {}", list.source,
                            pattern.plugin, known));
  }
  const size_t count = (*platform)->devices().size();
  if (pattern.index && static_cast<size_t>(*pattern.index) >= count) {
    throw Error(
        fmt::format("{}: there is no {}:{}. This machine has {} of that kind; `shunt devices` lists them",
                    list.source, pattern.plugin, *pattern.index, count));
  }
  return std::nullopt;
}

}  // namespace

void check_allowed_devices(Inventory& inventory, const Options& options) {
  // One list can serve several machines, as long as each has one of its devices.
  size_t absent = 0;
  for (const DevicePattern& pattern : options.devices.patterns) {
    const std::optional<std::string> reason = absence(inventory, options.devices, pattern, false);
    if (reason && ++absent == options.devices.patterns.size())
      throw Error(options.devices.source + ": " + *reason);
  }
}

void check_forced_devices(Inventory& inventory, const Options& options) {
  for (const DevicePattern& pattern : options.force.patterns) {
    if (const auto reason = absence(inventory, options.force, pattern, true)) {
      throw Error(options.force.source + ": " + *reason);
    }
    const std::vector<Device*> named = named_devices(inventory, {.patterns = {pattern}});
    if (std::ranges::none_of(named, [&](const Device* device) { return is_allowed(options, *device); })) {
      throw Error(fmt::format("{}: {} leaves {} out", options.force.source, options.devices.source,
                              named.front()->id()));
    }
  }
}

void check_device_lists(Inventory& inventory, const Options& options) {
  check_allowed_devices(inventory, options);
  check_forced_devices(inventory, options);
}

bool may_use(const Options& options, const Platform& platform) {
  return !platform.rejection() && (options.devices.empty() || options.devices.names(platform.name()));
}

std::string why_unused(Inventory& inventory, const Options& options, const Device& device) {
  if (device.lost()) return "it failed";
  if (device.is_resting()) return "it had too little memory to start with";
  if (!is_allowed(options, device)) return "left out by " + options.devices.source;
  if (device.on_host()) return "";
  if (!is_this_ranks(inventory, options, device)) return "left to the other ranks on this host";
  if (is_named(options.force, device)) return "";
  const DeviceFacts facts = device.facts();
  if (facts.has(SHUNT_DEVICE_IS_HOST_CPU) && !is_named(options.devices, device)) {
    return "the host's CPU again; used only if it is named";
  }
  const Device* twin =
      is_named_by_index(options.devices, device) ? nullptr : native_twin(inventory, options, facts);
  return twin == nullptr ? "" : fmt::format("the same card as {}; used only if it is named", twin->id());
}

std::vector<Device*> usable_devices(Inventory& inventory, const Options& options) {
  std::vector<Device*> devices = inventory.devices();
  std::erase_if(devices,
                [&](const Device* device) { return !why_unused(inventory, options, *device).empty(); });
  return devices;
}

std::vector<Device*> named_devices(Inventory& inventory, const DeviceList& list) {
  std::vector<Device*> devices = inventory.devices();
  std::erase_if(devices, [&](const Device* device) { return !is_named(list, *device); });
  return devices;
}

}  // namespace shunt
