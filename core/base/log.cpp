#include "core/base/log.hpp"

#include <atomic>
#include <cstdio>

namespace shunt {
namespace {

std::atomic<LogLevel> threshold{LogLevel::warning};

}  // namespace

void set_log_level(LogLevel level) { threshold = level; }
LogLevel log_level() { return threshold; }

void log_line(LogLevel level, std::string_view message) {
  if (level > threshold) return;
  std::fprintf(stderr, "shunt: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace shunt
