#include "runtime/evaluate/background.hpp"

#include <condition_variable>
#include <deque>
#include <thread>
#include <utility>

#include "plugins/own_threads.hpp"
#include "runtime/os/process.hpp"

namespace shunt::background {
namespace {

// Each keeps its inputs alive, so a thread must not get far ahead.
constexpr size_t most_unfinished = 8;

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  bool submit(std::function<void()> work) {
    std::vector<std::function<void()>> earlier;  // destroyed after the lock is released
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return unfinished_ < most_unfinished; });
    earlier.swap(ended_.work);
    if (!has_a_thread_) {
      try {
        const MakingOwnThreads making;
        std::thread([self = shared_from_this()] { self->serve(); }).detach();
      } catch (const std::system_error&) {
        return false;
      }
    }
    has_a_thread_ = true;
    waiting_.push_back(std::move(work));
    ++unfinished_;
    changed_.notify_all();
    return true;
  }

  Ended wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return unfinished_ == 0; });
    return std::exchange(ended_, {});
  }

  const uint64_t life = process::life();

 private:
  static bool succeeds(const std::function<void()>& work) {
    // A child must not be forked with the runtime's locks taken.
    const process::Loading holds_up_fork(true);
    try {
      work();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  // The thread stays between the steps of a loop, and is gone soon after it.
  void serve() {
    process::mark_own_thread();
    std::unique_lock lock(mutex_);
    while (changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return !waiting_.empty(); })) {
      std::function<void()> work = std::exchange(waiting_.front(), nullptr);
      waiting_.pop_front();
      lock.unlock();
      const bool has_succeeded = succeeds(work);
      lock.lock();
      ended_.has_failed = ended_.has_failed || !has_succeeded;
      ended_.work.push_back(std::move(work));
      --unfinished_;
      changed_.notify_all();
    }
    has_a_thread_ = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> waiting_;
  size_t unfinished_ = 0;
  bool has_a_thread_ = false;
  Ended ended_;
};

// These two have no destructor, so they can still be read while the program exits.
thread_local Queue* own_queue = nullptr;
thread_local bool has_ended = false;

/// Null also in a child that has begun anew, where the parent's queue has no thread and may be locked.
Queue* queue_of_this_life() {
  return own_queue != nullptr && own_queue->life == process::life() ? own_queue : nullptr;
}

struct Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    wait();
    leave_an_inherited_queue();
    own_queue = nullptr;
    has_ended = true;
  }

  void leave_an_inherited_queue() {
    if (queue && queue_of_this_life() == nullptr) std::ignore = new std::shared_ptr(std::move(queue));
  }

  std::shared_ptr<Queue> queue;
};

}  // namespace

bool submit(std::function<void()> work) {
  if (has_ended || process::in_forked_child() || process::is_exiting()) return false;
  thread_local Owner owner;
  owner.leave_an_inherited_queue();
  if (!owner.queue) own_queue = (owner.queue = std::make_shared<Queue>()).get();
  return own_queue->submit(std::move(work));
}

Ended wait() {
  return queue_of_this_life() == nullptr || process::in_forked_child() ? Ended{} : own_queue->wait();
}

}  // namespace shunt::background
