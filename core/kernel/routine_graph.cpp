#include "core/kernel/routine_graph.hpp"

#include "core/kernel/operation.hpp"

namespace shunt {

KernelGraph graph_of(const RoutineCall& call) {
  KernelGraph graph;
  Kernel& kernel = graph.kernels.emplace_back(Kernel{.operation = call.operation,
                                                     .dtype = call.dtype,
                                                     .extents = {call.n, call.m, call.k},
                                                     .scalars = {{.real = call.alpha.real()},
                                                                 {.real = call.beta.real()},
                                                                 {.real = call.alpha.imag()},
                                                                 {.real = call.beta.imag()}},
                                                     .modes = call.modes});
  const auto axis_of = [&](const RoutineArgument::Extent& extent) -> size_t {
    if (extent.axis) return *extent.axis;
    kernel.extents.push_back(extent.length);
    return kernel.extents.size() - 1;
  };

  const std::vector<RoutineArgument> arguments = call.operation->routine.arguments(call);
  std::vector<std::array<size_t, SHUNT_MAX_RANK>> axes;
  axes.reserve(arguments.size());
  for (const RoutineArgument& argument : arguments)
    axes.push_back({axis_of(argument.rows), axis_of(argument.columns)});

  graph.values.reserve(2 * arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RoutineArgument& argument = arguments[i];
    const int64_t rows = kernel.extents[axes[i][0]];
    const auto add_value = [&](Triangle::Side side) {
      graph.values.push_back({.dtype = argument.dtype.value_or(call.dtype),
                              .elements = rows * kernel.extents[axes[i][1]],
                              .triangle = {side, rows}});
      return graph.values.size() - 1;
    };
    const bool is_input = argument.role == RoutineArgument::Role::read;
    Operand operand{add_value(is_input ? argument.read_side : argument.written_side),
                    Strides(kernel.extents.size()), axes[i]};
    operand.strides[axes[i][0]] = 1;
    operand.strides[axes[i][1]] = rows;
    if (is_input) {
      kernel.inputs.push_back(std::move(operand));
      continue;
    }
    Output& output = kernel.outputs.emplace_back(Output{std::move(operand)});
    if (argument.role != RoutineArgument::Role::written) output.updates = add_value(argument.read_side);
    output.overwritten = argument.role == RoutineArgument::Role::overwritten;
    if (!output.overwritten) graph.results.push_back(output.value);
  }
  return graph;
}

}  // namespace shunt
