// What /proc says of other processes. Any of them may end at any moment, so nothing here is an error.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace shunt::cli {

struct TaskStatus {
  bool is_running;  ///< or ready to
  pid_t parent;
  int threads;
  uint64_t stack;  ///< where it begins, which `exec` changes
};

/// False in a PID namespace that has kept its parent's /proc, whose numbers are those of other processes.
bool proc_is_ours();

std::optional<TaskStatus> status_of(pid_t process, pid_t thread);
std::vector<pid_t> threads_of(pid_t process);
/// How often it has left its core.
uint64_t switches_of(pid_t thread);
std::string executable_of(pid_t process);

/// Memory that holds code.
struct Mapping {
  uint64_t begin;
  uint64_t end;
  uint64_t offset;   ///< in the file
  std::string path;  ///< empty for code that was generated
};
std::vector<Mapping> code_of(pid_t process);

/// Tells of processes as they appear. Not every kernel lists a process's children.
class NewProcesses {
 public:
  NewProcesses() { take(); }
  /// Those since the last call, oldest first unless their numbers have wrapped around.
  std::vector<pid_t> take();

 private:
  std::string latest_;
  std::set<pid_t> known_;
};

}  // namespace shunt::cli
