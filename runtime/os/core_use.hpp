#pragma once

#include <sched.h>

#include <istream>

#include "core/base/seconds.hpp"

namespace shunt {

/// How many of the job's cores other processes have lately left to this one. The load average would also
/// count this process's BLAS, whose threads spin between its calls. One thread at a time may use it.
class CoreUse {
 public:
  /// `now` is on any steady clock. Until it has watched for a while, it gives all of them.
  int cores_left(Seconds now);

 private:
  int cores_left_ = 0;
  Seconds last_look_ = 0;
  Seconds time_of_others_ = 0;
};

/// Watches for that long, and gives how many of the job's cores other processes kept busy.
double cores_taken_by_others(Seconds seconds);

/// The clock ticks for which those CPUs have been busy, by the text of /proc/stat. Niced work gives way, and
/// is left out.
double busy_ticks_in(std::istream& statistics, const cpu_set_t& cpus);

}  // namespace shunt
