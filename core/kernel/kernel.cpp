#include "core/kernel/kernel.hpp"

#include <algorithm>
#include <string>

#include "core/kernel/operation.hpp"
#include "core/program/cost.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

shunt_tensor bind(const Binding& binding, DType dtype, const Box& tile, const Operand& operand,
                  std::span<const size_t> axes) {
  const Strides& strides = operand.strides;
  shunt_tensor tensor{.buffer = binding.buffer,
                      .offset = binding.layout.place(operand.offset + tile.offset(strides) - binding.origin),
                      .dtype = static_cast<shunt_dtype>(dtype),
                      .rank = static_cast<int32_t>(axes.size())};
  for (size_t i = 0; i < axes.size(); ++i) {
    tensor.shape[i] = tile.extents[axes[i]];
    tensor.strides[i] = binding.layout.place(strides[axes[i]]);
  }
  return tensor;
}

/// A fused program sees a complex tensor as two real ones, each in the other's gaps.
void show_to_a_program(shunt_tensor& tensor, bool is_imaginary) {
  const DType dtype{tensor.dtype};
  tensor.dtype = static_cast<shunt_dtype>(backend_type_of(dtype));
  if (!is_complex(dtype)) return;
  tensor.offset = (2 * tensor.offset) + (is_imaginary ? 1 : 0);
  for (int64_t& stride : tensor.strides) stride *= 2;
}

}  // namespace

const char* Kernel::name() const { return alias != nullptr ? alias : operation->name; }
bool Kernel::is_fused() const { return operation->kind == Operation::Kind::fused; }

bool Kernel::has_loops() const {
  return std::ranges::find(steps, SHUNT_OP_LOOP, &shunt_step::opcode) != steps.end();
}

bool Kernel::may_be_tiled() const { return operation->tiling && !writes_a_part; }

bool Kernel::starts_output(const Box& tile) const {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (outputs[0].strides[axis] == 0 && tile.begin[axis] > 0) return false;
  }
  return true;
}

bool Kernel::finishes_output(const Box& tile) const {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (outputs[0].strides[axis] == 0 && tile.end(axis) < extents[axis]) return false;
  }
  return true;
}

std::vector<size_t> Kernel::values_read() const {
  std::vector<size_t> values;
  values.reserve(inputs.size() + 1);
  for_each_read([&](size_t value) {
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  });
  return values;
}

size_t Kernel::signature() const {
  std::string bytes = operation->name;
  bytes += {static_cast<char>(dtype), static_cast<char>(reduction)};
  bytes.append(reinterpret_cast<const char*>(steps.data()), steps.size() * sizeof(shunt_step));
  return std::hash<std::string>{}(bytes);
}

KernelCall::KernelCall(const KernelGraph& graph, const Kernel& kernel, const Box& tile,
                       std::span<const Binding> inputs, std::span<const Binding> outputs)
    : scalars_(kernel.scalars) {
  static constexpr std::array<size_t, SHUNT_MAX_RANK> every_axis{0, 1, 2, 3, 4, 5, 6, 7};
  const auto add = [&](const Operand& operand, const Binding& binding, size_t fused_rank, bool is_imaginary) {
    tensors_.push_back(bind(binding, graph.values[operand.value].dtype, tile, operand,
                            kernel.is_fused() ? std::span(every_axis).first(fused_rank)
                                              : std::span(operand.axes).first(operand.rank)));
    if (kernel.is_fused()) show_to_a_program(tensors_.back(), is_imaginary);
  };
  const size_t rank = kernel.extents.size();
  const size_t input_count = kernel.inputs.size();
  tensors_.reserve(input_count + (2 * kernel.outputs.size()) + kernel.counters.size());
  for (size_t i = 0; i < input_count; ++i)
    add(kernel.inputs[i], inputs.empty() ? Binding{} : inputs[i], rank, kernel.inputs[i].is_imaginary);
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Binding binding = outputs.empty() ? Binding{} : outputs[i];
    add(kernel.outputs[i], binding, kernel.kept_rank(), false);
    if (kernel.is_fused() && is_complex(graph.values[kernel.outputs[i].value].dtype))
      add(kernel.outputs[i], binding, kernel.kept_rank(), true);
  }
  const size_t output_count = tensors_.size() - input_count;
  for (const Operand& counter : kernel.counters)
    tensors_.push_back(bind({}, int64, tile, counter, std::span(every_axis).first(rank)));

  const bool continues = !kernel.starts_output(tile);
  if (kernel.is_fused()) {
    program_ = {.size = sizeof program_,
                .steps = kernel.steps.data(),
                .step_count = static_cast<int32_t>(kernel.steps.size()),
                .rank = static_cast<int32_t>(kernel.extents.size()),
                .reduction = kernel.reduction,
                .reduced_rank = static_cast<int32_t>(kernel.reduced_rank),
                .accumulates = continues ? 1 : 0,
                .counter_count = static_cast<int32_t>(kernel.counters.size()),
                .counters = tensors_.data() + input_count + output_count,
                .element_flops = cost_of(kernel.steps, kernel.scalars).flops};
    for (const Operand& input : kernel.inputs) {
      if (input.is_table) {
        const Value& table = graph.values[input.value];
        program_.most_table_elements =
            std::max(program_.most_table_elements, (is_complex(table.dtype) ? 2 : 1) * table.elements);
      }
    }
    if (kernel.reports) {
      const bool is_first = std::ranges::all_of(tile.begin, [](int64_t begin) { return begin == 0; });
      program_.report = is_first ? SHUNT_REPORT_STARTS : SHUNT_REPORT_CONTINUES;
    }
    std::ranges::copy(tile.extents, program_.shape);
  } else if (continues) {  // beta becomes 1
    scalars_[1].real = 1;
    scalars_[3].real = 0;
  }
  call_ = {.size = sizeof call_,
           .operation = kernel.operation->name,
           .inputs = tensors_.data(),
           .outputs = tensors_.data() + input_count,
           .scalars = scalars_.data(),
           .input_count = static_cast<int32_t>(input_count),
           .output_count = static_cast<int32_t>(output_count),
           .scalar_count = static_cast<int32_t>(scalars_.size()),
           .program = kernel.is_fused() ? &program_ : nullptr,
           .modes = kernel.modes.c_str(),
           .precision = kernel.precision};
}

KernelCall::KernelCall(const KernelGraph& graph, const Kernel& kernel)
    : KernelCall(graph, kernel, Box::whole(kernel.extents), {}, {}) {}

}  // namespace shunt
