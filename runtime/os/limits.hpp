// What the job may use of its host, as a container, a batch system or `ulimit` has it.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace shunt {

/// The control groups of this process, of either version, and all above them. Each figure is the tightest.
class ControlGroups {
 public:
  /// `root` has `proc` and `sys` in it.
  explicit ControlGroups(const std::filesystem::path& root = "/");

  [[nodiscard]] std::optional<double> cores() const;
  [[nodiscard]] std::optional<double> memory_bytes() const;
  /// Cached files count as free.
  [[nodiscard]] std::optional<double> free_memory_bytes() const;
  [[nodiscard]] std::optional<double> free_tasks() const;

 private:
  std::vector<std::filesystem::path> folders_;
};

int usable_cores();
/// How many threads on this host want each core at the moment, and at least 1.
double threads_for_each_core();
size_t host_memory_bytes();

/// Whether the job could take so much more memory, and still be well within its limit and the machine's.
bool has_room_for(size_t bytes);

/// Whether shunt's threads, processes and libraries would take only a small share of the job's limits. If
/// not, a program that did not ask for them might later miss what they hold. It is judged again when
/// the program changes a `ulimit`.
bool has_room_for_the_runtime();

}  // namespace shunt
