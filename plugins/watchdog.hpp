#pragma once

#include <functional>

#include "core/base/stopwatch.hpp"

/// A call into a plugin may never return, and nothing can interrupt it. So it is made on a thread that can be
/// left behind.
namespace shunt::watchdog {

/// For the whole process. It may be infinite, as it is at first.
void set_timeout(Seconds seconds);
Seconds timeout();
/// Whether any wait in this process has run out.
bool has_met_a_silence();

/// Measures a silence. Time for which the process was stopped or the machine asleep hardly counts.
class Timeout {
 public:
  Timeout();
  /// With a limit of its own, if that is the shorter.
  explicit Timeout(Seconds at_most);

  /// Throws a DeviceError once the silence has outlasted the timeout. Call it several times within that.
  void check();

 private:
  Seconds limit_;
  Seconds spent_ = 0;
  Stopwatch since_last_;
};

/// Runs the task on another thread, and passes on what it throws. Throws a DeviceError if it stays in one
/// call of a plugin for longer than the timeout. Within a task, it runs the task at once.
void run(const std::function<void()>& task);

/// Runs the task on another thread, for as long as it takes.
void run_aside(const std::function<void()>& task);

/// Runs the task, and whatever it passes to `run`, on this thread. For calls that are known to return.
void run_unwatched(const std::function<void()>& task);

/// Whether this thread is one that `run` has made.
bool may_be_left_behind();

/// Ends a task whose call has returned after all. Whoever ran the task is gone, so neither the call's
/// arguments nor the destructors on the way out may refer to what that one owned.
struct LeftBehind {
  bool call_succeeded;
};

/// These enclose a call of a plugin. The second may throw LeftBehind.
void enter_plugin() noexcept;
void leave_plugin(bool call_succeeded);

}  // namespace shunt::watchdog
