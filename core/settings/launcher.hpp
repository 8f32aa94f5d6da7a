#pragma once

#include <string>

/// What `mpirun` or `srun` tells a process in its environment.
namespace shunt {

/// A process's place among those of its job that share a host.
struct LocalRank {
  int index = 0;
  int count = 1;
  const char* variable = nullptr;  ///< the one that gave the index
  bool is_slurms = false;
  bool has_its_own_devices = false;  ///< the launcher shows it no others
};

/// The default if no launcher has started this process.
LocalRank local_rank_from_launcher();

/// The first rank keeps the name. The others put their rank before its ending: report.3.json. A pipe or a
/// terminal is shared.
std::string file_for_this_rank(const std::string& path);

}  // namespace shunt
