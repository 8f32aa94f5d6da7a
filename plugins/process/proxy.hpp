#pragma once

#include "plugins/plugin.hpp"
#include "plugins/process/spawn.hpp"

namespace shunt {

/// Starts the command, which serves the plugin in that file. The result waits for that to load, and gives a
/// plugin that makes its calls there, or throws an Error that says why it cannot. So several can load at
/// once.
///
/// That plugin has the names of its operations, but not the operations. Its process lasts only while it is
/// needed, and is started again for the next call after it has ended.
std::function<Plugin()> start_isolated_plugin(const std::string& file, const Command& command);

}  // namespace shunt
