#pragma once

#include <sys/types.h>

#include <atomic>
#include <string>
#include <vector>

#include "core/base/function_ref.hpp"

namespace shunt {

/// What a device process is started from.
struct Command {
  /// With this process's environment as it is now, less shunt's preload.
  explicit Command(std::vector<std::string> its_words);

  std::vector<std::string> words;
  std::vector<std::string> environment;
};

/// Starts the command so that the program gets no SIGCHLD from it, and never meets it in `wait`. It inherits
/// only standard error, and the two descriptors under the numbers of channel.hpp. `process` is set as soon as
/// it runs.
///
/// This closes those two, and calls `watch` with the `errno` of a failure, or 0. That is to return once the
/// process has ended.
void spawn_unseen(const Command& command, int channel, int lifeline, std::atomic<pid_t>& process,
                  FunctionRef<void(int failure)> watch);

}  // namespace shunt
