#pragma once

#include <optional>

#include "plugins/plugin.hpp"

namespace shunt {

/// Nothing if the device is on no PCI bus, or the system does not say.
std::optional<int> numa_node_of(const DeviceFacts& facts);

}  // namespace shunt
