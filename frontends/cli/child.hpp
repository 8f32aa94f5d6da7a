#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt::cli {

/// Replaces this process with the command. Throws Error if it cannot be started.
[[noreturn]] void become(const std::vector<std::string>& command);

/// Is given the child's id, and gives the time after which it wants to be called again.
using Watcher = std::function<Seconds(pid_t child)>;

/// Runs the command, passes signals on to it, and returns its wait status. Throws Error if it cannot be
/// started. Signals stay blocked afterwards, so that none cuts a report short.
int supervise(const std::vector<std::string>& command, const Watcher& watcher = {});

/// Exits with the same code, or dies of the same signal.
[[noreturn]] void end_like(int wait_status);

}  // namespace shunt::cli
