#pragma once

#include <cstddef>

#include "core/kernel/kernel.hpp"

namespace shunt {

/// `rows` runs of `row_bytes` in host memory. The source and the destination do not overlap.
struct MemoryCopy {
  std::byte* to;
  size_t to_pitch;
  const std::byte* from;
  size_t from_pitch;
  size_t row_bytes;
  size_t rows;
  bool bypasses_cache;  ///< saves reading the destination first, if no core is about to use it

  /// If the rows are columns of a triangle, nothing beyond its diagonal is touched.
  Triangle::Side side = Triangle::Side::whole;
  size_t element_bytes = 0;
  size_t diagonal = 0;  ///< the index of the first row's element that lies on it

  [[nodiscard]] size_t bytes() const { return row_bytes * rows; }
};

/// Copies the bytes from `begin` to `end`, counted as if the rows had no gaps.
void copy_part(const MemoryCopy& copy, size_t begin, size_t end);

/// Whether those bytes of the source hold NaN or infinity, as floating-point numbers of this size.
bool part_has_non_finite(const MemoryCopy& copy, size_t begin, size_t end, size_t number_bytes);

/// The size of a huge page. If two threads touch the same new one, both clear a page and one is thrown away.
inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Whether some of this memory has never been written, judging by a few of its pages.
bool looks_untouched(std::byte* memory, size_t bytes);

/// Has the system back this memory now, where it can. No byte changes.
void touch_pages(std::byte* memory, size_t bytes);

}  // namespace shunt
