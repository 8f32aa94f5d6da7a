#pragma once

#include "runtime/inventory/inventory.hpp"

/// Profiles of whole machines, as users pass them around.
namespace shunt {

/// The file of a profile that comes with shunt, if `name` is one and no file; otherwise `name`, made
/// absolute.
std::string machine_file_for(const std::string& name);

/// Throws an Error that names the file and says what is wrong with it.
std::vector<DeviceRecord> load_machine(const std::string& path);

/// The usable devices, with what has been learnt of them among their timings. Throws an Error if one has not
/// been measured.
std::string export_machine(Inventory& inventory, const Options& options);

/// Stores the profiles for the devices here that have the same id and name, and gives a line about each
/// device in the file. Throws an Error, and changes nothing, if there is no such device.
std::vector<std::string> import_machine(Inventory& inventory, const std::string& path);

}  // namespace shunt
