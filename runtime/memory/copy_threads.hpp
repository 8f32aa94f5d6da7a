#pragma once

#include <atomic>
#include <climits>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "runtime/memory/memory_copy.hpp"
#include "runtime/os/limits.hpp"

namespace shunt {

/// Threads that copy host memory, oldest job first. A parallel loop would do this too, but its caller could
/// not feed the device meanwhile, and all cores would idle at the end of each slot.
class CopyThreads {
 public:
  class Job {
   public:
    [[nodiscard]] bool done() const { return finished_.load(std::memory_order_acquire) == parts_; }
    /// For a screening that is done.
    [[nodiscard]] bool has_found_non_finite() const { return finding_ && *finding_; }

   private:
    friend class CopyThreads;
    /// False if all parts have been taken.
    bool run_a_part();

    std::function<void(size_t part)> run_;
    size_t parts_ = 0;
    std::shared_ptr<const std::atomic<bool>> finding_;
    alignas(64) std::atomic<size_t> taken_ = 0;
    alignas(64) std::atomic<size_t> finished_ = 0;
  };
  using JobPtr = std::shared_ptr<Job>;

  /// While it lasts, only so many threads copy, a caller included. 0 is no limit.
  class Limit {
   public:
    explicit Limit(int threads);
    Limit(const Limit&) = delete;
    Limit& operator=(const Limit&) = delete;
    ~Limit();

   private:
    int threads_;
  };

  /// While it lasts, threads that have just copied stay awake for longer. It is for a caller that waits for a
  /// device, and so leaves the cores idle.
  class Standby {
   public:
    Standby() { ++instance().standbys_; }
    Standby(const Standby&) = delete;
    Standby& operator=(const Standby&) = delete;
    ~Standby() { --instance().standbys_; }
  };

  /// There is one for the process. Its threads are made by the first large job.
  static CopyThreads& instance();
  CopyThreads();

  /// For a device process, whose commands must not wait for a copy to end.
  void leave_a_core() { leaves_a_core_ = true; }

  /// A small job is done before this returns.
  JobPtr start_copy(MemoryCopy copy);
  /// Searches the copy's source for NaN and infinity, with or without copying it.
  JobPtr start_screening(MemoryCopy copy, size_t number_bytes, bool copies);
  JobPtr start_touching(std::byte* memory, size_t bytes);
  /// Any other pass over memory, in parts of some tens of microseconds.
  JobPtr start(size_t parts, std::function<void(size_t part)> run);

  /// Does a little of the oldest job. False if there is nothing to do.
  bool help();
  void finish(const JobPtr& job);

 private:
  JobPtr oldest_open_job();
  void start_threads();
  [[noreturn]] void work(int rank);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<JobPtr> jobs_;
  std::atomic<int> standbys_ = 0;
  std::atomic<bool> has_jobs_ = false;
  bool has_threads_ = false;
  std::atomic<bool> leaves_a_core_ = false;
  std::multiset<int> limits_;
  std::atomic<int> most_threads_ = INT_MAX;
  std::condition_variable limit_lifted_;
};

/// While it lasts, the copy threads keep to `staging` cores and the CPU's kernels are to keep to the rest.
/// With 0, both use all.
struct CoreShares {
  explicit CoreShares(int staging)
      : limit(staging), computing(staging > 0 ? std::max(1, usable_cores() - staging) : 0) {}

  CopyThreads::Limit limit;
  int computing;
};

/// Starts a job of so many parts, and waits for it. The caller runs a single part by itself.
void run_on_copy_threads(size_t parts, std::function<void(size_t part)> run);

/// The copy threads do it if it is large.
void copy_in_host_memory(const MemoryCopy& copy);
/// Like memmove, but the copy threads do it if it is large.
void copy_in_host_memory(void* to, const void* from, size_t bytes);

}  // namespace shunt
