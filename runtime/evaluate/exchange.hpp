// Copies between a device's values and the memory that other libraries have on it.
#pragma once

#include "runtime/evaluate/runtime.hpp"

namespace shunt {

/// Those that may be used, and that DLPack has a name for. This starts their drivers.
std::vector<Device*> exchanging_devices(Runtime& runtime);

/// Computes the value, and gives the address of a copy that may outlast the device. Throws an Error.
std::shared_ptr<void> export_from(Runtime& runtime, Device& device, const NodePtr& node);

/// The value is copied to the host as well, since nothing could compute it again if the device failed. Throws
/// an Error.
std::shared_ptr<Storage> import_to(Runtime& runtime, Device& device, const void* address, const Value& value);

}  // namespace shunt
