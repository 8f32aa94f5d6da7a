#include "runtime/os/core_use.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "core/base/stopwatch.hpp"
#include "plugins/own_threads.hpp"

namespace shunt {
namespace {

/// On the job's cores, since some moment long ago.
Seconds time_of_other_processes() {
  std::ifstream statistics("/proc/stat");
  timespec own{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
  return (busy_ticks_in(statistics, cpus_of_the_job()) / static_cast<double>(sysconf(_SC_CLK_TCK))) -
         static_cast<double>(own.tv_sec) - (1e-9 * static_cast<double>(own.tv_nsec));
}

}  // namespace

int CoreUse::cores_left(Seconds now) {
  // The system counts in hundredths of a second.
  constexpr Seconds shortest_look = 60e-3;
  // What others did while this process was idle says little about now.
  constexpr Seconds longest_look = 5;
  const Seconds elapsed = now - last_look_;
  if (cores_left_ > 0 && elapsed < shortest_look) return cores_left_;
  const cpu_set_t& cpus = cpus_of_the_job();
  const Seconds others = time_of_other_processes();
  const double taken =
      cores_left_ > 0 && elapsed < longest_look ? std::max(0.0, others - time_of_others_) / elapsed : 0;
  // A core that others use now and then is still worth having.
  cores_left_ = std::max(1, CPU_COUNT(&cpus) - static_cast<int>(taken + 0.3));
  last_look_ = now;
  time_of_others_ = others;
  return cores_left_;
}

double cores_taken_by_others(Seconds seconds) {
  const Stopwatch stopwatch;
  const Seconds before = time_of_other_processes();
  std::this_thread::sleep_for(std::chrono::duration<Seconds>(seconds));
  return std::max(0.0, time_of_other_processes() - before) / stopwatch.elapsed();
}

double busy_ticks_in(std::istream& statistics, const cpu_set_t& cpus) {
  double ticks = 0;
  for (std::string name; statistics >> name && name.starts_with("cpu");
       statistics.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    double user = 0;
    double niced = 0;
    double system = 0;
    if (statistics >> user >> niced >> system && name != "cpu" &&
        CPU_ISSET(std::stoul(name.substr(3)), &cpus))
      ticks += user + system;
  }
  return ticks;
}

}  // namespace shunt
