#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <shunt/runtime.hpp>

#include "core/base/text.hpp"
#include "frontends/cli/child.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/preload.hpp"
#include "frontends/cli/profile_changes.hpp"
#include "plugins/own_threads.hpp"
#include "runtime/inventory/selection.hpp"
#include "runtime/os/core_use.hpp"
#include "runtime/place/crossovers.hpp"
#include "runtime/tune/tuner.hpp"

namespace shunt::cli {
namespace {

using Json = nlohmann::ordered_json;

/// One line on standard error, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (is_seen_) std::fputs(clear_line, stderr);
  }

  void show(double fraction, const std::string& doing) {
    constexpr size_t cells = 24;
    done_ = std::clamp(fraction, done_, 1.0);
    const std::string filled(static_cast<size_t>(done_ * cells), '#');
    if (is_seen_) {
      fmt::print(stderr, "{}[{:{}}] {:3.0f}% {:.46}", clear_line, filled, cells, 100 * done_,
                 printable(doing));
    }
  }

 private:
  static constexpr const char* clear_line = "\r\033[K";
  bool is_seen_ = isatty(STDERR_FILENO) != 0;
  double done_ = 0;
};

std::vector<KernelGraph> kernels_of(const TuneCommand& request) {
  const Mailbox mailbox;
  const std::string file = mailbox.add_file(kernels_file_variable);
  add_preload();
  // What the command prints must not get into the JSON.
  const int own_output = request.json ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
  if (own_output >= 0) dup2(STDERR_FILENO, STDOUT_FILENO);
  sigset_t mask_before;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask_before);
  const int status = supervise(request.command);
  pthread_sigmask(SIG_SETMASK, &mask_before, nullptr);
  if (own_output >= 0) dup2(own_output, STDOUT_FILENO);
  if (WIFSIGNALED(status))
    throw Error(fmt::format("the command died of signal {}, so nothing was tuned", WTERMSIG(status)));
  if (status != 0)
    throw Error(fmt::format("the command ended with status {}, so nothing was tuned", WEXITSTATUS(status)));
  return KernelLog::read(file);
}

std::vector<std::pair<std::string, Crossover>> all_crossovers(Runtime& runtime) {
  std::vector<std::pair<std::string, Crossover>> all;
  const std::shared_ptr<const DeviceProfile> cpu = runtime.inventory().cpu().profile();
  for (const Device* device : usable_devices(runtime.inventory(), *runtime.options())) {
    if (!cpu || device->on_host() || !device->profile()) continue;
    const auto room = static_cast<double>(runtime.options()->memory_limit.of(device->memory_bytes()));
    for (const Crossover& each : crossovers_of(*cpu, *device->profile(), room))
      all.emplace_back(device->id(), each);
  }
  return all;
}

void print_json(const std::vector<Tuned>& results, const std::optional<ProfileChanges>& changes) {
  Json json = Json::parse(device_list(true));
  json["tuned"] = json["crossovers"] = Json::array();
  for (const auto& [device, work, before, after, note] : results) {
    json["tuned"].push_back({{"device", device},
                             {"work", work},
                             {"before_seconds", before},
                             {"after_seconds", after},
                             {"note", note}});
  }
  for (const auto& [device, each] : all_crossovers(Runtime::instance())) {
    json["crossovers"].push_back(
        {{"device", device}, {"work", each.work}, {"size", each.size > 0 ? Json(each.size) : Json()}});
  }
  if (changes) {
    json["stored"] = {
        {"folder", changes->folder}, {"devices", changes->stored}, {"new", changes->first_measured}};
    json["changes"] = Json::array();
    for (const auto& [device, figure, unit, before, after] : changes->figures) {
      json["changes"].push_back(
          {{"device", device}, {"figure", figure}, {"unit", unit}, {"before", before}, {"after", after}});
    }
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_tables(const std::vector<Tuned>& results, const std::optional<ProfileChanges>& stored) {
  fmt::print("{}", device_list(false));
  const auto time_or_dash = [](Seconds seconds) { return seconds > 0 ? format_seconds(seconds) : "-"; };
  Table changes{{"device", "work", "before", "after", ""}};
  for (const auto& [device, work, before, after, note] : results)
    changes.push_back({device, work, time_or_dash(before), time_or_dash(after), note});
  if (!results.empty()) fmt::print("\n{}", format_table(changes, "llrrl"));
  Table sizes{{"device", "work", "beats the CPU from", ""}};
  for (const auto& [device, each] : all_crossovers(Runtime::instance())) {
    const bool is_matrix = !each.work.starts_with("formula");
    const std::string size =
        is_matrix ? fmt::format("{0} x {0}", each.size) : fmt::format("{} elements", each.size);
    sizes.push_back({device, each.work, each.size > 0 ? size : "never"});
  }
  if (sizes.size() > 1) fmt::print("\n{}", format_table(sizes, "llll"));
  if (stored) fmt::print("\n{}", to_text(*stored));
}

void warn_if_busy(double cores_taken) {
  const int cores = CPU_COUNT(&cpus_of_the_job());
  if (cores_taken < std::max(0.6, 0.1 * cores)) return;
  log_line(LogLevel::warning,
           fmt::format(
               "the machine is busy: other processes were using {:.1f} of its {} cores, so the figures may "
               "be too low. Tune again when it is idle",
               std::min<double>(cores_taken, cores), cores));
}

}  // namespace

void tune_devices(const TuneCommand& request) {
  if (request.quick && (!request.command.empty() || request.budget_seconds))
    throw UsageError("--quick searches for nothing, so it takes no command and no --budget");
  TuneRequest wanted;
  wanted.budget = request.budget_seconds.value_or(wanted.budget);
  if (!(wanted.budget > 0)) throw UsageError("--budget takes a number of seconds above 0");
  if (!request.command.empty()) {
    // A bad setting would only leave the command unaccelerated, and is better found before it runs.
    options_from_environment();
    wanted.kernels = kernels_of(request);
    unsetenv(kernels_file_variable);
    if (wanted.kernels->empty())
      log_line(LogLevel::warning, "the command ran no kernel that is large enough to tune");
  }
  configure_from_environment();
  std::vector<Tuned> results;
  std::optional<ProfileChanges> changes;
  // Later, shunt's own device processes would count among the others.
  const double cores_taken = cores_taken_by_others(0.1);
  if (request.quick) {
    const std::vector<DeviceInfo> before = devices();
    tune(true);
    changes.emplace(before, devices(), Runtime::instance().inventory().cache_dir() + "/profiles");
  } else {
    ProgressBar bar;
    wanted.progress = [&](double fraction, const std::string& doing) { bar.show(fraction, doing); };
    results = tune_machine(Runtime::instance(), wanted);
  }
  request.json ? print_json(results, changes) : print_tables(results, changes);
  std::fflush(stdout);
  warn_if_busy(cores_taken);
}

}  // namespace shunt::cli
