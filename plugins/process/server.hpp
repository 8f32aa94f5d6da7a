#pragma once

#include <shunt/plugin.h>

#include <string>

#include "plugins/process/channel.hpp"

namespace shunt {

/// Makes the calls that come down the channel, on the plugin in that file.
[[noreturn]] void serve_plugin(Channel& channel, const std::string& file, const shunt_host& host);

}  // namespace shunt
