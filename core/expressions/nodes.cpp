#include "core/expressions/expressions.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {

NodePtr make_node(DType dtype, std::span<const int64_t> extents, NodeKind&& how, Inputs&& inputs) {
  return std::make_shared<Node>(dtype, extents, std::move(how), Node::State{.inputs = std::move(inputs)});
}

Expression make(DType dtype, Shape shape, NodeKind&& how, Inputs inputs) {
  if (element_count(shape) == 0) return constant(dtype, shape, {});
  NodePtr node = make_node(dtype, shape, std::move(how), std::move(inputs));
  return {std::move(node), std::move(shape)};
}

Expression data(DType dtype, const Shape& shape, std::shared_ptr<Storage> storage, node_kind::Data how) {
  return {std::make_shared<Node>(dtype, shape, how, Node::State{.storage = std::move(storage)}), shape};
}

Expression constant(DType dtype, const Shape& shape, shunt_scalar value) {
  return {std::make_shared<Node>(dtype, shape, node_kind::Constant{value}, Node::State{}), shape};
}

Expression whole_number(DType dtype, int64_t value) {
  return constant(
      dtype, {},
      is_inexact(dtype) ? shunt_scalar{.real = static_cast<double>(value)} : shunt_scalar{.integer = value});
}

Expression positions(const Shape& shape, const Access& access) {
  int64_t end = access.offset + 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    end += std::max<int64_t>(0, (shape[axis] - 1) * access.strides[axis]);
  return view(make(int64, {end}, node_kind::Counter{}, {}), shape, access);
}

Expression checked(const Expression& x, const Expression& evidence, Check check) {
  node_kind::View same;
  same.access.strides = {1};
  same.check = std::make_shared<const Check>(std::move(check));
  return {make(x.dtype(), {element_count(x.shape)}, std::move(same), {x.node, evidence.node}).node, x.shape};
}

Expression assemble(DType dtype, const Shape& shape,
                    const std::vector<std::pair<Expression, Access>>& parts) {
  node_kind::Assemble how;
  Inputs inputs;
  for (const auto& [part, place] : parts) {
    if (element_count(part.shape) == 0) continue;
    how.parts.push_back({part.shape, place});
    inputs.push_back(part.node);
  }
  return make(dtype, shape, std::move(how), std::move(inputs));
}

Expression update(const Expression& x, const Expression& part, const Access& place) {
  return make(x.dtype(), x.shape, node_kind::Update{{part.shape, place}}, {x.node, part.node});
}

Expression gather(const NodePtr& table, const Expression& positions) {
  return make(table->dtype(), positions.shape, node_kind::Gather{}, {positions.node, table});
}

}  // namespace shunt::expression
