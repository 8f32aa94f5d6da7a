#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/base/text.hpp"
#include "frontends/cli/child.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/preload.hpp"
#include "frontends/cli/sampler/sampler.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/machine_files.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/rank_cores.hpp"
#include "runtime/report/report.hpp"

namespace shunt::cli {
namespace {

namespace fs = std::filesystem;

void check_devices(Options options, const RunRequest& request) {
  if (options.devices.empty() && options.force.empty()) return;
  options.isolates = true;  // this process is to become the program
  Inventory inventory(options);
  for (const auto& [check, is_a_flag] : {std::pair(&check_allowed_devices, request.devices.has_value()),
                                         std::pair(&check_forced_devices, request.force.has_value())}) {
    try {
      check(inventory, options);
    } catch (const Error& failure) {
      if (is_a_flag) throw UsageError(failure.what());
      throw;
    }
  }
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
    const Settings settings = settings_from_environment();
    // The program may change its folder before it loads the runtime, or starts a worker.
    if (!settings.plugin_path.empty()) setenv("SHUNT_PLUGIN_PATH", settings.plugin_path.c_str(), 1);
    if (!settings.cache_dir.empty()) setenv("SHUNT_CACHE_DIR", settings.cache_dir.c_str(), 1);
    Options options = parse_settings(settings);
    if (request.devices) options.devices = from_flags.devices;
    if (request.force) options.force = from_flags.force;
    set_log_level(options.log);
    check_devices(options, request);
    return options;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& failure) {
    log_line(LogLevel::warning,
             fmt::format("{}. The program goes on unaccelerated.", without_full_stop(failure.what())));
    return std::nullopt;
  }
}

// Finding this out after the program's night of work would be too late.
void check_writable(const std::string& file, const char* what) {
  std::error_code unknown;
  const bool existed = fs::exists(file, unknown);
  if (existed && fs::is_fifo(file, unknown)) return;  // opening it would end its reader
  if (!std::ofstream(file, std::ios::app)) {
    throw Error(
        fmt::format("cannot write the {} to {}: {}", what, file, std::generic_category().message(errno)));
  }
  if (!existed) fs::remove(fs::canonical(file, unknown), unknown);  // not the link that may lead to it
}

/// What is to be told of the run.
struct Outputs {
  Outputs(const RunRequest& request, const Options& options) : what_if(request.what_if.value_or("")) {
    prints_table = request.report && request.report->empty();
    if (!request.report.value_or("").empty())
      check_writable(reports.emplace_back(file_for_this_rank(absolute_path(*request.report))), "report");
    if (request.trace && request.trace->empty())
      throw UsageError("--trace needs a file, as in --trace trace.json");
    if (request.trace)
      check_writable(traces.emplace_back(file_for_this_rank(absolute_path(*request.trace))), "trace");
    if (request.trace && !reports.empty() && reports[0] == traces[0])
      throw UsageError("--report and --trace name the same file");
    if (!options.report.empty()) reports.push_back(file_for_this_rank(options.report));
    if (!options.trace.empty()) traces.push_back(file_for_this_rank(options.trace));
    if (request.what_if && what_if.empty()) throw UsageError("--what-if needs a profile");
    if (!request.what_if) return;
    const std::string profile = machine_file_for(what_if);
    if (std::ranges::count(reports, profile) + std::ranges::count(traces, profile) > 0)
      throw UsageError("the report or the trace would replace the profile " + profile);
    machine = write_machine(load_machine(profile));
  }

  [[nodiscard]] bool any() const {
    return prints_table || !reports.empty() || !traces.empty() || !what_if.empty();
  }

  /// False if a report could not be written.
  [[nodiscard]] bool write(const Findings& findings) const {
    const auto write_all = [&](const std::vector<std::string>& files, const auto& write_one) {
      bool all_were_written = true;
      for (const std::string& file : files) {
        try {
          write_one(findings, file);
        } catch (const Error& failure) {
          log_line(LogLevel::error, failure.what());
          all_were_written = false;
        }
      }
      return all_were_written;
    };
    write_all(traces, write_trace);
    return write_all(reports, write_report);
  }

  bool prints_table = false;
  std::vector<std::string> reports;
  std::vector<std::string> traces;
  std::string what_if;
  std::string machine;  ///< the text of that profile
};

int run_and_tell(const std::vector<std::string>& command, const Outputs& outputs) {
  const Mailbox mailbox;
  const std::string report_counters = mailbox.add_folder(report_counters_folder_variable);
  const bool wants_spans =
      !outputs.traces.empty() || !outputs.what_if.empty() || std::ranges::any_of(outputs.reports, is_a_page);
  const std::string spans = wants_spans ? mailbox.add_file(spans_file_variable) : "";
  if (!outputs.what_if.empty()) std::ignore = mailbox.add_file(what_if_variable, outputs.machine);
  std::optional<Sampler> sampler;
  if (outputs.prints_table || !outputs.reports.empty()) sampler.emplace();
  const Stopwatch stopwatch;
  const int status =
      supervise(command, sampler ? [&](pid_t child) { return sampler->look(child); } : Watcher());
  Findings findings = merge_report_counters_in(report_counters, stopwatch.elapsed(), outputs.what_if);
  if (sampler) findings.breakdown = sampler->finish();
  findings.spans = timeline::spans_in(spans);
  if (findings.what_if) findings.what_if->overlap_seconds = timeline::overlap_of(findings.spans);
  if (!outputs.write(findings) || outputs.prints_table)
    std::fputs(("\n" + to_table(findings)).c_str(), stderr);
  if (findings.what_if) std::fputs(("\n" + to_table(*findings.what_if, findings.report)).c_str(), stderr);
  return status;
}

}  // namespace

void run_program(const RunRequest& request) {
  const std::optional<Options> options = checked_options(request);
  const Outputs outputs(request, options.value_or(Options{}));
  if (!options) {
    std::ignore = outputs.write({});  // an earlier run's files must not pass for this one's
    become(request.command);
  }
  keep_to_share_of_cores(options->local_rank);
  add_preload();
  // Otherwise each of the program's processes would write its own over the others'.
  unsetenv("SHUNT_REPORT");
  unsetenv("SHUNT_TRACE");
  if (outputs.any()) end_like(run_and_tell(request.command, outputs));
  // The first process of a container would inherit its workers' device processes, and meet them in `wait`.
  if (getpid() == 1) end_like(supervise(request.command));
  become(request.command);
}

}  // namespace shunt::cli
