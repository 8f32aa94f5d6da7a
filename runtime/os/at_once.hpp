#pragma once

#include <functional>

namespace shunt {

/// Runs `task(0)` on this thread and each later one on a thread of its own, and waits for all. Throws what
/// the first to fail threw. Returns false, having run none, if the threads cannot be made.
[[nodiscard]] bool run_at_once(size_t count, const std::function<void(size_t index)>& task);

}  // namespace shunt
