// The command line of `shunt check`.
#include "frontends/cli/check.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <filesystem>

#include "frontends/cli/check_job.hpp"
#include "frontends/cli/commands.hpp"
#include "frontends/cli/conformance_run.hpp"

namespace shunt::cli {
namespace {

/// As they were typed.
struct Words {
  std::optional<std::string> plugin;
  std::vector<std::string> devices;
  std::vector<std::string> operations;
  std::vector<std::string> dtypes;
  std::string part_of_name;
  std::optional<std::string> sizes;
  std::optional<std::string> tolerance;
  bool quick = false;
  bool json = false;
  bool is_a_device_process = false;
};

template <class Number>
std::optional<Number> number_in(const std::string& text) {
  Number number{};
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  return failure == std::errc{} && rest == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

conformance::Sizes parse_sizes(const std::string& text) {
  constexpr int64_t most_elements = int64_t{1} << 26;
  std::vector<int64_t> sizes;
  for (size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
    end = text.find_first_of("x,", begin);
    sizes.push_back(number_in<int64_t>(text.substr(begin, end - begin)).value_or(0));
  }
  if (sizes.size() > 3 || std::ranges::min(sizes) < 1) {
    throw UsageError(
        fmt::format("--size \"{}\": expected N, MxN or MxNxK in whole numbers from 1, such as 512", text));
  }
  sizes.resize(3, sizes.back());
  const auto [m, n, k] = std::tie(sizes[0], sizes[1], sizes[2]);
  if (m > most_elements / n || m > most_elements / k || n > most_elements / k)
    throw UsageError(fmt::format("--size \"{}\": a matrix may have at most 8192 x 8192 elements", text));
  return {m, n, k};
}

double parse_tolerance(const std::string& text) {
  const double tolerance = number_in<double>(text).value_or(-1);
  if (tolerance >= 0 && tolerance < 1) return tolerance;
  throw UsageError(
      fmt::format("--tolerance \"{}\": expected a relative error from 0 to below 1, such as 1e-4", text));
}

conformance::Request suite_request(const Words& words) {
  const std::vector<std::string> known = conformance::dtype_names();
  for (const std::string& dtype : words.dtypes) {
    if (std::ranges::count(known, dtype) > 0) continue;
    std::string choices;
    for (const std::string& name : known) choices += (choices.empty() ? "" : ", ") + name;
    throw UsageError(fmt::format("--type: there is no \"{}\". Choose from {}", dtype, choices));
  }
  conformance::Request request{.quick = words.quick,
                               .operations = words.operations,
                               .dtypes = words.dtypes,
                               .part_of_name = words.part_of_name};
  if (words.sizes) request.sizes = parse_sizes(*words.sizes);
  if (words.tolerance) request.tolerance = parse_tolerance(*words.tolerance);
  return request;
}

// `configure` would load the plugins into this process.
ConformanceRequest request_for(const Words& words) try {
  const Settings settings = settings_from_environment();
  ConformanceRequest request{.options = parse_settings(settings), .suite = suite_request(words)};
  if (settings.timeout.find_first_not_of(' ') != std::string::npos)
    request.suite.timeout = request.suite.preparation_timeout = request.options.timeout;
  std::string devices;
  for (const std::string& device : words.devices) devices += (devices.empty() ? "" : ",") + device;
  request.devices = parse_device_list("--device", devices);
  if (!words.devices.empty() && request.devices.empty())
    throw Error("--device needs a device, such as cuda:0");
  if (words.plugin) {
    request.plugin_file = absolute_path(*words.plugin);
    if (std::error_code absent; !std::filesystem::is_regular_file(request.plugin_file, absent))
      throw Error(fmt::format("--plugin \"{}\": there is no such file", *words.plugin));
  }
  return request;
} catch (const Error& failure) {
  throw UsageError(failure.what());
}

int check(const Words& words) {
  ConformanceRequest request = request_for(words);
  set_log_level(request.options.log);
  if (words.is_a_device_process) do_a_check_job(request);
  const bool is_watched = isatty(STDERR_FILENO) != 0;
  request.show_progress = [=](const std::string& doing) {
    if (is_watched) fmt::print(stderr, "\r\033[K{:.78}", doing);
  };
  ConformanceRun run;
  try {
    run = run_conformance_suite(request);
  } catch (const Error&) {
    request.show_progress("");
    throw;
  }
  request.show_progress("");
  fmt::print("{}", words.json ? conformance_as_json(run) : conformance_as_text(run));
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  return run.passed() ? 0 : 1;
}

}  // namespace

std::pair<CLI::App*, std::function<int()>> add_check_command(CLI::App& app) {
  const auto words = std::make_shared<Words>();
  CLI::App* command =
      app.add_subcommand("check", "Test devices against a reference, and time them beside the CPU");
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* description) {
    return command->add_option(name, list, description)->delimiter(',')->type_name("LIST");
  };
  command->add_option("--plugin", words->plugin, "Check this plugin alone")->type_name("FILE");
  add_list("--device", words->devices, "Check these devices, such as cpu or cuda:1")->type_name("ID");
  command->add_flag("--quick", words->quick, "Run a few cases of each operation, in a few seconds");
  command->add_flag("--json", words->json, "Print JSON");
  command->add_flag(check_job_flag, words->is_a_device_process)->group("");
  add_list("--operation", words->operations,
           "Only these, such as gemm,fused, or copies, queues, errors, leaks");
  add_list("--type,--dtype", words->dtypes, "Only these types, such as float32");
  command->add_option("--case", words->part_of_name, "Only the cases with this in their name")
      ->type_name("TEXT");
  command->add_option("--size", words->sizes, "Check and time at these sizes")->type_name("N|MxN|MxNxK");
  command
      ->add_option("--tolerance", words->tolerance, "Allow this relative error in place of the stated ones")
      ->type_name("ERROR");
  command->footer(
      "The exit status is 1 if a case fails, crashes or hangs. SHUNT_TIMEOUT bounds each wait.\n\n"
      "Examples:\n  shunt check --quick\n  shunt check --plugin ./libshunt_fpga.so\n"
      "  shunt check --device cuda:0 --operation gemm --size 4096");
  return {command, [words] { return check(*words); }};
}

}  // namespace shunt::cli
