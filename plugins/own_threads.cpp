#include "plugins/own_threads.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <optional>

#include "core/base/log.hpp"

namespace shunt {
namespace {

constexpr const char* own_name = "shunt-worker";

// A thread of the program's has that name too while it makes one.
std::atomic<uint64_t> names_borrowed;
std::atomic<uint64_t> names_returned;

std::atomic<bool> is_standard_error_the_programs;

/// Empty if the system does not list them.
std::vector<std::filesystem::path> threads_of_this_process() {
  std::vector<std::filesystem::path> folders;
  std::error_code failure;
  for (std::filesystem::directory_iterator it("/proc/self/task", failure), end; !failure && it != end;
       it.increment(failure))
    folders.push_back(it->path());
  return folders;
}

// OpenMP pins the main thread as it loads, and makes the others only at its first parallel region.
void add_places_of_openmp(cpu_set_t& cpus) {
  for (const char* name : {"libgomp.so.1", "libomp.so", "libomp.so.5", "libiomp5.so"}) {
    const std::unique_ptr<void, int (*)(void*)> library(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (!library) continue;
    const auto places = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_places"));
    const auto size_of = reinterpret_cast<int (*)(int)>(dlsym(library.get(), "omp_get_place_num_procs"));
    const auto cpus_of =
        reinterpret_cast<void (*)(int, int*)>(dlsym(library.get(), "omp_get_place_proc_ids"));
    for (int place = 0; places != nullptr && place < places(); ++place) {
      std::vector<int> numbers(static_cast<size_t>(size_of(place)));
      cpus_of(place, numbers.data());
      for (const int number : numbers) CPU_SET(static_cast<size_t>(number), &cpus);
    }
  }
  dlerror();
}

cpu_set_t find_cpus_of_the_job() {
  cpu_set_t all{};
  sched_getaffinity(0, sizeof all, &all);
  if (CPU_COUNT(&all) >= sysconf(_SC_NPROCESSORS_ONLN)) return all;
  for (const std::filesystem::path& thread : threads_of_this_process()) {
    cpu_set_t its{};
    if (sched_getaffinity(std::stoi(thread.filename()), sizeof its, &its) == 0) CPU_OR(&all, &all, &its);
  }
  if (std::getenv("OMP_PROC_BIND") != nullptr || std::getenv("OMP_PLACES") != nullptr ||
      std::getenv("GOMP_CPU_AFFINITY") != nullptr)
    add_places_of_openmp(all);
  return all;
}

}  // namespace

// A forked worker may pin itself, so it finds its own.
const cpu_set_t& cpus_of_the_job() {
  static constinit std::atomic<const cpu_set_t*> known = nullptr;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] {
    known = nullptr;
    names_returned = names_borrowed.load();
  });
  if (const cpu_set_t* earlier = known) return *earlier;
  auto found = std::make_unique<cpu_set_t>(find_cpus_of_the_job());
  const cpu_set_t* first = nullptr;
  return *(known.compare_exchange_strong(first, found.get()) ? found.release() : first);
}

MakingOwnThreads::MakingOwnThreads() {
  const cpu_set_t& all = cpus_of_the_job();
  ++names_borrowed;
  prctl(PR_GET_NAME, name_.data());
  prctl(PR_SET_NAME, own_name);
  sched_getaffinity(0, sizeof cpus_, &cpus_);
  if (CPU_COUNT(&cpus_) < CPU_COUNT(&all)) sched_setaffinity(0, sizeof all, &all);
}

MakingOwnThreads::~MakingOwnThreads() {
  if (CPU_COUNT(&cpus_) < CPU_COUNT(&cpus_of_the_job())) sched_setaffinity(0, sizeof cpus_, &cpus_);
  prctl(PR_SET_NAME, name_.data());
  ++names_returned;
}

void leave_standard_error_to_the_program() { is_standard_error_the_programs = true; }
bool holds_no_standard_error() { return is_standard_error_the_programs && log_level() < LogLevel::info; }

void put_a_placeholder_for_standard_error() {
  const int placeholder = open("/", O_PATH);
  if (placeholder < 0 || placeholder == STDERR_FILENO) return;
  dup2(placeholder, STDERR_FILENO);
  close(placeholder);
}

// Kernels before 5.9 lack the first call, and Docker forbids the second.
bool take_private_descriptors() {
  if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0) {
    if (unshare(CLONE_FILES) != 0) return false;
    closefrom(STDERR_FILENO + 1);
  }
  if (holds_no_standard_error()) put_a_placeholder_for_standard_error();
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  return true;
}

// A thread that starts another and ends could slip through one listing.
bool only_own_threads_are_left() {
  const uint64_t returned = names_returned;
  const std::vector<std::filesystem::path> threads = threads_of_this_process();
  for (const std::filesystem::path& thread : threads) {
    std::string name;
    std::getline(std::ifstream(thread / "comm"), name);
    if (name != own_name && std::stoi(thread.filename()) != getpid()) return false;
  }
  return !threads.empty() && threads == threads_of_this_process() && names_borrowed == returned;
}

}  // namespace shunt
