#include "runtime/os/rank_cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <tuple>
#include <vector>

#include "core/types/shard_cut.hpp"

namespace shunt {
namespace {

std::string folder_of(pid_t process) { return "/proc/" + std::to_string(process); }

bool was_started_with(pid_t process, const std::string& variable) {
  std::ifstream environment(folder_of(process) + "/environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(variable + "=")) return true;
  }
  return false;
}

pid_t parent_of(pid_t process) {
  std::ifstream status(folder_of(process) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(line.find(':') + 1));
  }
  return 0;
}

/// There may be scripts between it and this process.
pid_t launcher_of(const LocalRank& rank) {
  pid_t process = getppid();
  while (process > 1 && was_started_with(process, rank.variable)) process = parent_of(process);
  return process;
}

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// Whether the user has told `mpirun` or the libraries which cores to use, or how many.
bool has_wishes() {
  constexpr const char* wishes[]{"OMPI_MCA_hwloc_base_binding_policy",
                                 "OMPI_MCA_rmaps_base_mapping_policy",
                                 "OMPI_MCA_hwloc_base_cpu_list",
                                 "OMPI_MCA_hwloc_base_cpu_set",
                                 "OMPI_MCA_orte_rankfile",
                                 "OMPI_MCA_rmaps_base_cpus_per_proc",
                                 "OMP_NUM_THREADS",
                                 "OPENBLAS_NUM_THREADS"};
  return std::ranges::any_of(wishes, is_set);
}

/// So that the threads of a core, and then the cores of a socket, follow each other.
std::vector<size_t> in_order_of_nearness(const cpu_set_t& set) {
  std::vector<std::tuple<int, int, size_t>> places;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &set)) continue;
    const std::string folder = "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/";
    auto& [socket, core, index] = places.emplace_back(0, 0, cpu);
    std::ifstream(folder + "physical_package_id") >> socket;
    std::ifstream(folder + "core_id") >> core;
  }
  std::ranges::sort(places);
  std::vector<size_t> cpus(places.size());
  std::ranges::transform(places, cpus.begin(), [](const auto& place) { return std::get<2>(place); });
  return cpus;
}

}  // namespace

void keep_to_share_of_cores(const LocalRank& rank) {
  if (rank.variable == nullptr || has_wishes()) return;
  cpu_set_t own;
  cpu_set_t all;
  if (sched_getaffinity(0, sizeof own, &own) != 0 ||
      sched_getaffinity(launcher_of(rank), sizeof all, &all) != 0)
    return;
  // Unasked, Open MPI binds each rank to one core or one socket, which suits a program with one thread.
  if (!CPU_EQUAL(&own, &all) && !is_set("OMPI_MCA_orte_bound_at_launch")) return;
  const std::vector<size_t> cpus = in_order_of_nearness(all);
  const Interval share = share_of(std::ssize(cpus), rank.count, rank.index);
  CPU_ZERO(&own);
  for (int64_t place = share.begin; place < share.end; ++place)
    CPU_SET(cpus[static_cast<size_t>(place)], &own);
  std::error_code unknown;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", unknown))
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof own, &own);
}

}  // namespace shunt
