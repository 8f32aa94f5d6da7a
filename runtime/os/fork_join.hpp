#pragma once

#include <semaphore.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <cstdint>

#include "core/base/function_ref.hpp"

namespace shunt {

/// A parallel loop for calls of a few microseconds that follow each other closely, as NumPy's do. A thread
/// gets the same part of each loop, which its cache still holds from the last one. TBB and the copy threads
/// hand parts to whoever comes, and TBB has no threads in a forked worker.
class ForkJoin {
 public:
  static constexpr int most_threads = 64;

  /// There is one for the process.
  static ForkJoin& instance();

  /// Runs each task once, on at most so many threads, of which the caller is one. While another loop is under
  /// way, the caller runs them all. They have the caller's rounding mode, and throw nothing. Gives the
  /// floating-point flags that they raised, and leaves the caller's cleared.
  int run(int threads, int64_t tasks, FunctionRef<void(int64_t task)> task);

 private:
  struct alignas(128) Share {
    /// The next task in the low half, and the end in the high one. Whoever takes a task keeps its loop alive.
    std::atomic<uint64_t> range;
    std::atomic<bool> is_asleep;
    sem_t alarm;
  };

  [[nodiscard]] bool has_tasks(int rank) const;
  void run_share(int rank);
  void help(int rank);
  void wake_those_after(int rank);
  void start_threads(int threads);
  void work(int rank);

  std::array<Share, most_threads> shares_{};
  alignas(128) const FunctionRef<void(int64_t)>* task_ = nullptr;
  std::fenv_t environment_{};
  std::atomic<int> threads_ = 0;
  std::atomic<int> callers_cpu_ = -1;
  std::atomic<bool> has_spare_tasks_ = false;
  alignas(128) std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> flags_ = 0;
  alignas(128) std::atomic<bool> is_busy_ = false;
  int started_ = 1;
};

}  // namespace shunt
