#include "runtime/os/fork_join.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/base/crowding.hpp"
#include "core/base/stopwatch.hpp"
#include "plugins/own_threads.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

// A yield is a system call, which takes as long as a small task. But without one, a thread that spins keeps
// its core from the program's BLAS and from its other processes.
constexpr Seconds longest_spin_without_yielding = 40e-6;
// Longer than the Python between two large calls. Waking all the threads takes about as long.
constexpr Seconds longest_wait_awake = 400e-6;
constexpr int woken_by_each = 4;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// False if it does not hold soon.
template <class Condition>
bool spin_until(const Condition& holds) {
  for (const Stopwatch waited;;) {
    for (int round = 0; round < 32; ++round, relax()) {
      if (holds()) return true;
    }
    const Seconds seconds = waited.elapsed();
    if (seconds > longest_wait_awake ||
        (seconds > longest_spin_without_yielding && !yield_unless_crowded(holds)))
      return false;
  }
}

/// Linux may wake a thread on the core of the one that wakes it, above all if the BLAS's threads spin on the
/// others. There it would only take turns with the caller, in call after call.
class Elsewhere {
 public:
  void keep_off(int cpu) {
    if (cpu == avoided_ || cpu < 0 || cpu != sched_getcpu()) return;
    cpu_set_t now{};
    cpu_set_t programs{};
    sched_getaffinity(0, sizeof now, &now);
    sched_getaffinity(getpid(), sizeof programs, &programs);
    // The user may have taken that core from the program meanwhile.
    if (avoided_ >= 0 && CPU_ISSET(avoided_, &programs)) CPU_SET(avoided_, &now);
    CPU_CLR(cpu, &now);
    if (sched_setaffinity(0, sizeof now, &now) == 0) avoided_ = cpu;
  }

 private:
  int avoided_ = -1;
};

}  // namespace

ForkJoin& ForkJoin::instance() { return process::own<ForkJoin>(); }

int ForkJoin::run(int threads, int64_t tasks, FunctionRef<void(int64_t)> task) {
  threads = static_cast<int>(std::min<int64_t>({threads, tasks, most_threads}));
  const auto take_flags = [] {
    const int raised = std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    if (raised != 0) std::feclearexcept(raised);
    return raised;
  };
  take_flags();
  if (threads <= 1 || process::in_forked_child() || is_busy_.exchange(true, std::memory_order_acquire)) {
    int raised = 0;
    for (int64_t index = 0; index < tasks; ++index) task(index), raised |= take_flags();
    return raised;
  }
  if (started_ < threads) start_threads(threads);
  task_ = &task;
  std::fegetenv(&environment_);
  threads_.store(threads, std::memory_order_relaxed);
  callers_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
  has_spare_tasks_.store(tasks > threads, std::memory_order_relaxed);
  unfinished_.store(tasks, std::memory_order_relaxed);
  flags_.store(0, std::memory_order_relaxed);
  for (int rank = threads - 1; rank >= 0; --rank) {
    const auto first = static_cast<uint64_t>(tasks * rank / threads);
    const auto end = static_cast<uint64_t>(tasks * (rank + 1) / threads);
    shares_[rank].range.store(first | (end << 32), std::memory_order_release);
  }
  wake_those_after(0);  // one that falls asleep just now sleeps through this loop, which does no harm
  run_share(0);
  const auto is_done = [this] { return unfinished_.load(std::memory_order_acquire) == 0; };
  // A thread that is asleep, or has no core, is not waited for.
  if (!is_done()) help(0);
  while (!spin_until(is_done)) std::this_thread::sleep_for(std::chrono::microseconds(20));
  take_flags();
  const int raised = flags_.load(std::memory_order_relaxed);
  is_busy_.store(false, std::memory_order_release);
  return raised;
}

bool ForkJoin::has_tasks(int rank) const {
  const uint64_t range = shares_[rank].range;
  return static_cast<uint32_t>(range) < range >> 32;
}

void ForkJoin::run_share(int rank) {
  std::atomic<uint64_t>& range = shares_[rank].range;
  int64_t finished = 0;
  for (uint64_t known = range.load(std::memory_order_relaxed); static_cast<uint32_t>(known) < known >> 32;) {
    if (!range.compare_exchange_weak(known, known + 1, std::memory_order_acquire)) continue;
    if (finished++ == 0) std::fesetenv(&environment_);
    (*task_)(static_cast<uint32_t>(known++));
    // Some of NumPy's loops clear the flags.
    if (const int raised = std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT)) flags_ |= raised;
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

// The last threads are the last to wake.
void ForkJoin::help(int rank) {
  const int threads = threads_.load(std::memory_order_relaxed);
  for (int step = 1; step < threads && rank < threads_.load(std::memory_order_relaxed); ++step)
    run_share((rank + threads - step) % threads);
}

void ForkJoin::wake_those_after(int rank) {
  const int end = std::min(((rank + 1) * woken_by_each) + 1, threads_.load(std::memory_order_relaxed));
  for (int next = (rank * woken_by_each) + 1; next < end; ++next) {
    Share& share = shares_[next];
    if (share.is_asleep && share.is_asleep.exchange(false)) sem_post(&share.alarm);
  }
}

void ForkJoin::start_threads(int threads) {
  const MakingOwnThreads making;
  try {
    for (; started_ < threads; ++started_) {
      sem_init(&shares_[started_].alarm, 0, 0);
      std::thread(&ForkJoin::work, this, started_).detach();
    }
  } catch (const std::system_error&) {
    started_ = most_threads;  // the others take the shares of those that are missing
  }
}

void ForkJoin::work(int rank) {
  Share& share = shares_[rank];
  Elsewhere elsewhere;
  while (true) {
    if (!spin_until([&] { return has_tasks(rank); })) {
      share.is_asleep = true;
      if (!has_tasks(rank) || !share.is_asleep.exchange(false)) {
        while (sem_wait(&share.alarm) != 0) continue;
      }
    }
    elsewhere.keep_off(callers_cpu_.load(std::memory_order_relaxed));
    wake_those_after(rank);
    run_share(rank);
    if (has_spare_tasks_.load(std::memory_order_relaxed)) help(rank);
  }
}

}  // namespace shunt
