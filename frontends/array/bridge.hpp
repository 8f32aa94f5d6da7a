// What the MPI library needs from arrays beyond their public functions. It is not installed.
#pragma once

#include <functional>
#include <shunt/array.hpp>

#include "core/base/seconds.hpp"

namespace shunt {
class Node;
}

namespace shunt::detail {

/// The elements of an array in row-major order, to be read piece by piece from wherever they lie.
class SHUNT_API ArrayBytes {
 public:
  /// Computes the array.
  explicit ArrayBytes(const Array& x);

  [[nodiscard]] size_t size() const { return size_; }
  void read(size_t offset, std::span<std::byte> into);
  /// The memory is shunt's own, so it lasts whatever the user frees. It is a copy only if it must be.
  std::shared_ptr<const std::byte> piece(size_t offset, size_t bytes);

 private:
  size_t size_;
  std::shared_ptr<Node> node_;
  size_t start_ = 0;  ///< in the node's bytes
  const std::byte* on_host_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// Like `eval`, but borrowed memory is not copied.
SHUNT_API void compute(std::initializer_list<Array> arrays);

/// False for `Array()`.
SHUNT_API bool holds_an_array(const Array& x);

SHUNT_API std::shared_ptr<std::byte> allocate_bytes(size_t bytes);
/// The memory is from `allocate_bytes`, and is not written again.
SHUNT_API Array adopt_bytes(std::shared_ptr<std::byte> memory, DType dtype, const Shape& shape);

/// Runs `beside` on another thread, under this one's Placement, while this one runs `here`.
SHUNT_API void run_beside(const std::function<void()>& beside, const std::function<void()>& here);

/// SHUNT_TIMEOUT, which may be infinite.
SHUNT_API Seconds timeout_setting();

}  // namespace shunt::detail
