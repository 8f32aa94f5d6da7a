#include "runtime/os/rank_cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/types/shard_cut.hpp"
#include "runtime/os/topology.hpp"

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

}  // namespace

void keep_to_share_of_cores(const LocalRank& rank) {
  if (rank.variable == nullptr || has_wishes()) return;
  const std::vector<unsigned> all = cpus_of(launcher_of(rank));
  // Unasked, Open MPI binds each rank to one core or one socket, which suits a program with one thread.
  if (all.empty() || (cpus_of(gettid()) != all && !is_set("OMPI_MCA_orte_bound_at_launch"))) return;
  const Interval share = share_of(std::ssize(all), rank.count, rank.index);
  bind_to({all.begin() + share.begin, all.begin() + share.end});
}

}  // namespace shunt
