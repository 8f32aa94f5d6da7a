#include "core/partition/limits.hpp"

#include <algorithm>

#include "core/operations/operations.hpp"

namespace shunt {

bool Limits::admit(const shunt_kernel& kernel) const {
  if (kernel.program != nullptr || (largest_extent == 0 && alignment_bytes == 0)) return true;
  const Operation* operation = find_operation(kernel.operation);
  const bool has_columns = operation != nullptr && (operation->is_routine() || operation->is_product());
  const auto suits = [&](const shunt_tensor& tensor) {
    const auto is_aligned = [&](int64_t elements) {
      return padded(elements, shunt_dtype_bytes(tensor.dtype)) == elements;
    };
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (largest_extent != 0 && static_cast<uint64_t>(tensor.shape[axis]) > largest_extent) return false;
      if (has_columns && axis > 0 && tensor.shape[axis] > 1 && !is_aligned(tensor.strides[axis]))
        return false;
    }
    return is_aligned(tensor.offset);
  };
  return std::all_of(kernel.inputs, kernel.inputs + kernel.input_count, suits) &&
         std::all_of(kernel.outputs, kernel.outputs + kernel.output_count, suits);
}

int64_t Limits::padded(int64_t elements, size_t element_bytes) const {
  const auto step = static_cast<int64_t>(std::max<uint64_t>(alignment_bytes / element_bytes, 1));
  return (elements + step - 1) / step * step;
}

}  // namespace shunt
