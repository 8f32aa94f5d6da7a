#include "frontends/numpy/blas_threads.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>

#include "frontends/blas/original.hpp"
#include "runtime/os/fork_join.hpp"

namespace shunt::numpy {
namespace {

int (*run_on_each)(int threads, void (*function)(void*), void* argument, int stride) = nullptr;
int (*count_threads)() = nullptr;

struct Job {
  static void join(void* given) {
    Job& job = *static_cast<Job*>(given);
    std::fenv_t own{};
    std::fegetenv(&own);
    std::fesetenv(&job.environment);
    for (int64_t index = job.next++; index < job.tasks; index = job.next++) {
      job.task(index);
      job.flags |= std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    }
    std::fesetenv(&own);
  }

  FunctionRef<void(int64_t)> task;
  int64_t tasks;
  std::fenv_t environment{};
  std::atomic<int64_t> next = 0;
  std::atomic<int> flags = 0;
};

}  // namespace

void find_blas_threads(const void* address) {
  count_threads = reinterpret_cast<int (*)()>(blas::routine_beside(address, "openblas_get_num_threads"));
  run_on_each = reinterpret_cast<decltype(run_on_each)>(blas::routine_beside(address, "gotoblas_pthread"));
}

int run_on_blas_threads(int threads, int64_t tasks, FunctionRef<void(int64_t)> task) {
  if (run_on_each == nullptr || count_threads == nullptr || count_threads() < threads)
    return ForkJoin::instance().run(threads, tasks, task);
  Job job{task, tasks};
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fegetenv(&job.environment);
  run_on_each(static_cast<int>(std::min<int64_t>(threads, tasks)), Job::join, &job, 0);
  return job.flags;
}

}  // namespace shunt::numpy
