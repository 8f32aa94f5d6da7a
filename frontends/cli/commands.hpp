#pragma once

#include <optional>
#include <shunt/error.hpp>
#include <string>
#include <vector>

namespace shunt::cli {

/// The exit status is 2 for this, and 1 for any other Error.
class UsageError : public Error {
 public:
  using Error::Error;
};

void list_devices(bool json);
void tune_devices(bool quick, bool json);

struct RunRequest {
  std::optional<std::string> devices;
  std::optional<std::string> force;
  std::optional<std::string> report;  ///< empty for a table on standard error
  std::vector<std::string> command;
};

/// Ends this process as the command ended, unless that cannot be started.
[[noreturn]] void run_program(const RunRequest& request);

}  // namespace shunt::cli
