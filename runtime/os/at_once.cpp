#include "runtime/os/at_once.hpp"

#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "plugins/own_threads.hpp"
#include "runtime/os/process.hpp"

namespace shunt {

bool run_at_once(size_t count, const std::function<void(size_t index)>& task) {
  std::mutex mutex;
  std::exception_ptr first_failure;
  const auto run = [&](size_t index) {
    try {
      task(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!first_failure) first_failure = std::current_exception();
    }
  };
  std::promise<bool> all_were_made;
  const std::shared_future<bool> may_begin = all_were_made.get_future();
  std::vector<std::jthread> threads;
  threads.reserve(count);
  try {
    const MakingOwnThreads making;
    for (size_t index = 1; index < count; ++index) {
      threads.emplace_back([&run, may_begin, index] {
        process::mark_own_thread();
        if (may_begin.get()) run(index);
      });
    }
  } catch (const std::exception&) {
    all_were_made.set_value(false);
    return false;
  }
  all_were_made.set_value(true);
  run(0);
  threads.clear();
  if (first_failure) std::rethrow_exception(first_failure);
  return true;
}

}  // namespace shunt
