#include "core/kernel/operation.hpp"

#include <algorithm>

#include "core/types/dtype.hpp"

namespace shunt {
namespace {

/// A fused program may use only a part of a value.
double bytes_used(const KernelGraph& graph, const Kernel& kernel, const Operand& operand) {
  const Value& value = graph.values[operand.value];
  auto bytes = static_cast<double>(bytes_of(value.dtype));
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
    if (operand.strides[axis] != 0 || operand.is_table) bytes *= static_cast<double>(kernel.extents[axis]);
  }
  return std::min(bytes, static_cast<double>(value.bytes_to_move()));
}

}  // namespace

double elements_of(const Kernel& kernel, const Operand& operand) {
  double elements = 1;
  for (size_t i = 0; i < operand.rank; ++i) elements *= static_cast<double>(kernel.extents[operand.axes[i]]);
  return elements;
}

double traffic_as_work(const Kernel& kernel) {
  double elements = 0;
  for (const Operand& input : kernel.inputs) elements += elements_of(kernel, input);
  for (const Output& output : kernel.outputs) elements += elements_of(kernel, output);
  return flops_per_byte * static_cast<double>(bytes_of(kernel.dtype)) * elements;
}

double work_of_a_routine(const Kernel& kernel) {
  const auto size = [&](size_t axis) { return static_cast<double>(kernel.extents[axis]); };
  const double flops =
      kernel.operation->routine.flops(size(axis_m), size(axis_n), size(axis_k), kernel.modes);
  return ((is_complex(kernel.dtype) ? 4 : 1) * flops) + traffic_as_work(kernel);
}

double bytes_touched(const KernelGraph& graph, const Kernel& kernel) {
  double bytes = 0;
  for (const Output& output : kernel.outputs) {
    const bool is_whole = kernel.is_fused() && !kernel.writes_a_part;
    bytes += is_whole ? static_cast<double>(graph.values[output.value].bytes())
                      : (output.updates && !kernel.is_fused() ? 2 : 1) * bytes_used(graph, kernel, output);
  }
  for (auto input = kernel.inputs.begin(); input != kernel.inputs.end(); ++input) {
    const bool is_first = std::ranges::find(kernel.inputs, input->value, &Operand::value) == input;
    if (is_first) bytes += bytes_used(graph, kernel, *input);
  }
  return bytes;
}

}  // namespace shunt
