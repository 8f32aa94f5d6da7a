#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "core/text.hpp"
#include "frontends/cli/child.hpp"
#include "frontends/cli/commands.hpp"
#include "runtime/process.hpp"
#include "runtime/report.hpp"
#include "runtime/runtime.hpp"
#include "runtime/selection.hpp"

namespace shunt::cli {
namespace {

namespace fs = std::filesystem;

enum class End { front, back };

void add_to_list(const char* variable, const std::string& entry, End end) {
  const char* before = std::getenv(variable);
  const std::string rest = before == nullptr ? "" : before;
  const std::string joined = end == End::front ? entry + ":" + rest : rest + ":" + entry;
  setenv(variable, rest.empty() ? entry.c_str() : joined.c_str(), 1);
}

void add_preload() {
  const std::string folder = process::library_folder();
  const std::string path = folder + "/" SHUNT_PRELOAD_LIBRARY;
  if (!fs::exists(path)) throw Error(fmt::format("{} is missing. Install shunt again", path));
  if (folder.find_first_of(":;") != std::string::npos) {
    throw Error(fmt::format(
        "the loader cannot take a folder with ':' or ';' in its name. Move shunt out of {}", folder));
  }
  // LD_PRELOAD is split at spaces too, but LD_LIBRARY_PATH is not.
  const bool has_space = folder.find(' ') != std::string::npos;
  if (has_space) add_to_list("LD_LIBRARY_PATH", folder, End::back);
  add_to_list("LD_PRELOAD", has_space ? SHUNT_PRELOAD_LIBRARY : path, End::front);
  // A program built with AddressSanitizer refuses to start behind any preload. This one intercepts nothing of
  // its.
  add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", End::front);
}

void check_devices(const Options& options) {
  if (options.devices.empty() && options.force.empty()) return;
  // It is never destroyed, because a driver that it starts may still be using it.
  check_device_lists(*new Inventory(options), options);
}

/// A bad flag is wrong usage. A bad variable may be a leftover that has nothing to do with this command, so
/// it costs only the acceleration. Gives nothing in that case.
std::optional<Options> checked_options(const RunRequest& request) {
  Options from_flags;
  try {
    from_flags.devices = parse_device_list("--devices", request.devices.value_or(""));
    from_flags.force = parse_device_list("--force", request.force.value_or(""));
  } catch (const Error& failure) {
    throw UsageError(failure.what());
  }
  if (request.devices) setenv("SHUNT_DEVICES", request.devices->c_str(), 1);
  if (request.force) setenv("SHUNT_FORCE", request.force->c_str(), 1);
  try {
    Options options = parse_settings(settings_from_environment());
    if (request.devices) options.devices = from_flags.devices;
    if (request.force) options.force = from_flags.force;
    set_log_level(options.log);
    check_devices(options);
    return options;
  } catch (const Error& failure) {
    if (std::string_view(failure.what()).starts_with("--")) throw UsageError(failure.what());
    log_line(LogLevel::warning,
             fmt::format("{}. The program goes on unaccelerated.", without_full_stop(failure.what())));
    return std::nullopt;
  }
}

/// A private folder for the ledgers of the program's processes.
class LedgerFolder {
 public:
  LedgerFolder() {
    const std::array<const char*, 3> places{"/dev/shm", std::getenv("TMPDIR"), "/tmp"};
    for (const char* place : places) {
      if (place == nullptr || place[0] != '/') continue;
      path_ = std::string(place) + "/shunt-XXXXXX";
      if (mkdtemp(path_.data()) != nullptr) return;
    }
    throw Error("--report needs a temporary folder, and none can be written. Set TMPDIR");
  }
  LedgerFolder(const LedgerFolder&) = delete;
  LedgerFolder& operator=(const LedgerFolder&) = delete;
  ~LedgerFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Finding this out after the program's night of work would be too late.
void check_writable(const std::string& file) {
  std::error_code unknown;
  const bool existed = fs::exists(file, unknown);
  if (existed && fs::is_fifo(file, unknown)) return;  // opening it would end its reader
  if (!std::ofstream(file, std::ios::app)) {
    throw Error(
        fmt::format("cannot write the report to {}: {}", file, std::generic_category().message(errno)));
  }
  if (!existed) fs::remove(file, unknown);
}

/// An empty name stands for the table on standard error.
int run_with_report(const std::vector<std::string>& command, const std::vector<std::string>& files) {
  const LedgerFolder folder;
  setenv(ledger_folder_variable, folder.path().c_str(), 1);
  const Stopwatch stopwatch;
  const int status = supervise(command);
  const Report report = merge_ledgers_in(folder.path(), stopwatch.elapsed());
  bool prints_table = false;
  for (const std::string& file : files) {
    try {
      prints_table = prints_table || file.empty();
      if (!file.empty()) write_report(report, file);
    } catch (const Error& failure) {
      log_line(LogLevel::error, failure.what());
      prints_table = true;
    }
  }
  if (prints_table) std::fputs(("\n" + to_table(report)).c_str(), stderr);
  return status;
}

std::vector<std::string> report_files(const RunRequest& request, const Options& options) {
  std::vector<std::string> files;
  if (request.report) {
    files.push_back(parse_settings({.report = *request.report}).report);
    if (!files.back().empty()) check_writable(files.back());
  }
  if (!options.report.empty()) files.push_back(options.report);
  return files;
}

}  // namespace

void run_program(const RunRequest& request) {
  const std::optional<Options> options = checked_options(request);
  if (!options) {
    // An earlier run's report must not pass for this one's.
    if (!request.report.value_or("").empty()) write_report({}, report_files(request, {}).front());
    become(request.command);
  }
  add_preload();
  // Otherwise each of the program's processes would write its own report over the others'.
  unsetenv("SHUNT_REPORT");
  const std::vector<std::string> files = report_files(request, *options);
  if (files.empty()) become(request.command);
  end_like(run_with_report(request.command, files));
}

}  // namespace shunt::cli
