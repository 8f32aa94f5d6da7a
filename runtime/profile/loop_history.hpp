#pragma once

#include <map>
#include <mutex>

#include "core/kernel/kernel.hpp"

namespace shunt {

/// How many steps each loop over large arrays took in the latest run that had it. Nothing in a lazy graph
/// tells how long its loop will go on, but people run their programs again. Any thread may use it.
class LoopHistory {
 public:
  /// Counts the graph as a part of its loop. If it is the first of that, gives how many such graphs the
  /// latest run had after it. Otherwise 0.
  int count(const KernelGraph& graph, const std::string& cache_dir);

 private:
  struct Loop {
    int64_t steps = 0;
    int64_t saved_steps = 0;
    int graphs = 0;
  };

  std::mutex mutex_;
  std::map<size_t, Loop> loops_;
};

}  // namespace shunt
