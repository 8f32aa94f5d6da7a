#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <shunt/error.hpp>

#include "core/expressions/expressions.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {

// The node gets the fewest axes that will do, so that a later view is the more likely to see through it.
Expression view(const Expression& x, Shape shape, const Access& access) {
  if (const auto* same = std::get_if<node_kind::Constant>(&x.node->kind()))
    return constant(x.dtype(), shape, same->value);
  if (element_count(shape) == 0) return constant(x.dtype(), shape, {});
  Strides merged;
  node_kind::View how{{.offset = access.offset}};
  Strides& strides = how.access.strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!merged.empty() && strides.back() == access.strides[axis] * shape[axis]) {
      merged.back() *= shape[axis];
      strides.back() = access.strides[axis];
    } else {
      merged.push_back(shape[axis]);
      strides.push_back(access.strides[axis]);
    }
  }
  // Dense axes have all become one.
  const bool is_dense = strides.empty() || (strides.size() == 1 && strides[0] == 1);
  if (is_dense && element_count(shape) == x.node->elements()) return {x.node, std::move(shape)};
  return {make_node(x.dtype(), {merged.data(), merged.size()}, std::move(how), {x.node}), std::move(shape)};
}

Expression reshape(const Expression& x, Shape shape) {
  const Shape asked = shape;
  const int64_t count = element_count(x.shape);
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::ranges::count(shape, -1) > 0) {
    throw Error(fmt::format("reshape: the shape {} has more than one -1", to_string(asked)));
  }
  check_shape("reshape", shape);
  if (unknown != shape.end()) {
    if (element_count(shape) == 0)
      throw Error(fmt::format("reshape: the -1 in {} could be any extent", to_string(asked)));
    *unknown = count / element_count(shape);
  }
  if (element_count(shape) != count) {
    throw Error(fmt::format("reshape: cannot fit the {} elements of {} into {}", count, to_string(x.shape),
                            to_string(asked)));
  }
  return {x.node, shape};
}

Expression broadcast(const Expression& x, const Shape& shape) {
  if (element_count(x.shape) == element_count(shape)) return {x.node, shape};
  const Strides dense = dense_strides(x.shape);
  Strides strides(shape.size());
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1) strides[shape.size() - x.shape.size() + axis] = dense[axis];
  }
  return view(x, shape, {std::move(strides)});
}

Expression permute(const Expression& x, std::span<const size_t> order) {
  const Strides dense = dense_strides(x.shape);
  Shape shape;
  Access access;
  for (const size_t axis : order) {
    shape.push_back(x.shape[axis]);
    access.strides.push_back(dense[axis]);
  }
  return view(x, shape, access);
}

Expression matrix_transpose(const Expression& x) {
  const size_t rank = x.shape.size();
  if (rank < 2) {
    throw Error(
        fmt::format("matrix_transpose: needs at least 2 axes, but the shape is {}", to_string(x.shape)));
  }
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return permute(x, order);
}

std::pair<NodePtr, Access> source_of(const Expression& x) {
  std::pair<NodePtr, Access> source{x.node, {dense_strides(x.shape)}};
  while (const auto* how = std::get_if<node_kind::View>(&source.first->kind())) {
    const Node::State state = source.first->state();
    if (state.inputs.size() != 1) break;
    const auto through = look_through(x.shape, source.second, source.first->shape(), how->access);
    const auto* access = std::get_if<Access>(&through);
    if (access == nullptr) break;
    source = {state.inputs.front(), *access};
  }
  return source;
}

}  // namespace shunt::expression
