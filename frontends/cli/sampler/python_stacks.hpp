#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace shunt::cli {

/// Finds the line that a thread of another process's CPython is in, by reading that process's memory. It is
/// not stopped for that, so whatever is read may be half changed, and then gives nothing.
class PythonStacks {
 public:
  /// The addresses are those of `_PyRuntime` and `Py_Version`. Nothing unless it is 3.11 to 3.14 with the
  /// GIL, and the system lets its memory be read.
  static std::optional<PythonStacks> of(pid_t process, uint64_t runtime, uint64_t version);

  struct Place {
    std::string file;
    int line;
    std::string function;
    bool is_importing;
  };
  /// The innermost frame that is not in an installed package, or else the innermost of all. A thread that is
  /// not Python's is taken to work for the main one.
  std::optional<Place> place_of(pid_t thread);

 private:
  /// Where CPython's structures have these members, in bytes.
  struct Layout {
    uint64_t interpreters, threads;               // of the runtime, and of an interpreter
    uint64_t thread_id, frame;                    // of a thread's state
    std::optional<uint64_t> frame_in_c_frame;     // if `frame` leads to a `_PyCFrame`
    uint64_t code, caller;                        // of a frame
    uint64_t first_line, instructions;            // of a code object
    uint64_t ascii_characters, other_characters;  // of a string
  };
  struct Code {
    std::string file;
    std::string name;
    std::string line_table;
    int first_line;
    bool is_installed;
  };

  PythonStacks(pid_t process, uint64_t runtime, const Layout& layout)
      : process_(process), runtime_(runtime), layout_(layout) {}

  [[nodiscard]] uint64_t innermost_frame_of(pid_t thread) const;
  [[nodiscard]] std::string text_at(uint64_t string) const;
  const Code* code_at(uint64_t address);

  pid_t process_;
  uint64_t runtime_;
  Layout layout_;
  /// By their addresses and those of their parts, since new code objects take the places of dead ones.
  std::map<std::array<uint64_t, 4>, Code> codes_;
};

}  // namespace shunt::cli
