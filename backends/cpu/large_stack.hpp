#pragma once

#include <cstddef>
#include <functional>

namespace shunt::cpu {

/// Calls `run` with at least so much stack: on this thread if it has that left, or else on one of its own.
void run_with_stack(size_t bytes, const std::function<void()>& run);

}  // namespace shunt::cpu
