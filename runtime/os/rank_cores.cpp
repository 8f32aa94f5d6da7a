#include "runtime/os/rank_cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/types/shard_spec.hpp"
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

/// Whether the user has told the launcher or the libraries which cores to use, or how many.
bool has_wishes() {
  constexpr const char* wishes[]{"OMPI_MCA_hwloc_base_binding_policy",
                                 "OMPI_MCA_rmaps_base_mapping_policy",
                                 "OMPI_MCA_hwloc_base_cpu_list",
                                 "OMPI_MCA_hwloc_base_cpu_set",
                                 "OMPI_MCA_orte_rankfile",
                                 "OMPI_MCA_rmaps_base_cpus_per_proc",
                                 "PRTE_MCA_hwloc_default_binding_policy",
                                 "PRTE_MCA_hwloc_default_cpu_list",
                                 "PRTE_MCA_rmaps_default_mapping_policy",
                                 "OMP_NUM_THREADS",
                                 "OPENBLAS_NUM_THREADS"};
  return std::ranges::any_of(wishes, is_set);
}

/// Open MPI 5 tells a rank nothing of its options, so they can be seen only on the host where it was typed.
bool has_default_binding_of_open_mpi_5(pid_t launcher) {
  constexpr std::string_view options[]{"-bind-to",       "-map-by",       "-cpu-set",  "-cpu-list",
                                       "-cpus-per-",     "-rankfile",     "-npernode", "-npersocket",
                                       "binding_policy", "mapping_policy"};
  std::ifstream words(folder_of(launcher) + "/cmdline");
  std::string word;
  if (!std::getline(words, word, '\0') || word.ends_with("prted") || word.ends_with("prte")) return false;
  while (std::getline(words, word, '\0')) {
    if (std::ranges::any_of(options,
                            [&](std::string_view each) { return word.find(each) != std::string::npos; }))
      return false;
  }
  return true;
}

// Unasked, Open MPI binds each rank to one core or one socket, which suits a program with one thread.
bool may_be_bound_anew(const LocalRank& rank, pid_t launcher, const std::vector<unsigned>& all) {
  if (is_set("PRTE_LAUNCHED")) return has_default_binding_of_open_mpi_5(launcher);
  if (rank.is_slurms && (is_set("SLURM_CPU_BIND_TYPE") || is_set("SLURM_CPUS_PER_TASK"))) return false;
  return cpus_of(gettid()) == all || is_set("OMPI_MCA_orte_bound_at_launch");
}

}  // namespace

void keep_to_share_of_cores(const LocalRank& rank) {
  if (rank.variable == nullptr || has_wishes()) return;
  const pid_t launcher = launcher_of(rank);
  const std::vector<unsigned> all = cpus_of(launcher);
  if (all.empty() || !may_be_bound_anew(rank, launcher, all)) return;
  const Interval share = share_of(std::ssize(all), rank.count, rank.index);
  bind_to({all.begin() + share.begin, all.begin() + share.end});
}

}  // namespace shunt
