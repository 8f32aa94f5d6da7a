#pragma once

#include <string_view>
#include <system_error>

namespace shunt {

/// `errno`, as a code.
std::error_code last_error();

/// Whether `ulimit -f` allows a file of this length. Writing past it would kill the program with a signal.
bool is_within_file_limit(size_t bytes);

/// Owns a file descriptor, or the -1 of an `open` that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  // If these give false, `errno` has the cause.

  /// Writes all of them, at the file's position.
  [[nodiscard]] bool write(std::string_view bytes) const;
  /// A network file system may report only now that a write has failed.
  [[nodiscard]] bool close();

 private:
  int number_;
};

}  // namespace shunt
