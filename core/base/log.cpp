#include "core/base/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>

namespace shunt {
namespace {

std::atomic<LogLevel> threshold{LogLevel::warning};

/// A list with no lock, for the sake of fork and of exit in a signal handler.
struct Unwritten {
  std::string text;
  pid_t process;
  Unwritten* earlier;
};
std::atomic<Unwritten*> latest_unwritten;
std::atomic<size_t> unwritten_bytes;

}  // namespace

void set_log_level(LogLevel level) { threshold = level; }
LogLevel log_level() { return threshold; }

void log_line(LogLevel level, std::string_view message) {
  if (level <= threshold) write_to_standard_error("shunt: " + std::string(message) + "\n");
}

void write_to_standard_error(std::string text) {
  constexpr size_t most_unwritten_bytes = 1 << 16;
  if (const int flags = fcntl(STDERR_FILENO, F_GETFL); flags < 0 || (flags & O_PATH) == 0) {
    std::fwrite(text.data(), 1, text.size(), stderr);
  } else if (unwritten_bytes.fetch_add(text.size()) < most_unwritten_bytes) {
    auto* added = new Unwritten{std::move(text), getpid(), latest_unwritten};
    while (!latest_unwritten.compare_exchange_weak(added->earlier, added)) continue;
  }
}

void flush_log() {
  if (latest_unwritten == nullptr) return;
  std::string all;
  for (std::unique_ptr<Unwritten> each(latest_unwritten.exchange(nullptr)); each; each.reset(each->earlier)) {
    if (each->process == getpid()) all.insert(0, each->text);
  }
  unwritten_bytes = 0;
  write_to_standard_error(std::move(all));
}

}  // namespace shunt
