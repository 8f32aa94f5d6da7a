#include "core/settings/launcher.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>

namespace shunt {
namespace {

struct Launcher {
  const char* rank;
  const char* local_rank;
  const char* local_count;
};

constexpr Launcher launchers[]{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},  // MPICH and Intel MPI
    {"SLURM_PROCID", "SLURM_LOCALID", nullptr},
};

/// -1 if it is not set to one.
int number_in(const char* variable) {
  const char* text = std::getenv(variable);
  int number = -1;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), number);
  return number;
}

/// srun lists the tasks of each node, as in "4(x2),3". -1 outside one of its steps.
int tasks_on_this_slurm_node() {
  const char* text = std::getenv("SLURM_STEP_TASKS_PER_NODE");
  std::istringstream list(text != nullptr ? text : "");
  int node = number_in("SLURM_NODEID");
  for (std::string entry; node >= 0 && std::getline(list, entry, ',');) {
    int tasks = -1;
    int nodes = 1;
    const char* end = entry.data() + entry.size();
    const char* rest = std::from_chars(entry.data(), end, tasks).ptr;
    if (std::string_view(rest, end).starts_with("(x")) std::from_chars(rest + 2, end, nodes);
    node -= std::max(nodes, 1);
    if (node < 0) return tasks;
  }
  return -1;
}

bool slurm_hands_out_devices() {
  const char* resources = std::getenv("SLURM_TRES_PER_TASK");
  return std::getenv("SLURM_GPUS_PER_TASK") != nullptr || std::getenv("SLURM_GPU_BIND") != nullptr ||
         (resources != nullptr && std::strstr(resources, "gpu") != nullptr);
}

}  // namespace

LocalRank local_rank_from_launcher() {
  for (const Launcher& launcher : launchers) {
    const bool is_slurm = launcher.local_count == nullptr;
    const LocalRank rank{number_in(launcher.local_rank),
                         is_slurm ? tasks_on_this_slurm_node() : number_in(launcher.local_count),
                         launcher.local_rank, is_slurm, is_slurm && slurm_hands_out_devices()};
    if (rank.index >= 0 && rank.index < rank.count) return rank;
  }
  return {};
}

std::string file_for_this_rank(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) return path;
  for (const Launcher& launcher : launchers) {
    const int rank = number_in(launcher.rank);
    if (rank <= 0 || fs::is_other(path, unknown)) continue;
    return fs::path(path).replace_extension(std::to_string(rank) + fs::path(path).extension().string());
  }
  return path;
}

}  // namespace shunt
