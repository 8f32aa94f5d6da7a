#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/seconds.hpp"
#include "runtime/os/descriptor.hpp"

namespace shunt::cli {

/// Has the kernel note where another process's thread is, at intervals of its time on a core. The thread gets
/// no signal and no descriptor, and is never stopped.
class ThreadSamples {
 public:
  explicit ThreadSamples(pid_t thread) : thread_(thread) { start(); }
  ThreadSamples(const ThreadSamples&) = delete;
  ThreadSamples& operator=(const ThreadSamples&) = delete;
  ~ThreadSamples() { stop(); }

  /// The `errno` for which there will be no samples, or 0.
  [[nodiscard]] int failure() const { return failure_; }
  /// The addresses since the last call. `now` is on any steady clock.
  std::vector<uint64_t> take(Seconds now);
  /// How many more there would have been since the last call, if users could sample the kernel.
  uint64_t take_count_in_the_kernel();
  /// The samples pause after the thread has often left its core, since each time costs it more with them.
  [[nodiscard]] bool is_paused() const { return is_paused_; }

 private:
  void start();
  void stop();
  void pace(Seconds now);
  void count_the_kernel();

  pid_t thread_;
  std::optional<Descriptor> event_;
  perf_event_mmap_page* page_ = nullptr;
  int failure_ = 0;
  uint64_t count_ = 0;  ///< since the last start, those in the kernel included
  uint64_t in_the_kernel_ = 0;
  uint64_t switches_ = 0;
  Seconds repaid_at_ = 0;
  bool is_paused_ = false;
};

}  // namespace shunt::cli
