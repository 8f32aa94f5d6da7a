#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace shunt {

/// Nothing if the file cannot be read or is not a regular one.
std::optional<std::string> read_file(const std::string& path);

/// The same, but also nothing unless the file is this user's and only this user can write it.
std::optional<std::string> read_private_file(const std::string& path);
/// A group that is this user's alone does not count.
bool others_can_write(const struct stat& status);

/// Replaces the file in one step, so that no reader sees part of it. Makes its folders, private to the user.
bool write_cache_file(const std::string& path, std::string_view contents);

/// Adds to a file that exists, in one write, so that processes can share it. It keeps nothing open, because a
/// program may close descriptors that it does not know. False unless it was all written.
bool append_to_file(const std::string& path, std::string_view contents);

/// 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// Excludes other processes, but not other threads. The system releases it when a process dies, and a forked
/// child does not inherit it.
class ProcessLock {
 public:
  /// Does not wait.
  explicit ProcessLock(const std::string& path);
  ProcessLock(const ProcessLock&) = delete;
  ProcessLock& operator=(const ProcessLock&) = delete;
  ~ProcessLock();

  enum class State { held, busy, unavailable };
  [[nodiscard]] State state() const {
    if (mapping_) return State::held;
    return is_busy_ ? State::busy : State::unavailable;
  }

 private:
  std::shared_ptr<void> mapping_;
  bool is_busy_ = false;
};

}  // namespace shunt
