#pragma once

#include <atomic>
#include <map>
#include <span>

#include "runtime/memory/pool.hpp"

namespace shunt {

/// The program's memory in which a value lies. What shunt is told to write there is first saved, so the value
/// stays as it was. Any thread may use it.
class BorrowedMemory {
 public:
  explicit BorrowedMemory(std::span<const std::byte> memory);
  BorrowedMemory(const BorrowedMemory&) = delete;
  BorrowedMemory& operator=(const BorrowedMemory&) = delete;
  ~BorrowedMemory();

  /// Saves what each value has in `target`. It reads nothing else, because the program may have freed the
  /// rest of a value that it will not use again.
  static void save_before_writing(std::span<const std::byte> target);

  [[nodiscard]] bool is_overwritten() const { return is_overwritten_; }
  /// The value, in shunt's own memory.
  [[nodiscard]] Pool::Block copy() const;

 private:
  struct Piece {
    size_t bytes;
    Pool::Block block;
  };

  void save(size_t begin, size_t end);

  std::span<const std::byte> memory_;
  std::map<size_t, Piece> saved_;  ///< by offset; they do not overlap
  std::atomic<bool> is_overwritten_ = false;
};

}  // namespace shunt
