#pragma once

#include <functional>
#include <future>
#include <string>

#include "core/base/seconds.hpp"

/// Keeps shunt's drivers and threads out of the way of fork and exit.
namespace shunt::process {

/// Installs the fork and exit handlers, once.
void watch();

/// Makes `begin_exit` the first thing that the main thread's `exit` does. On other threads it does nothing.
void watch_main_thread();

/// Drivers are unusable in a child forked after `watch`, and unreliable once exit has begun.
bool in_forked_child();
bool is_exiting();
Seconds time_spent_exiting();

/// Waits for the work that is in flight. Runs by itself at exit.
void begin_exit();

/// Work on a device, which exit waits for. It is false, and must not be done, where drivers are unusable.
class DeviceWork {
 public:
  DeviceWork();
  DeviceWork(const DeviceWork&) = delete;
  DeviceWork& operator=(const DeviceWork&) = delete;
  ~DeviceWork();
  explicit operator bool() const { return allowed_; }
  /// Throws an Error, in the name of `function`, if it is false.
  void require(const char* function) const;

 private:
  bool allowed_ = false;
};

/// Work that may load a library, which fork waits for: a child made in the middle of `dlopen` inherits a
/// broken loader.
class Loading {
 public:
  /// With a fork waiting, it begins only on one of shunt's threads, since the work under way may need it. The
  /// start of new work is never needed so.
  explicit Loading(bool is_new_work = false);
  Loading(const Loading&) = delete;
  Loading& operator=(const Loading&) = delete;
  ~Loading();

 private:
  bool counted_ = false;
};

/// Runs `start` as Loading, and keeps the program's signals to itself.
void start_driver(const std::function<void()>& start);

/// Exit handlers run last-in first-out. Call this after a driver has loaded more libraries, to stay ahead of
/// theirs.
void renew_exit_handler();

/// A routine that a plugin calls on one of shunt's threads is part of a call that has been planned already.
void mark_own_thread();
bool is_own_thread();

/// Runs the task on a thread of its own, which exit waits for. The future is ready when the task has ended or
/// could not begin. What the task throws is logged.
std::shared_future<void> in_background(std::function<void()> task);

/// Since the process was made, to a hundredth of a second. 0 if that cannot be found out.
Seconds age();

/// The `lib` folder of the tree that this code was loaded from.
std::string library_folder();

}  // namespace shunt::process
