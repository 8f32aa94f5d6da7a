#include "core/expressions/calls.hpp"

#include "core/kernel/named_call.hpp"
#include "core/kernel/operations.hpp"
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

/// Puts a call together from dense operands, each over some of the kernel's axes.
class CallBuilder {
 public:
  using Axes = std::initializer_list<size_t>;

  CallBuilder(const Operation& operation, DType dtype, Shape extents)
      : call_{{.operation = &operation, .dtype = dtype, .extents = std::move(extents)}} {}

  Kernel& kernel() { return call_.kernel; }

  void add_input(const Expression& x, Axes axes) {
    call_.kernel.inputs.push_back(operand_over(axes));
    inputs_.push_back(x.node);
  }

  void add_output(DType dtype, Axes axes) {
    call_.kernel.outputs.push_back({operand_over(axes)});
    call_.results.push_back({dtype, element_count(shapes_.emplace_back(shape_over(axes)))});
  }

  /// It starts as `x`.
  void add_updated_output(const Expression& x, Axes axes) {
    add_output(x.dtype(), axes);
    call_.kernel.outputs.back().updates = inputs_.size();
    inputs_.push_back(x.node);
  }

  /// For a batch of matrices whose order is the second extent. `axis` has extent 1.
  void add_info(size_t axis, const MatrixComplaint& complaint) {
    add_output(int64, {axis});
    call_.results.back().check =
        std::make_shared<const Check>(Check{0, [=, n = call_.kernel.extents[1]](int64_t found) {
                                              return complaint((found - 1) / n, ((found - 1) % n) + 1);
                                            }});
  }

  std::vector<Expression> finish() && { return nodes_for(std::move(call_), shapes_, inputs_); }

 private:
  [[nodiscard]] Shape shape_over(Axes axes) const {
    Shape shape;
    for (const size_t axis : axes) shape.push_back(call_.kernel.extents[axis]);
    return shape;
  }

  [[nodiscard]] Operand operand_over(Axes axes) const {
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

  NamedCall call_;
  Inputs inputs_;
  std::vector<Shape> shapes_;
};

}  // namespace

std::vector<Expression> topk(const Expression& x, int64_t k) {
  enum : size_t { rows, length, kept };
  CallBuilder call(topk_operation, x.dtype(), {x.shape[0], x.shape[1], k});
  call.add_input(x, {rows, length});
  call.add_output(x.dtype(), {rows, kept});
  call.add_output(int64, {rows, kept});
  return std::move(call).finish();
}

Expression cumulative_sum(const Expression& x) {
  CallBuilder call(cumulative_sum_operation, x.dtype(), x.shape);
  call.add_input(x, {0, 1, 2});
  call.add_output(x.dtype(), {0, 1, 2});
  return std::move(call).finish().front();
}

Expression scatter_add(const Expression& x, const Expression& indices, const Expression& values) {
  enum : size_t { outer, count, inner, length };
  CallBuilder call(scatter_add_operation, x.dtype(), {x.shape[0], indices.shape[0], x.shape[2], x.shape[1]});
  call.add_input(indices, {count});
  call.add_input(values, {outer, count, inner});
  call.add_updated_output(x, {outer, length, inner});
  return std::move(call).finish().front();
}

Expression solve_batched(const Expression& a, const Expression& b, const MatrixComplaint& complaint) {
  enum : size_t { count, rows, columns, sides, one };
  CallBuilder call(solve_batched_operation, a.dtype(), {a.shape[0], a.shape[1], a.shape[2], b.shape[1], 1});
  call.add_input(a, {count, rows, columns});
  call.add_input(b, {count, sides, columns});
  call.add_output(a.dtype(), {count, sides, columns});
  call.add_info(one, complaint);
  return std::move(call).finish().front();
}

Expression cholesky_batched(const Expression& a, const MatrixComplaint& complaint) {
  enum : size_t { count, rows, columns, one };
  CallBuilder call(cholesky_batched_operation, a.dtype(), {a.shape[0], a.shape[1], a.shape[2], 1});
  call.add_input(a, {count, rows, columns});
  call.add_output(a.dtype(), {count, rows, columns});
  call.add_info(one, complaint);
  return std::move(call).finish().front();
}

Expression decode_attention(const AttentionOperands& operands) {
  enum : size_t { sequences, heads, width, capacity, rows };
  const auto& [q, sinks, window, compressed, spans, mask] = operands;
  CallBuilder call(decode_attention_operation, window.dtype(),
                   {q.shape[0], q.shape[1], q.shape[2], window.shape[1], compressed.shape[1]});
  call.add_input(q, {sequences, heads, width});
  call.add_input(sinks, {sequences, heads});
  call.add_input(window, {sequences, capacity, width});
  call.add_input(compressed, {sequences, rows, width});
  for (const Expression& span : spans) {
    const auto* same = std::get_if<node_kind::Constant>(&span.node->kind());
    call.kernel().modes += same == nullptr ? 'Y' : 'N';
    call.kernel().scalars.push_back(same == nullptr ? shunt_scalar{} : same->value);
    if (same == nullptr) call.add_input(span, {sequences});
  }
  call.kernel().modes += mask ? 'Y' : 'N';
  if (mask) call.add_input(*mask, {sequences, rows});
  call.add_output(float32, {sequences, heads, width});
  return std::move(call).finish().front();
}

std::vector<Expression> lapack(const RoutineCall& call, const std::vector<Expression>& updated,
                               std::function<std::string(int64_t info)> complaint) {
  const KernelGraph graph = graph_of(call);
  NamedCall named{graph.kernels.front()};
  Inputs inputs;
  std::vector<Shape> shapes;
  for (Output& output : named.kernel.outputs) {
    const Value& value = graph.values[output.value];
    named.results.push_back({value.dtype, value.elements});
    shapes.emplace_back(value.elements);
    if (!output.updates) continue;
    output.updates = inputs.size();
    inputs.push_back(updated[inputs.size()].node);
  }
  named.results.back().check = std::make_shared<const Check>(Check{0, std::move(complaint)});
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
