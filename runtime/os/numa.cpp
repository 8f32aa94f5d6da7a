#include "runtime/os/numa.hpp"

#include <fstream>

namespace shunt {

std::optional<int> numa_node_of(const DeviceFacts& facts) {
  int node = -1;
  if (!facts.address.empty()) std::ifstream("/sys/bus/pci/devices/" + facts.address + ".0/numa_node") >> node;
  return node >= 0 ? std::optional(node) : std::nullopt;
}

}  // namespace shunt
