#pragma once

#include <string_view>

namespace shunt {

enum class LogLevel { off, error, warning, info, debug };

void set_log_level(LogLevel level);
LogLevel log_level();

/// Writes one line to standard error if the level is switched on.
void log_line(LogLevel level, std::string_view message);

}  // namespace shunt
