#pragma once

#include <functional>
#include <vector>

/// Work that the calling thread has handed on. Each thread's runs in its order, on one other thread, and is
/// waited for when that thread ends. `fork` waits only for what has begun.
namespace shunt::background {

/// False, with nothing done, where no thread can be had. What the work throws is dropped.
bool submit(std::function<void()> work);

/// What has ended since the last wait.
struct Ended {
  bool has_failed = false;
  /// What it has captured is let go of here, since freeing on one thread what another allocates slows both.
  std::vector<std::function<void()>> work;
};

Ended wait();

}  // namespace shunt::background
