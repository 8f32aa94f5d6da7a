#pragma once

#include <string>
#include <string_view>

namespace shunt {

enum class LogLevel { off, error, warning, info, debug };

void set_log_level(LogLevel level);
LogLevel log_level();

/// Writes one line to standard error if the level is switched on.
void log_line(LogLevel level, std::string_view message);

/// A thread with descriptors of its own may have a placeholder for standard error, opened with O_PATH. What
/// it writes then waits until one of the program's threads flushes it.
void write_to_standard_error(std::string text);
void flush_log();

}  // namespace shunt
