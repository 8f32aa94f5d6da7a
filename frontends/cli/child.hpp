#pragma once

#include <string>
#include <vector>

namespace shunt::cli {

/// Replaces this process with the command. Throws Error if it cannot be started.
[[noreturn]] void become(const std::vector<std::string>& command);

/// Runs the command, passes signals on to it, and returns its wait status. Throws Error if it cannot be
/// started.
int supervise(const std::vector<std::string>& command);

/// Exits with the same code, or dies of the same signal.
[[noreturn]] void end_like(int wait_status);

}  // namespace shunt::cli
