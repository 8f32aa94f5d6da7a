#include "runtime/os/topology.hpp"

#include <hwloc.h>

#include <memory>

namespace shunt {
namespace {

using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

CpuSet empty_set() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

hwloc_topology_t load_topology(bool with_pci) {
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  // These would start drivers, or move the calling thread from core to core.
  for (const char* component : {"x86", "cuda", "nvml", "opencl", "gl", "rsmi", "levelzero", "pci"})
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  if (with_pci) hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_load(topology);
  return topology;
}

hwloc_topology_t cpu_topology() {
  static hwloc_topology* const topology = load_topology(false);
  return topology;
}

}  // namespace

std::optional<int> numa_node_of(const DeviceFacts& facts) {
  if (facts.address.empty()) return std::nullopt;
  static hwloc_topology* const topology = load_topology(true);
  hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, (facts.address + ".0").c_str());
  if (device == nullptr) return std::nullopt;
  const hwloc_const_nodeset_t nodes = hwloc_get_non_io_ancestor_obj(topology, device)->nodeset;
  return hwloc_bitmap_weight(nodes) == 1 ? std::optional(hwloc_bitmap_first(nodes)) : std::nullopt;
}

std::vector<unsigned> cpus_of(int process) {
  const CpuSet allowed = empty_set();
  hwloc_get_proc_cpubind(cpu_topology(), process, allowed.get(), HWLOC_CPUBIND_THREAD);
  std::vector<unsigned> cpus;
  for (hwloc_obj_t cpu = nullptr; (cpu = hwloc_get_next_obj_inside_cpuset_by_type(
                                       cpu_topology(), allowed.get(), HWLOC_OBJ_PU, cpu)) != nullptr;)
    cpus.push_back(cpu->os_index);
  return cpus;
}

void bind_to(const std::vector<unsigned>& cpus) {
  const CpuSet set = empty_set();
  for (const unsigned cpu : cpus) hwloc_bitmap_set(set.get(), cpu);
  hwloc_set_cpubind(cpu_topology(), set.get(), HWLOC_CPUBIND_PROCESS);
}

}  // namespace shunt
