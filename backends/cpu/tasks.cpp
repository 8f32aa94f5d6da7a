#include "backends/cpu/tasks.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "backends/cpu/host.hpp"

namespace shunt::cpu {
namespace {

// A forked child has none of its parent's workers, and would wait for good for a lock that one of them held.
bool may_use_workers() {
  static bool has_lost_them = false;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { has_lost_them = true; });
  return !has_lost_them;
}

thread_local bool has_fewer_cores = false;

tbb::task_arena& arena_of(int64_t cores) {
  // They are kept, because threads are slow to move from one to the next.
  static auto* const arenas = new std::map<int64_t, tbb::task_arena>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return arenas->try_emplace(cores, static_cast<int>(cores)).first->second;
}

/// TBB makes each worker when it is first needed, from whichever thread needs it. So this needs them all at
/// once.
void meet_the_workers() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  std::atomic<int64_t> arrivals = 0;
  const auto arrive = [&](int64_t /*index*/) {
    // TBB gives them the CPUs of the main thread, which may be pinned.
    if (core_count() > tbb::info::default_concurrency()) sched_setaffinity(0, sizeof cpus, &cpus);
    for (++arrivals; arrivals < core_count() && std::chrono::steady_clock::now() < deadline;)
      std::this_thread::yield();
  };
  tbb::parallel_for(int64_t{0}, core_count(), arrive, tbb::simple_partitioner());
}

/// Null if TBB's own choice suits the job.
tbb::task_arena* arena_of_the_job() {
  static tbb::task_arena* const arena = [] {
    if (core_count() > tbb::info::default_concurrency()) {
      [[maybe_unused]] static const auto* const allowed = new tbb::global_control(
          tbb::global_control::max_allowed_parallelism, static_cast<size_t>(core_count()));
    }
    tbb::task_arena* own =
        core_count() != tbb::info::default_concurrency() ? &arena_of(core_count()) : nullptr;
    make_threads([&] { own != nullptr ? own->execute(meet_the_workers) : meet_the_workers(); });
    return own;
  }();
  return arena;
}

}  // namespace

int64_t core_count() {
  static const int64_t count = host_cores();
  return count;
}

void run_tasks(int64_t count, int64_t elements, const std::function<void(int64_t begin, int64_t end)>& run) {
  if (elements <= elements_in_task || count == 1 || !may_use_workers()) return run(0, count);
  const auto in_parallel = [&] {
    const tbb::blocked_range<int64_t> all(0, count);
    const auto run_some = [&](const tbb::blocked_range<int64_t>& some) { run(some.begin(), some.end()); };
    // With a core for each task there is nothing to balance. So each goes to the core that had it in a loop's
    // last step, whose cache still holds its data.
    count <= tbb::this_task_arena::max_concurrency()
        ? tbb::parallel_for(all, run_some, tbb::static_partitioner())
        : tbb::parallel_for(all, run_some);
  };
  tbb::task_arena* arena = arena_of_the_job();
  arena != nullptr && !has_fewer_cores ? arena->execute(in_parallel) : in_parallel();
}

void run_on_cores(int64_t cores, const std::function<void()>& run) {
  if (cores >= core_count() || !may_use_workers()) return run();
  arena_of_the_job();
  arena_of(cores).execute([&] {
    const std::unique_ptr<bool, void (*)(bool*)> scope(&(has_fewer_cores = true),
                                                       [](bool* flag) { *flag = false; });
    run();
  });
}

}  // namespace shunt::cpu
