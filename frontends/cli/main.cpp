#include <CLI/CLI.hpp>
#include <cstdio>

#include "frontends/cli/commands.hpp"

namespace shunt::cli {
namespace {

/// Cuts the program's command line off the end of `shunt run`'s. The `--` before it may be left out.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.front() != "run") return {};
  const auto takes_value = [](const std::string& word) { return word == "--devices" || word == "--force"; };
  auto first = arguments.begin() + 1;
  for (; first != arguments.end() && *first != "--"; ++first) {
    const std::string& before = *(first - 1);
    if (first->starts_with('-') || takes_value(before)) continue;
    // Taking the word for a file could overwrite the program, and taking it for the program would run the
    // file.
    if (before == "--report" && first + 1 != arguments.end() && *(first + 1) == "--") {
      throw UsageError("write --report=" + *first + " for a file, or put -- before " + *first + " to run it");
    }
    break;
  }
  std::vector<std::string> command(first != arguments.end() && *first == "--" ? first + 1 : first,
                                   arguments.end());
  arguments.erase(first, arguments.end());
  return command;
}

int dispatch(std::vector<std::string> arguments) {
  CLI::App app("Runs numerical work on whichever of this machine's devices finishes it soonest.", "shunt");
  app.set_version_flag("--version", "shunt " SHUNT_VERSION);
  app.require_subcommand(0, 1);
  bool json = false;
  bool quick = false;
  RunRequest request{.command = take_command(arguments)};

  CLI::App* devices = app.add_subcommand("devices", "List the devices, and what was measured of them");
  devices->add_flag("--json", json, "Print JSON");

  CLI::App* run = app.add_subcommand("run", "Run an unchanged program, and offload its matrix products");
  run->add_option("--devices", request.devices, "Use only these devices, such as cpu,cuda:1")
      ->type_name("LIST");
  run->add_option("--force", request.force, "Send these devices all that they support")->type_name("LIST");
  std::string report_file;
  const CLI::Option* report =
      run->add_option("--report", report_file,
                      "Say what ran where and why: as a table, or as JSON with --report=FILE")
          ->expected(0, 1)
          ->option_text("[=FILE]");
  run->footer("The command comes last:\n  shunt run --report -- python3 model.py");

  CLI::App* tune = app.add_subcommand("tune", "Measure the devices again, and store the profile");
  tune->add_flag("--quick", quick, "Take only the short measurements that shunt takes by itself");
  tune->add_flag("--json", json, "Print JSON");

  try {
    std::ranges::reverse(arguments);  // as CLI11 takes them
    app.parse(arguments);
  } catch (const CLI::ParseError& failure) {
    return app.exit(failure) == 0 ? 0 : 2;
  }

  if (*devices) {
    list_devices(json);
  } else if (*tune) {
    tune_devices(quick, json);
  } else if (*run) {
    if (request.command.empty())
      throw UsageError("run needs a command, as in: shunt run -- python3 model.py");
    if (*report) request.report = report_file;
    run_program(request);
  } else {
    std::fputs(app.help().c_str(), stderr);
    return 2;
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace shunt::cli

int main(int count, char** arguments) {
  try {
    return shunt::cli::dispatch({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "shunt: %s\n", failure.what());
    return dynamic_cast<const shunt::cli::UsageError*>(&failure) != nullptr ? 2 : 1;
  }
}
