#include <CLI/CLI.hpp>
#include <cstdio>

#include "frontends/cli/check.hpp"
#include "frontends/cli/commands.hpp"

namespace shunt::cli {
namespace {

/// Cuts the program's command line off the end of `shunt run`'s or `shunt tune`'s. The `--` before it may be
/// left out.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  if (arguments.empty() || (arguments.front() != "run" && arguments.front() != "tune")) return {};
  const auto takes_value = [](const std::string& word) {
    return word == "--budget" || word == "--devices" || word == "--force" || word == "--trace" ||
           word == "--what-if";
  };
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
  const bool ends_in_dashes = !arguments.empty() && arguments.back() == "--";
  RunRequest request{.command = take_command(arguments)};
  TuneCommand tuning{.command = request.command};

  CLI::App* devices = app.add_subcommand("devices", "List the devices, and what was measured of them");
  devices->add_flag("--json", json, "Print JSON");
  bool with_topology = false;
  devices->add_flag("--topology", with_topology, "Measure and list the links between them too");
  devices->footer("Examples:\n  shunt devices\n  shunt devices --topology --json");

  CLI::App* run =
      app.add_subcommand("run", "Run an unchanged program, and speed up its NumPy, BLAS and LAPACK work");
  run->add_option("--devices", request.devices, "Use only these devices, such as cpu,cuda:1")
      ->type_name("LIST");
  run->add_option("--force", request.force, "Send these devices all that they support")->type_name("LIST");
  std::string report_file;
  const CLI::Option* report =
      run->add_option("--report", report_file,
                      "Say what ran where and why: as a table, or with --report=FILE as JSON or as FILE.html")
          ->expected(0, 1)
          ->option_text("[=FILE]");
  run->add_option("--trace", request.trace, "Write a timeline for Perfetto")->type_name("FILE");
  run->add_option("--what-if", request.what_if,
                  "Predict the time on another machine: h100, or an exported profile")
      ->type_name("PROFILE");
  run->footer(
      "The program and its arguments come last, after --.\n\n"
      "Examples:\n  shunt run --report -- python3 model.py\n  shunt run --what-if h100 -- Rscript model.R\n"
      "  mpirun -np 4 shunt run -- ./solver");

  CLI::App* tune = app.add_subcommand(
      "tune", "Measure the devices again, search for their best settings, and store the profile");
  tune->add_flag("--quick", tuning.quick, "Take only the short measurements that shunt takes by itself");
  tune->add_flag("--json", tuning.json, "Print JSON");
  tune->add_option("--budget", tuning.budget_seconds, "Stop searching after this long; the default is 60")
      ->type_name("SECONDS");
  tune->footer(
      "A command after -- runs once, and its kernels are then tuned for.\n\n"
      "Examples:\n  shunt tune --quick\n  shunt tune --budget 30 -- python3 model.py");

  const auto [check, run_check] = add_check_command(app);

  CLI::App* profile =
      app.add_subcommand("profile", "Export or import this machine's profile")->require_subcommand(1);
  std::string profile_file;
  CLI::App* exporting =
      profile->add_subcommand("export", "Write the profile, with what has been learnt, as JSON");
  exporting->add_option("FILE", profile_file, "The default is standard output");
  exporting->footer("Examples:\n  shunt profile export node.json");
  profile->add_subcommand("import", "Take the profile of a like machine")
      ->footer("Examples:\n  shunt profile import node.json")
      ->add_option("FILE", profile_file, "- is standard input")
      ->required();
  profile->footer("Examples:\n  shunt profile export node.json\n  shunt profile import node.json");

  CLI::App* cache = app.add_subcommand("cache", "Show the cache of compiled kernels, or clear it");
  bool clears = false;
  cache->add_flag("--json", json, "Print JSON");
  cache->add_flag("--clear", clears, "Remove the kernels; profiles stay");
  cache->add_subcommand("clear", "Remove the kernels, as --clear does; profiles stay")
      ->fallthrough()
      ->callback([&] { clears = true; });
  cache->footer("Examples:\n  shunt cache\n  shunt cache clear");
  // Commands that are added later would take it over.
  app.footer("Examples:\n  shunt devices\n  shunt run --report -- python3 model.py\n  shunt run --help");

  try {
    std::ranges::reverse(arguments);  // as CLI11 takes them
    app.parse(arguments);
  } catch (const CLI::ParseError& failure) {
    return app.exit(failure) == 0 ? 0 : 2;
  }

  if (*check) return run_check();
  if (*devices) {
    list_devices(json, with_topology);
  } else if (*tune) {
    if (ends_in_dashes && tuning.command.empty())
      throw UsageError("a command must follow --, as in: shunt tune -- python3 model.py");
    tune_devices(tuning);
  } else if (*cache) {
    show_cache(clears, json);
  } else if (*profile) {
    *exporting ? export_profile(profile_file) : import_profile(profile_file);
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
