#include "core/kernel/custom_operation.hpp"

#include <algorithm>

#include "core/types/shape.hpp"

namespace shunt {

shunt_tensor TensorType::tensor() const {
  shunt_tensor made{.dtype = static_cast<shunt_dtype>(dtype), .rank = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, made.shape);
  std::ranges::copy(dense_strides(shape), made.strides);
  return made;
}

CustomOperation::CustomOperation(const char* its_name, std::string plugin, Arithmetic arithmetic)
    : Operation{.name = its_name, .kind = Kind::custom, .work = work_in},
      plugin_(std::move(plugin)),
      arithmetic_(arithmetic) {}

Kernel CustomOperation::kernel_for(std::span<const TensorType> inputs, std::span<const TensorType> outputs,
                                   std::vector<shunt_scalar> scalars) const {
  Kernel kernel{.operation = this, .dtype = inputs.front().dtype, .scalars = std::move(scalars)};
  for (const std::span<const TensorType> operands : {inputs, outputs}) {
    for (const auto& [dtype, shape] : operands) {
      kernel.extents.insert(kernel.extents.end(), shape.begin(), shape.end());
      kernel.modes +=
          {static_cast<char>('A' + static_cast<int>(dtype)), static_cast<char>('0' + shape.size())};
    }
  }
  size_t next_axis = 0;
  const auto next_operand = [&](const Shape& shape) {
    Operand operand{
        .value = kernel.inputs.size(), .strides = Strides(kernel.extents.size()), .rank = shape.size()};
    for (size_t axis = 0; const int64_t stride : dense_strides(shape)) {
      operand.axes[axis++] = next_axis;
      operand.strides[next_axis++] = stride;
    }
    return operand;
  };
  for (const TensorType& input : inputs) kernel.inputs.push_back(next_operand(input.shape));
  for (const TensorType& output : outputs) kernel.outputs.push_back({next_operand(output.shape)});
  return kernel;
}

std::vector<TensorType> CustomOperation::operands_of(const Kernel& kernel) {
  std::vector<TensorType> operands;
  auto extent = kernel.extents.begin();
  for (size_t mode = 0; mode < kernel.modes.size(); mode += 2) {
    const int rank = kernel.modes[mode + 1] - '0';
    operands.push_back(
        {static_cast<DType>(kernel.modes[mode] - 'A'), std::vector<int64_t>(extent, extent + rank)});
    extent += rank;
  }
  return operands;
}

// Each element counts as well, so that an operation with no arithmetic still grows with its size.
double CustomOperation::work_in(const Kernel& kernel) {
  std::vector<shunt_tensor> tensors;
  double elements = 0;
  for (const TensorType& operand : operands_of(kernel)) {
    tensors.push_back(operand.tensor());
    elements += static_cast<double>(element_count(operand.shape));
  }
  const shunt_kernel call{.size = sizeof call,
                          .operation = kernel.operation->name,
                          .inputs = tensors.data(),
                          .outputs = tensors.data() + kernel.inputs.size(),
                          .scalars = kernel.scalars.data(),
                          .input_count = static_cast<int32_t>(kernel.inputs.size()),
                          .output_count = static_cast<int32_t>(kernel.outputs.size()),
                          .scalar_count = static_cast<int32_t>(kernel.scalars.size()),
                          .modes = ""};
  // A plugin's figure may be anything, and a profile holds only those that are positive and finite.
  constexpr double most_flops = 1e24;
  const double arithmetic = of(kernel)->arithmetic_(&call);
  return elements + (arithmetic > 0 ? std::min(arithmetic, most_flops) : 0);
}

}  // namespace shunt
