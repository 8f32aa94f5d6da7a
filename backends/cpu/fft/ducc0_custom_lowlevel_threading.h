// DUCC asks for a header of this name, when its threads are to be someone else's.
#pragma once

#include <condition_variable>
#include <mutex>

namespace ducc0::detail_threading {

using Mutex = std::mutex;
using UniqueLock = std::unique_lock<std::mutex>;
using LockGuard = std::lock_guard<std::mutex>;
using CondVar = std::condition_variable;

/// DUCC sets it while a thread is in one of its tasks.
inline thread_local bool in_parallel_region = false;

}  // namespace ducc0::detail_threading
