#include "core/kernel.hpp"

#include <algorithm>
#include <numeric>
#include <string>

#include "core/operations.hpp"

namespace shunt {
namespace {

shunt_tensor bind(const Binding& binding, DType dtype, const Box& tile, const Strides& strides,
                  std::span<const size_t> axes) {
  shunt_tensor tensor{.buffer = binding.buffer,
                      .offset = binding.layout.place(tile.offset(strides)),
                      .dtype = static_cast<shunt_dtype>(dtype),
                      .rank = static_cast<int32_t>(axes.size())};
  for (size_t i = 0; i < axes.size(); ++i) {
    tensor.shape[i] = tile.extents[axes[i]];
    tensor.strides[i] = binding.layout.place(strides[axes[i]]);
  }
  return tensor;
}

}  // namespace

Strides Kernel::output_strides() const {
  Shape kept = extents;
  kept.resize(kept_rank());
  Strides strides = dense_strides(kept);
  strides.resize(extents.size());
  return strides;
}

std::vector<size_t> Kernel::values_read() const {
  std::vector<size_t> values;
  for (const Operand& input : inputs) {
    if (std::ranges::find(values, input.value) == values.end()) values.push_back(input.value);
  }
  if (updates) values.push_back(*updates);
  return values;
}

size_t Kernel::signature() const {
  std::string bytes = operation->name;
  bytes += {static_cast<char>(dtype), static_cast<char>(reduction)};
  bytes.append(reinterpret_cast<const char*>(steps.data()), steps.size() * sizeof(shunt_step));
  return std::hash<std::string>{}(bytes);
}

KernelCall::KernelCall(const KernelGraph& graph, const Kernel& kernel, const Box& tile,
                       std::span<const Binding> inputs, const Binding& output) {
  std::vector<size_t> all_axes(kernel.extents.size());
  std::iota(all_axes.begin(), all_axes.end(), 0);
  const auto& input_axes = kernel.operation->input_axes;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Operand& input = kernel.inputs[i];
    inputs_.push_back(bind(inputs[i], graph.values[input.value].dtype, tile, input.strides,
                           input_axes.empty() ? std::span<const size_t>(all_axes) : input_axes[i]));
  }
  output_ = bind(output, graph.values[kernel.output].dtype, tile, kernel.output_strides(),
                 std::span(all_axes).first(kernel.kept_rank()));

  const bool continues = std::ranges::any_of(std::span(tile.begin).last(kernel.reduced_rank),
                                             [](int64_t begin) { return begin > 0; });
  program_ = {.size = sizeof program_,
              .steps = kernel.steps.data(),
              .step_count = static_cast<int32_t>(kernel.steps.size()),
              .rank = static_cast<int32_t>(kernel.extents.size()),
              .reduction = kernel.reduction,
              .reduced_rank = static_cast<int32_t>(kernel.reduced_rank),
              .accumulates = continues ? 1 : 0};
  std::ranges::copy(tile.extents, program_.shape);
  call_ = {.size = sizeof call_,
           .operation = kernel.operation->name,
           .inputs = inputs_.data(),
           .outputs = &output_,
           .scalars = kernel.scalars.data(),
           .input_count = static_cast<int32_t>(inputs_.size()),
           .output_count = 1,
           .scalar_count = static_cast<int32_t>(kernel.scalars.size()),
           .program = kernel.steps.empty() ? nullptr : &program_};
}

KernelCall::KernelCall(const KernelGraph& graph, const Kernel& kernel)
    : KernelCall(graph, kernel, Box::whole(kernel.extents), std::vector<Binding>(kernel.inputs.size()), {}) {}

}  // namespace shunt
