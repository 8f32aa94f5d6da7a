// Each line of the input is a setting.
#include <sstream>

#include "core/settings/options.hpp"
#include "fuzz.hpp"

void try_input(const std::string& input) {
  shunt::Settings s;
  std::istringstream lines(input);
  for (std::string* setting :
       {&s.devices, &s.force, &s.memory_limit, &s.plugin_path, &s.cache_dir, &s.report, &s.log, &s.precision,
        &s.reproducible, &s.trace, &s.timeout, &s.cache_limit, &s.plugin_options, &s.local_rank})
    std::getline(lines, *setting);
  const shunt::Options options = shunt::parse_settings(s);
  require(options.timeout > 0, "a timeout is positive");
  require(options.local_rank.index >= 0 && options.local_rank.index < options.local_rank.count,
          "a rank is one of its host's");
  require(options.memory_limit.of(1000) <= 1000, "a limit is within the device");
  for (const shunt::DevicePattern& pattern : options.devices.patterns)
    require(!pattern.plugin.empty() && pattern.index.value_or(0) >= 0, "a pattern could name a device");
  for (const shunt::PluginOption& option : options.plugin_options)
    require(!option.plugin.empty() && !option.name.empty(), "an option has a plugin and a name");
}
