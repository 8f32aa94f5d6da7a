#include "backends/cpu/tasks.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <map>
#include <mutex>

namespace shunt::cpu {
namespace {

// A forked child has none of its parent's workers, and would wait for good for a lock that one of them held.
bool may_use_workers() {
  static bool has_lost_them = false;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { has_lost_them = true; });
  return !has_lost_them;
}

}  // namespace

int64_t core_count() {
  static const int64_t count = tbb::info::default_concurrency();
  return count;
}

void run_tasks(int64_t count, int64_t elements, const std::function<void(int64_t begin, int64_t end)>& run) {
  if (elements <= elements_in_task || count == 1 || !may_use_workers()) return run(0, count);
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, count),
                    [&](const tbb::blocked_range<int64_t>& range) { run(range.begin(), range.end()); });
}

void run_on_cores(int64_t cores, const std::function<void()>& run) {
  if (cores >= core_count() || !may_use_workers()) return run();
  // They are kept, because threads are slow to move from one to the next.
  static auto* const arenas = new std::map<int64_t, tbb::task_arena>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  tbb::task_arena& arena = arenas->try_emplace(cores, static_cast<int>(cores)).first->second;
  lock.unlock();
  arena.execute(run);
}

}  // namespace shunt::cpu
