#pragma once

#include <optional>
#include <vector>

#include "plugins/plugin.hpp"

namespace shunt {

/// Nothing if the device is on no PCI bus, or the system does not say.
std::optional<int> numa_node_of(const DeviceFacts& facts);

/// The system's numbers for the CPUs that a process may run on, so that the threads of a core, and then the
/// cores of a socket, follow each other.
std::vector<unsigned> cpus_of(int process);

/// Binds all the threads of this process.
void bind_to(const std::vector<unsigned>& cpus);

}  // namespace shunt
