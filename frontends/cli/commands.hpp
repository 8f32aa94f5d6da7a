#pragma once

#include <optional>
#include <shunt/error.hpp>
#include <string>
#include <vector>

#include "core/settings/options.hpp"

namespace shunt::cli {

/// The exit status is 2 for this, and 1 for any other Error.
class UsageError : public Error {
 public:
  using Error::Error;
};

// For these two, a bad setting is wrong usage. Only the second sets the runtime up.
Options options_from_environment();
void configure_from_environment();

void list_devices(bool json, bool with_topology);
/// What `list_devices` prints.
std::string device_list(bool json, bool with_topology = false);

struct TuneCommand {
  bool quick = false;
  bool json = false;
  std::optional<double> budget_seconds;
  std::vector<std::string> command;
};
void tune_devices(const TuneCommand& request);

/// An empty name is standard output.
void export_profile(const std::string& file);
void import_profile(const std::string& file);

void show_cache(bool clears, bool json);

struct RunRequest {
  std::optional<std::string> devices;
  std::optional<std::string> force;
  std::optional<std::string> report;  ///< empty for a table on standard error
  std::optional<std::string> trace;
  std::optional<std::string> what_if;
  std::vector<std::string> command;
};

/// Ends this process as the command ended, unless that cannot be started.
[[noreturn]] void run_program(const RunRequest& request);

}  // namespace shunt::cli
