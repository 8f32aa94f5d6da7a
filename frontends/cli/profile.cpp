#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/inventory/machine_files.hpp"
#include "runtime/user_files/user_files.hpp"

namespace shunt::cli {

void export_profile(const std::string& file) {
  configure_from_environment();
  Runtime& runtime = Runtime::instance();
  const std::string text = export_machine(runtime.inventory(), *runtime.options());
  if (file.empty() || file == "-") return fmt::print("{}", text);
  if (const std::error_code failure = write_user_file(absolute_path(file), {text}))
    throw Error(fmt::format("cannot write the profile to {}: {}", file, failure.message()));
}

void import_profile(const std::string& file) {
  configure_from_environment();
  for (const std::string& line : import_machine(Runtime::instance().inventory(), machine_file_for(file)))
    fmt::print("{}\n", line);
}

}  // namespace shunt::cli
