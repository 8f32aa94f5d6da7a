#pragma once

#include "core/base/stopwatch.hpp"
#include "frontends/cli/sampler/sampled_process.hpp"

namespace shunt::cli {

/// Finds where the time of a program and of its descendants goes. It works from outside, so nothing in the
/// program changes. It is to be made just before the program starts.
class Sampler {
 public:
  /// Shares the time since the last look among the threads that are working now. Gives the time to the next.
  Seconds look(pid_t program);
  Breakdown finish();

 private:
  void find_descendants();
  void charge(Seconds seconds, Seconds now);

  bool can_sample_ = proc_is_ours();
  NewProcesses new_processes_;
  Stopwatch stopwatch_;
  Seconds last_look_ = 0;
  Seconds last_search_ = 0;
  Seconds spent_ = 0;            ///< on a core, until the last look
  Seconds excess_cost_ = -3e-3;  ///< what looks have cost beyond their share. The first ones are dear
  Languages languages_;
  Totals totals_;
  std::map<pid_t, SampledProcess> processes_;
};

}  // namespace shunt::cli
