#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "core/base/seconds.hpp"

namespace shunt {
class Plugin;
}

/// Keeps shunt's drivers and threads out of the way of fork and exit.
namespace shunt::process {

/// Says that the program did not ask for shunt: the preload has brought it in.
void mark_preloaded();
bool is_preloaded();

/// If no driver is in this process and the program holds nothing of the runtime's, a forked child can leave
/// all that it has inherited alone, locks included, and make a runtime of its own. Each such child has the
/// next life.
void let_children_begin_anew(bool they_may);
uint64_t life();

/// The one `T` of this life. It is never destroyed, so it can still be used while the program exits.
template <class T>
T& own() {
  struct Slot {
    uint64_t its_life;
    T value{};
  };
  static constinit std::atomic<Slot*> latest = nullptr;
  Slot* known = latest;
  if (known != nullptr && known->its_life == life()) return known->value;
  std::unique_ptr<Slot> made(new Slot{life()});
  return (latest.compare_exchange_strong(known, made.get()) ? made.release() : known)->value;
}

/// Installs the fork and exit handlers, once.
void watch();

/// Makes `begin_exit` the first thing that the main thread's `exit` does. On other threads it does nothing.
void watch_main_thread();

/// For when `main` has ended in `pthread_exit`.
void end_with_the_programs_threads();

/// Drivers are unusable in a child forked after `watch`, unless it has begun anew, and unreliable once exit
/// has begun.
bool in_forked_child();
/// A fork that was under way when this library loaded runs none of its handlers.
void notice_an_unannounced_fork();
bool is_exiting();
Seconds time_spent_exiting();

/// Waits for the work that is in flight, but for none in a device process. Runs by itself at exit.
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

/// Without this, a short program would measure its devices in every run and never store a profile.
inline constexpr Seconds grace_for_measuring = 2;

/// Work that exit waits for even if a signal handler has called it.
class HoldOnExit {
 public:
  enum class For {
    measuring,  ///< device processes are left that much time
    a_routine,  ///< OpenBLAS frees its buffers at exit, even under a routine
  };

  explicit HoldOnExit(For what);
  HoldOnExit(const HoldOnExit&) = delete;
  HoldOnExit& operator=(const HoldOnExit&) = delete;
  ~HoldOnExit() { --count_; }

 private:
  std::atomic<int>& count_;
};

/// Work that may load a library, which fork waits for: a child made in the middle of `dlopen` inherits a
/// broken loader.
class Loading {
 public:
  /// With a fork waiting, it begins only on one of shunt's threads, since the work under way may need it. The
  /// start of new work is never needed so.
  explicit Loading(bool is_new_work = false);
  /// With a fork waiting, this one is refused. It is for a thread that holds what the work under way may
  /// need.
  explicit Loading(std::try_to_lock_t /*tag*/);
  Loading(const Loading&) = delete;
  Loading& operator=(const Loading&) = delete;
  ~Loading();

  [[nodiscard]] bool is_refused() const { return is_refused_; }

 private:
  bool counted_ = false;
  bool is_refused_ = false;
};

/// For a plugin in this process, runs `start` as Loading, and keeps the program's signals to itself.
void start_driver(const Plugin& plugin, const std::function<void()>& start);

/// The handlers before an exit or a fork run last-in first-out. Call this after a driver has loaded more
/// libraries, to stay ahead of theirs. Those may stop the very work that shunt's wait for. End any
/// `Loading` first: before glibc 2.36, this waits for a fork that is under way.
void renew_handlers();

/// A routine that a plugin calls on one of shunt's threads is part of a call that has been planned already.
void mark_own_thread();
bool is_own_thread();

/// Runs the task on a thread of its own, which exit waits for. The future is ready when the task has ended or
/// could not begin. What the task throws is logged. A program may close descriptors that it does not know, so
/// the task hides its own if no driver of this process needs them.
std::shared_future<void> in_background(std::function<void()> task, bool hides_descriptors = false);

/// Since the process was made, to a hundredth of a second. 0 if that cannot be found out.
Seconds age();

/// The `lib` folder of the tree that this code was loaded from.
std::string library_folder();

}  // namespace shunt::process
