#pragma once

#include <condition_variable>
#include <functional>
#include <span>

#include "core/base/small_vector.hpp"

namespace shunt {

/// Runs tasks as soon as those that they wait for have ended. A task occupies one or more lanes, such as
/// devices, and each lane takes its tasks in the order in which they were added.
class Scheduler {
 public:
  /// Any addresses that tell them apart.
  using Lanes = SmallVector<const void*, 2>;

  /// Tasks are numbered from 0, and wait only for earlier ones. One runs on the thread of its first lane, and
  /// the first task's thread is the caller's.
  void add(const Lanes& lanes, const SmallVector<size_t, 3>& waits_for, std::function<void()> work);

  /// If one throws, no more begin, and this throws the same once those under way have ended. If no threads
  /// can be made, all run on the caller's.
  void run();

 private:
  struct Task {
    size_t thread;
    SmallVector<size_t, 3> waits_for;
    std::function<void()> work;
    bool has_ended = false;
  };
  struct Lane {
    const void* name;
    size_t latest_task;
  };

  void work(size_t thread);

  std::vector<Task> tasks_;
  std::vector<Lane> lanes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_failed_ = false;
};

}  // namespace shunt
