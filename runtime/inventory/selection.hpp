#pragma once

#include "runtime/inventory/inventory.hpp"

namespace shunt {

/// Throws an Error that names the setting unless its devices exist. Starts a driver only to learn the devices
/// of a plugin that is forced or named with an index, and only if no profile has them.
void check_device_lists(Inventory& inventory, const Options& options);
/// The same for one of the two lists.
void check_allowed_devices(Inventory& inventory, const Options& options);
void check_forced_devices(Inventory& inventory, const Options& options);

bool may_use(const Options& options, const Platform& platform);

/// Empty if the device may be used.
std::string why_unused(Inventory& inventory, const Options& options, const Device& device);

/// Among those known so far.
std::vector<Device*> usable_devices(Inventory& inventory, const Options& options);
std::vector<Device*> named_devices(Inventory& inventory, const DeviceList& list);

}  // namespace shunt
