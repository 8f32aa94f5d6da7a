#pragma once

#include <cstddef>
#include <span>

#include "core/kernel/kernel.hpp"

namespace shunt {

/// The user's memory for the elements of a value, in their order. It may have gaps, which are never written.
struct Target {
  Target(void* data, size_t bytes) : span(static_cast<std::byte*>(data), bytes) {}
  /// The strides count elements, and descend. No two elements lie in one place.
  Target(void* data, size_t its_element_bytes, std::span<const int64_t> its_shape,
         std::span<const int64_t> its_strides);

  [[nodiscard]] bool has_gaps() const { return !shape.empty(); }
  /// Where the element of that number lies.
  [[nodiscard]] std::byte* place_of(int64_t index) const;
  /// From a value with no gaps, on the copy threads.
  void fill_from(const std::byte* value) const;

  std::span<std::byte> span;  ///< from the first element to the end of the last
  // Only with gaps. There is a gap at the end of each axis, and the last has the stride 1.
  size_t element_bytes = 0;
  Shape shape;
  Strides strides;
};

}  // namespace shunt
