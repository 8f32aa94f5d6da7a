// Memory that is another library's, and need not be contiguous.
#pragma once

#include <shunt/array.hpp>

namespace shunt {

struct StridedMemory {
  void* data;  ///< the element whose indices are all 0
  DType dtype;
  Shape shape;
  std::vector<int64_t> strides;  ///< in elements, of either sign
};

/// As `borrow`. `owner` is kept for as long as an array may read the memory, and any thread may let go of it.
SHUNT_API Array borrow_strided(const StridedMemory& memory, std::shared_ptr<void> owner = nullptr);

/// As `copy_to`, for memory of the array's shape and type. Its gaps are not written.
SHUNT_API void copy_to_strided(Array x, const StridedMemory& memory);

}  // namespace shunt
