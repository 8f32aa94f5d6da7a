#include "core/kernel/strided_output.hpp"

#include <algorithm>

namespace shunt {

std::optional<Kernel> with_strided_output(const Kernel& kernel, const Shape& shape, const Strides& strides) {
  /// A factor of one of the kernel's axes, and of one of the array's.
  struct Part {
    int64_t length;
    size_t axis;
    int64_t step;  ///< along that axis
    int64_t output_stride;
  };
  std::vector<Part> parts;
  size_t own = shape.size() - 1;
  int64_t own_step = 1;
  int64_t elements = 1;
  for (size_t axis = kernel.extents.size(); axis-- > 0; elements *= kernel.extents[axis]) {
    if (kernel.extents[axis] > 1 && kernel.outputs[0].strides[axis] != elements) return std::nullopt;
    for (int64_t step = 1; step < kernel.extents[axis]; step *= parts.back().length) {
      while (own_step == shape[own]) --own, own_step = 1;
      const auto [length, longer] = std::minmax({kernel.extents[axis] / step, shape[own] / own_step});
      if (longer % length != 0) return std::nullopt;
      parts.push_back({length, axis, step, strides[own] * own_step});
      own_step *= length;
    }
  }
  if (parts.size() > SHUNT_MAX_RANK) return std::nullopt;
  std::ranges::reverse(parts);

  Kernel changed = kernel;
  const auto for_each_part = [&](const auto& number_of) {
    std::vector<int64_t> numbers(parts.size());
    std::ranges::transform(parts, numbers.begin(), number_of);
    return numbers;
  };
  const auto set_strides = [&](Operand& operand, const auto& stride_of) {
    const std::vector<int64_t> found = for_each_part(stride_of);
    operand.strides.assign(found.begin(), found.end());
  };
  changed.extents = for_each_part(&Part::length);
  for (std::vector<Operand>* operands : {&changed.inputs, &changed.counters}) {
    for (Operand& operand : *operands)
      set_strides(operand, [&](const Part& part) { return operand.strides[part.axis] * part.step; });
  }
  set_strides(changed.outputs[0], &Part::output_stride);
  return changed;
}

}  // namespace shunt
