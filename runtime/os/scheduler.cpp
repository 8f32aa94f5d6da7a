#include "runtime/os/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "runtime/os/at_once.hpp"
#include "runtime/os/process.hpp"

namespace shunt {

void Scheduler::add(const Lanes& lanes, const SmallVector<size_t, 3>& waits_for, std::function<void()> work) {
  const size_t number = tasks_.size();
  Task& task = tasks_.emplace_back(Task{0, waits_for, std::move(work)});
  for (const void* name : lanes) {
    auto lane = std::ranges::find(lanes_, name, &Lane::name);
    if (lane == lanes_.end()) lane = lanes_.insert(lane, {name, number});
    if (name == lanes.front()) task.thread = static_cast<size_t>(lane - lanes_.begin());
    if (lane->latest_task != number) task.waits_for.push_back(std::exchange(lane->latest_task, number));
  }
}

void Scheduler::work(size_t thread) {
  std::unique_lock lock(mutex_);
  for (Task& task : tasks_) {
    if (task.thread != thread) continue;
    changed_.wait(lock, [&] {
      return has_failed_ ||
             std::ranges::all_of(task.waits_for, [&](size_t each) { return tasks_[each].has_ended; });
    });
    if (has_failed_) return;
    lock.unlock();
    try {
      task.work();
    } catch (...) {
      lock.lock();
      has_failed_ = true;
      changed_.notify_all();
      throw;
    }
    lock.lock();
    task.has_ended = true;
    changed_.notify_all();
  }
}

void Scheduler::run() {
  if (!process::in_forked_child() && run_at_once(lanes_.size(), [&](size_t thread) { work(thread); })) return;
  for (const Task& task : tasks_) task.work();
}

}  // namespace shunt
