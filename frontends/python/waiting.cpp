#include "frontends/python/waiting.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <shunt/runtime.hpp>
#include <thread>
#include <utility>

#include "frontends/python/objects.hpp"

namespace shunt::python {
namespace {

using namespace std::chrono_literals;

struct Job {
  void run() noexcept {
    try {
      const std::optional<Placement> placement =
          devices ? std::make_optional<Placement>(*devices) : std::nullopt;
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    // The arrays that it holds could otherwise not be overwritten by the next statement.
    work = nullptr;
  }

  std::function<void()> work;
  std::optional<std::string> devices = forced_devices();
  std::exception_ptr failure;
  std::atomic<bool> is_done = false;
};

class WithoutTheGil {
 public:
  WithoutTheGil() = default;
  WithoutTheGil(const WithoutTheGil&) = delete;
  WithoutTheGil& operator=(const WithoutTheGil&) = delete;
  // While Python shuts down, taking the GIL ends a daemon thread by unwinding its stack.
  ~WithoutTheGil() noexcept(false) { PyEval_RestoreThread(state_); }

 private:
  CalledByPython called_{false};
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Does the main thread's work, so that that one is free to handle signals.
class Worker {
 public:
  static Worker& instance() {
    static Worker* own = nullptr;
    [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { own = nullptr; });
    if (own == nullptr) own = new Worker;
    return *own;
  }

  void add(std::shared_ptr<Job> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    has_jobs_ = true;
    changed_.notify_all();
  }

  void wait_a_while(const Job& job, bool is_first_wait) {
    wait_until(job.is_done, is_first_wait ? 2ms : 0ms, 20ms);
  }

 private:
  Worker() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const std::shared_ptr<void> restore(nullptr,
                                        [&](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    std::thread(&Worker::serve, this).detach();
  }

  // Waking takes tens of microseconds, which would show beside a short job, or the statements between two.
  void wait_until(const std::atomic<bool>& holds, std::chrono::microseconds spin,
                  std::chrono::milliseconds longest) {
    const auto end_of_spin = std::chrono::steady_clock::now() + spin;
    while (!holds && std::chrono::steady_clock::now() < end_of_spin) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest, [&] { return holds.load(); });
  }

  [[noreturn]] void serve() {
    while (true) {
      while (!has_jobs_) wait_until(has_jobs_, 100us, 1h);
      std::unique_lock lock(mutex_);
      const std::shared_ptr<Job> job = std::move(jobs_.front());
      jobs_.pop_front();
      has_jobs_ = !jobs_.empty();
      lock.unlock();
      job->run();
      lock.lock();
      job->is_done = true;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> jobs_;
  std::atomic<bool> has_jobs_ = false;
};

struct Due {
  std::function<void()> release;
  Due* next;
};
std::atomic<Due*> due;

}  // namespace

void wait_to_the_end(const std::function<void()>& work) {
  Job job{work};
  {
    const WithoutTheGil released;
    job.run();
  }
  release_what_is_due();
  if (job.failure) std::rethrow_exception(job.failure);
}

void wait_for(std::function<void()> work) {
  if (!is_called_by_python) return work();
  thread_local const bool handles_signals = gettid() == getpid();
  if (!handles_signals) return wait_to_the_end(work);
  const auto job = std::make_shared<Job>();
  job->work = std::move(work);
  Worker& worker = Worker::instance();
  worker.add(job);
  const CalledByPython in_a_signal_handler(false);
  for (bool is_first_wait = true; !job->is_done; is_first_wait = false) {
    if (PyErr_CheckSignals() != 0) throw Raised{};
    const WithoutTheGil released;
    worker.wait_a_while(*job, is_first_wait);
  }
  release_what_is_due();
  if (job->failure) std::rethrow_exception(job->failure);
}

std::optional<std::string>& forced_devices() {
  thread_local std::optional<std::string> devices;
  return devices;
}

// A thread that took the GIL here might hold a lock that the GIL's owner is waiting for.
std::shared_ptr<void> owner_that_calls(std::function<void()> release) {
  return std::shared_ptr<Due>(new Due{std::move(release), nullptr}, [](Due* entry) {
    entry->next = due;
    while (!due.compare_exchange_weak(entry->next, entry)) continue;
  });
}

void release_what_is_due() {
  if (due == nullptr) return;
  for (std::unique_ptr<Due> entry(due.exchange(nullptr)); entry; entry.reset(entry->next)) entry->release();
}

}  // namespace shunt::python
