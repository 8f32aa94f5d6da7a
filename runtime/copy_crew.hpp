#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/memory_copy.hpp"

namespace shunt {

/// Threads that copy host memory, oldest job first. A parallel loop would do this too, but its caller could
/// not feed the device meanwhile, and all cores would idle at the end of each slot.
class CopyCrew {
 public:
  class Job {
   public:
    [[nodiscard]] bool done() const { return finished_.load(std::memory_order_acquire) == parts_; }

   private:
    friend class CopyCrew;
    /// False if all parts have been taken.
    bool run_a_part();

    std::function<void(size_t part)> run_;
    size_t parts_ = 0;
    alignas(64) std::atomic<size_t> taken_ = 0;
    alignas(64) std::atomic<size_t> finished_ = 0;
  };
  using JobPtr = std::shared_ptr<Job>;

  /// There is one for the process. Its threads are made by the first large job.
  static CopyCrew& instance();

  /// A small job is done before this returns.
  JobPtr start_copy(MemoryCopy copy);
  JobPtr start_touching(std::byte* memory, size_t bytes);
  /// Any other pass over memory, in parts of some tens of microseconds.
  JobPtr start(size_t parts, std::function<void(size_t part)> run);

  /// Does a little of the oldest job. False if there is nothing to do.
  bool help();
  void finish(const JobPtr& job);

 private:
  JobPtr oldest_open_job();
  void hire();
  [[noreturn]] void work();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<JobPtr> jobs_;
  std::atomic<bool> has_jobs_ = false;
  bool hired_ = false;
};

/// The crew does it if it is large.
void copy_in_host_memory(const MemoryCopy& copy);
/// Like memmove, but the crew does it if it is large.
void copy_in_host_memory(void* to, const void* from, size_t bytes);

}  // namespace shunt
