#include "core/expressions/calls.hpp"

#include "core/types/shape.hpp"

namespace shunt::expression {
namespace {

std::vector<Expression> nodes_for(NamedCall call, const std::vector<Shape>& shapes, const Inputs& inputs) {
  const auto shared = std::make_shared<NamedCall>(std::move(call));
  std::vector<Expression> outputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    outputs.push_back(make(shared->results[i].dtype, shapes[i], node_kind::Call{shared, i}, inputs));
    shared->results[i].node = outputs.back().node;
  }
  return outputs;
}

}  // namespace

void CallBuilder::add_input(const Expression& x, Axes axes) {
  call_.kernel.inputs.push_back(operand_over(axes));
  inputs_.push_back(x.node);
}

void CallBuilder::add_output(DType dtype, Axes axes) {
  call_.kernel.outputs.push_back({operand_over(axes)});
  call_.results.push_back({dtype, element_count(shapes_.emplace_back(shape_over(axes)))});
}

void CallBuilder::add_updated_output(const Expression& x, Axes axes) {
  add_output(x.dtype(), axes);
  call_.kernel.outputs.back().updates = inputs_.size();
  inputs_.push_back(x.node);
}

void CallBuilder::add_info(size_t axis, const MatrixComplaint& complaint) {
  add_output(int64, {axis});
  call_.results.back().check =
      std::make_shared<const Check>(Check{0,
                                          [=, n = call_.kernel.extents[1]](int64_t found) {
                                            return complaint((found - 1) / n, ((found - 1) % n) + 1);
                                          },
                                          Error::Kind::matrix});
}

std::vector<Expression> CallBuilder::finish() && { return nodes_for(std::move(call_), shapes_, inputs_); }

Shape CallBuilder::shape_over(Axes axes) const {
  Shape shape;
  for (const size_t axis : axes) shape.push_back(call_.kernel.extents[axis]);
  return shape;
}

Operand CallBuilder::operand_over(Axes axes) const {
  Operand operand{
      .value = inputs_.size(), .strides = Strides(call_.kernel.extents.size()), .rank = axes.size()};
  std::ranges::copy(axes, operand.axes.begin());
  int64_t stride = 1;
  for (size_t i = operand.rank; i-- > 0;) {
    operand.strides[operand.axes[i]] = stride;
    stride *= call_.kernel.extents[operand.axes[i]];
  }
  return operand;
}

std::vector<Expression> lapack(const RoutineCall& call, const std::vector<Expression>& matrices,
                               std::function<std::string(int64_t info)> complaint) {
  const KernelGraph graph = graph_of(call);
  NamedCall named{graph.kernels.front()};
  Inputs inputs;
  std::vector<Shape> shapes;
  for (Operand& input : named.kernel.inputs) {
    input.value = inputs.size();
    inputs.push_back(matrices[inputs.size()].node);
  }
  for (Output& output : named.kernel.outputs) {
    const Value& value = graph.values[output.value];
    named.results.push_back({value.dtype, value.elements});
    shapes.emplace_back(value.elements);
    if (!output.updates) continue;
    output.updates = inputs.size();
    inputs.push_back(matrices[inputs.size()].node);
  }
  if (named.results.back().dtype == int32) {
    named.results.back().check =
        std::make_shared<const Check>(Check{0, std::move(complaint), Error::Kind::matrix});
  }
  return nodes_for(std::move(named), shapes, inputs);
}

std::vector<Expression> custom(const CustomOperation& operation, std::span<const Expression> inputs,
                               std::span<const TensorType> outputs, std::vector<shunt_scalar> scalars) {
  std::vector<TensorType> types;
  Inputs nodes;
  for (const Expression& input : inputs) {
    types.push_back({input.dtype(), input.shape});
    nodes.push_back(input.node);
  }
  NamedCall call{operation.kernel_for(types, outputs, std::move(scalars))};
  std::vector<Shape> shapes;
  for (const auto& [dtype, shape] : outputs) {
    call.results.push_back({dtype, element_count(shape)});
    shapes.push_back(shape);
  }
  return nodes_for(std::move(call), shapes, nodes);
}

}  // namespace shunt::expression
