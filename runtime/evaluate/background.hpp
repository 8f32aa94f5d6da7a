#pragma once

#include <functional>

/// Work that the calling thread has handed on. Each thread's runs in its order, on one other thread, and is
/// waited for when that thread ends, and by `fork`.
namespace shunt::background {

/// False, with nothing done, where no thread can be had. What the work throws is dropped.
bool submit(std::function<void()> work);

/// False if some of the work has thrown since the last wait.
bool wait();

}  // namespace shunt::background
