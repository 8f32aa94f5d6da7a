#include "core/settings/launcher.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>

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
};

/// -1 if it is not set to one.
int number_in(const char* variable) {
  const char* text = std::getenv(variable);
  int number = -1;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), number);
  return number;
}

}  // namespace

LocalRank local_rank_from_launcher() {
  for (const Launcher& launcher : launchers) {
    const LocalRank rank{number_in(launcher.local_rank), number_in(launcher.local_count),
                         launcher.local_rank};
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
