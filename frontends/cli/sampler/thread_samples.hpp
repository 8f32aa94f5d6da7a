#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "runtime/os/descriptor.hpp"

namespace shunt::cli {

/// Has the kernel note where another process's thread is, at intervals of its time on a core. The thread gets
/// no signal and no descriptor, and is never stopped.
class ThreadSamples {
 public:
  explicit ThreadSamples(pid_t thread);
  ThreadSamples(const ThreadSamples&) = delete;
  ThreadSamples& operator=(const ThreadSamples&) = delete;
  ~ThreadSamples();

  /// The `errno` for which there will be no samples, or 0.
  [[nodiscard]] int failure() const { return failure_; }
  /// The addresses since the last call.
  std::vector<uint64_t> take();
  /// How many more there would have been so far, if users could sample the kernel.
  [[nodiscard]] uint64_t count_in_the_kernel() const;

 private:
  Descriptor event_;
  perf_event_mmap_page* page_ = nullptr;
  int failure_ = 0;
  uint64_t count_ = 0;
};

}  // namespace shunt::cli
