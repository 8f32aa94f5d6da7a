// What the MPI library and the Python module need from arrays beyond their public functions. It is not
// installed.
#pragma once

#include <functional>
#include <shunt/arguments.hpp>
#include <shunt/report.hpp>
#include <shunt/strided.hpp>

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

/// A part of an array, by where its elements lie among the array's own.
struct Window {
  static SHUNT_API Window whole(const Shape& shape);

  bool operator==(const Window&) const = default;

  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};
SHUNT_API Window select(const Window& window, const Indices& indices);
SHUNT_API Array seen_through(const Array& x, const Window& window);
/// No two of the window's elements lie in one place.
SHUNT_API Array updated_through(const Array& x, const Window& window, const Argument& value);

/// A device whose memory other libraries can have, with DLPack's numbers for it.
struct ExchangingDevice {
  std::string id;
  int32_t type;
  int32_t index;
};
SHUNT_API std::vector<ExchangingDevice> exchanging_devices();
/// The address there of a copy in row-major order. Null for an empty array.
SHUNT_API std::shared_ptr<void> export_copy(const Array& x, const std::string& device);
/// The memory is the device's.
SHUNT_API Array import_copy(const StridedMemory& memory, const std::string& device);

/// A number becomes one with no axes.
SHUNT_API Array as_an_array(const Argument& x);

/// A function that records may stop to compute what has piled up. It then has the waiter run that work, which
/// owns all that it needs.
using Waiter = void (*)(const std::function<void()>& work);
SHUNT_API void set_waiter(Waiter next);

/// What it gives makes the report of all that has run since.
SHUNT_API std::function<Report()> begin_report();

/// SHUNT_TIMEOUT, which may be infinite.
SHUNT_API Seconds timeout_setting();

}  // namespace shunt::detail
