#include "plugins/watchdog.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <cmath>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "plugins/own_threads.hpp"
#include "plugins/plugin.hpp"
#include "plugins/thread_state.hpp"

namespace shunt::watchdog {
namespace {

std::atomic<Seconds> timeout_seconds = INFINITY;
std::atomic<bool> was_ever_silent;
// A longer gap between two looks at the clock counts as this share of the limit.
constexpr double longest_step = 1.0 / 8;

/// Waking a thread that sleeps takes longer than many calls do.
template <class Condition>
bool comes_soon(const Condition& condition) {
  constexpr Seconds soon = 200e-6;
  for (const Stopwatch waited; !condition(); std::this_thread::yield()) {
    if (waited.elapsed() > soon) return false;
  }
  return true;
}

/// A thread that runs one task at a time.
class Runner {
 public:
  /// Gives what the task threw. Throws if it has been left behind, and is then of no more use.
  std::exception_ptr run(const std::function<void()>& task, bool is_timed) {
    state_ = thread_state;
    state_.is_shunts_own = true;
    post(&task);
    if (!comes_soon([this] { return task_ == nullptr; })) watch(is_timed);
    return std::exchange(failure_, nullptr);
  }

  void serve();

  void enter() { ++crossings_; }

  /// False if it has been left behind.
  bool leave() {
    uint64_t inside = crossings_;
    return inside != left_behind && crossings_.compare_exchange_strong(inside, inside + 1);
  }

 private:
  static constexpr uint64_t left_behind = UINT64_MAX;

  void post(const std::function<void()>* task) {
    {
      const std::lock_guard lock(mutex_);
      task_ = task;
    }
    changed_.notify_all();
  }

  void watch(bool is_timed) {
    const SignalsHeard heard;  // or a hang could not be interrupted
    const std::chrono::duration<Seconds> step(std::min(1.0, timeout() * longest_step));
    std::unique_lock lock(mutex_);
    uint64_t seen = crossings_;
    for (Timeout deadline; !changed_.wait_for(lock, step, [this] { return task_ == nullptr; });) {
      if (std::exchange(seen, crossings_) != seen || seen % 2 == 0 || !is_timed) {
        deadline = {};
        continue;
      }
      try {
        deadline.check();
      } catch (const DeviceError&) {
        if (uint64_t same = seen; crossings_.compare_exchange_strong(same, left_behind)) throw;
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<const std::function<void()>*> task_ = nullptr;
  std::atomic<uint64_t> crossings_ = 0;  ///< odd while it is inside a plugin
  ThreadState state_;
  std::exception_ptr failure_;
};

thread_local Runner* this_runner = nullptr;
thread_local bool is_unwatched = false;

void Runner::serve() {
  this_runner = this;
  const auto has_a_task = [this] { return task_ != nullptr; };
  while (true) {
    if (!comes_soon(has_a_task)) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, has_a_task);
    }
    thread_state = state_;
    try {
      (*task_)();
    } catch (const LeftBehind&) {
      return;
    } catch (...) {
      failure_ = std::current_exception();
    }
    post(nullptr);
  }
}

class IdleRunners {
 public:
  /// It outlives static destructors, as the threads do. A forked child has none of those, and starts anew.
  static IdleRunners& instance() {
    static IdleRunners* idle = [] {
      pthread_atfork(nullptr, nullptr, [] { idle = new IdleRunners; });
      return new IdleRunners;
    }();
    return *idle;
  }

  std::shared_ptr<Runner> take() {
    if (const std::lock_guard lock(mutex_); !runners_.empty()) {
      std::shared_ptr<Runner> last = std::move(runners_.back());
      runners_.pop_back();
      return last;
    }
    auto runner = std::make_shared<Runner>();
    try {
      const MakingOwnThreads making;
      std::thread([runner] { runner->serve(); }).detach();
    } catch (const std::system_error& failure) {
      throw DeviceError(SHUNT_OUT_OF_MEMORY,
                        fmt::format("no thread could be made for it: {}", failure.what()));
    }
    return runner;
  }

  void give_back(std::shared_ptr<Runner> runner) {
    const std::lock_guard lock(mutex_);
    runners_.push_back(std::move(runner));
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Runner>> runners_;
};

void run_on_a_runner(const std::function<void()>& task, bool is_timed) {
  std::shared_ptr<Runner> runner = IdleRunners::instance().take();
  const std::exception_ptr failure = runner->run(task, is_timed);
  IdleRunners::instance().give_back(std::move(runner));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void set_timeout(Seconds seconds) { timeout_seconds = seconds; }

Seconds timeout() { return timeout_seconds; }
bool has_met_a_silence() { return was_ever_silent; }

Timeout::Timeout() : limit_(timeout()) {}

Timeout::Timeout(Seconds at_most) : limit_(std::min(timeout(), at_most)) {}

void Timeout::check() {
  spent_ += std::min(std::exchange(since_last_, {}).elapsed(), limit_ * longest_step);
  if (spent_ <= limit_) return;
  was_ever_silent = true;
  throw DeviceError(SHUNT_FAILED, fmt::format("it was silent for {:g} s{}", limit_,
                                              limit_ == timeout() ? ", its SHUNT_TIMEOUT" : ""));
}

bool may_be_left_behind() { return this_runner != nullptr; }

void run(const std::function<void()>& task) {
  if (may_be_left_behind() || is_unwatched || std::isinf(timeout())) return task();
  run_on_a_runner(task, true);
}

void run_aside(const std::function<void()>& task) { run_on_a_runner(task, false); }

void run_unwatched(const std::function<void()>& task) {
  const struct Scope {
    ~Scope() { is_unwatched = before; }
    bool before = std::exchange(is_unwatched, true);
  } scope;
  task();
}

void enter_plugin() noexcept {
  if (this_runner != nullptr) this_runner->enter();
}

void leave_plugin(bool call_succeeded) {
  if (this_runner != nullptr && !this_runner->leave()) throw LeftBehind{call_succeeded};
}

}  // namespace shunt::watchdog
