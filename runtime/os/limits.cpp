#include "runtime/os/limits.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <mutex>
#include <sstream>

#include "plugins/own_threads.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

namespace fs = std::filesystem;

constexpr double mebibyte = 1 << 20;

/// Nothing for "max", for -1, or if there is no such file.
std::optional<double> number_in(const fs::path& file, int words_before = 0) {
  std::ifstream stream(file);
  for (std::string skipped; words_before-- > 0;) stream >> skipped;
  double number = -1;
  return stream >> number && number >= 0 ? std::optional(number) : std::nullopt;
}

/// In a file of names and numbers. 0 if it is not there.
double number_named(const fs::path& file, std::string_view name) {
  std::ifstream stream(file);
  double number = 0;
  for (std::string word; stream >> word;) {
    if (word == name && stream >> number) break;
  }
  return number;
}

template <class Figure>
std::optional<double> least_of(const std::vector<fs::path>& folders, const Figure& figure_in) {
  std::optional<double> least;
  for (const fs::path& folder : folders) {
    if (const std::optional<double> figure = figure_in(folder))
      least = std::min(*figure, least.value_or(*figure));
  }
  return least;
}

// The first version says "no limit" with a huge number.
std::optional<double> memory_limit_in(const fs::path& folder) {
  std::optional<double> limit = number_in(folder / "memory.max");
  if (!limit) limit = number_in(folder / "memory.limit_in_bytes");
  return limit < 0x1p60 ? limit : std::nullopt;
}

double limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? HUGE_VAL : static_cast<double>(limit.rlim_cur);
}

/// All count against `ulimit -u`.
double threads_of_this_user() {
  double threads = 0;
  std::error_code failure;
  for (fs::directory_iterator it("/proc", failure), end; !failure && it != end; it.increment(failure)) {
    // The folder has a link for each thread, and two of its own.
    struct stat tasks{};
    if (std::isdigit(it->path().filename().native()[0]) != 0 &&
        stat((it->path() / "task").c_str(), &tasks) == 0 && tasks.st_uid == getuid())
      threads += std::max(1.0, static_cast<double>(tasks.st_nlink) - 2);
  }
  return threads;
}

/// Those that a program may set for itself at any time.
struct ResourceLimits {
  double address_space_bytes;
  double tasks;

  bool operator==(const ResourceLimits&) const = default;
};

struct Job {
  Job() {
    const double quota = std::ceil(groups.cores().value_or(HUGE_VAL));
    cores = static_cast<int>(std::max(1.0, std::min<double>(CPU_COUNT(&cpus_of_the_job()), quota)));
    const double installed =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    memory_bytes = std::min(installed, groups.memory_bytes().value_or(HUGE_VAL));
    has_a_memory_limit = memory_bytes < installed;
  }

  ControlGroups groups;
  int cores;
  double memory_bytes;
  bool has_a_memory_limit;

  std::mutex mutex;
  std::optional<ResourceLimits> judged_limits;
  bool has_room = false;
};

bool leave_room(const ResourceLimits& limits, const Job& job) {
  // Those that copy, TBB's, OpenBLAS's, a few that wait, and a driver's.
  const double threads = (3.0 * job.cores) + 16;
  // A thread has a stack and a heap, and OpenBLAS has a buffer for each core.
  const double address_space = (256 + (3 * 72 + 128) * (job.cores + 1.0)) * mebibyte;
  constexpr double least_memory = 1024 * mebibyte;
  if (limits.address_space_bytes < 8 * address_space || job.memory_bytes < least_memory) return false;
  // Counting takes a while, and the usual limit is far above what any user runs.
  constexpr double ample_tasks = 1 << 14;
  const double free_tasks = limits.tasks - (limits.tasks < ample_tasks ? threads_of_this_user() : 0);
  return std::min(free_tasks, job.groups.free_tasks().value_or(HUGE_VAL)) >= 4 * threads;
}

}  // namespace

// A container often sees its own group as the root, under a path that is then not there.
ControlGroups::ControlGroups(const fs::path& root) {
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    const auto has = [&](const char* name) {
      return ("," + controllers + ",").find(name) != std::string::npos;
    };
    if (!controllers.empty() && !has(",cpu,") && !has(",memory,") && !has(",pids,")) continue;
    folders_.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) folders_.push_back(folders_.back() / part);
  }
}

std::optional<double> ControlGroups::cores() const {
  return least_of(folders_, [](const fs::path& folder) -> std::optional<double> {
    if (const auto quota = number_in(folder / "cpu.max"))
      return *quota / number_in(folder / "cpu.max", 1).value_or(1);
    const std::optional<double> quota = number_in(folder / "cpu.cfs_quota_us");
    return quota ? std::optional(*quota / number_in(folder / "cpu.cfs_period_us").value_or(1)) : std::nullopt;
  });
}

std::optional<double> ControlGroups::memory_bytes() const { return least_of(folders_, memory_limit_in); }

std::optional<double> ControlGroups::free_memory_bytes() const {
  return least_of(folders_, [](const fs::path& folder) -> std::optional<double> {
    const std::optional<double> limit = memory_limit_in(folder);
    if (!limit) return std::nullopt;
    const std::optional<double> current = number_in(folder / "memory.current");
    const std::string prefix = current ? "" : "total_";
    const double cached = number_named(folder / "memory.stat", prefix + "active_file") +
                          number_named(folder / "memory.stat", prefix + "inactive_file");
    return *limit + cached - (current ? *current : number_in(folder / "memory.usage_in_bytes").value_or(0));
  });
}

std::optional<double> ControlGroups::free_tasks() const {
  return least_of(folders_, [](const fs::path& folder) -> std::optional<double> {
    const std::optional<double> limit = number_in(folder / "pids.max");
    return limit ? std::optional(*limit - number_in(folder / "pids.current").value_or(0)) : std::nullopt;
  });
}

int usable_cores() { return process::own<Job>().cores; }

double threads_for_each_core() {
  const auto cores = static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::max(1.0, number_in("/proc/loadavg", 3).value_or(0) / cores);
}

size_t host_memory_bytes() { return static_cast<size_t>(process::own<Job>().memory_bytes); }

bool has_room_for(size_t bytes) {
  const Job& job = process::own<Job>();
  if (static_cast<double>(bytes) > job.memory_bytes / 64) {
    const double available = 1024 * number_named("/proc/meminfo", "MemAvailable:");
    if (available > 0 && available < 2 * static_cast<double>(bytes)) return false;
  }
  return !job.has_a_memory_limit ||
         job.groups.free_memory_bytes().value_or(HUGE_VAL) >= 2 * static_cast<double>(bytes);
}

bool has_room_for_the_runtime() {
  Job& job = process::own<Job>();
  const ResourceLimits limits{std::min(limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA)), limit_on(RLIMIT_NPROC)};
  const std::lock_guard lock(job.mutex);
  if (job.judged_limits != limits) job.has_room = leave_room(limits, job);
  job.judged_limits = limits;
  return job.has_room;
}

}  // namespace shunt
