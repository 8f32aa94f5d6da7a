#include "core/expressions/slabs.hpp"

#include <map>

#include "core/types/shape.hpp"

namespace shunt::expression {
namespace {

/// Moves a view from the end of a graph towards its beginning. The recursion is no deeper than a pending
/// graph.
class Slicer {
 public:
  /// The same elements as `view` would give.
  Expression part_of(const NodePtr& node, const Shape& shape, const Access& access) {
    Shape distinct = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (access.strides[axis] == 0) distinct[axis] = 1;
    }
    const auto [place, is_new] = made_.try_emplace({node, distinct, access});
    if (is_new) {
      const std::optional<Expression> anew =
          node->pending_graph().oversized_elements > 0 ? remade(*node, distinct, access) : std::nullopt;
      place->second = anew ? anew->node : view({node, node->shape()}, distinct, access).node;
    }
    return broadcast({place->second, distinct}, shape);
  }

 private:
  std::optional<Expression> remade(const Node& node, Shape shape, Access access) {
    Inputs inputs = node.state().inputs;
    if (inputs.empty()) return std::nullopt;
    if (is_one_of<node_kind::Elementwise>(node.kind())) {
      for (NodePtr& input : inputs) {
        if (!is_one_of<node_kind::Constant>(input->kind())) input = part_of(input, shape, access).node;
      }
      return make(node.dtype(), shape, NodeKind(node.kind()), std::move(inputs));
    }
    const auto* seen = std::get_if<node_kind::View>(&node.kind());
    const auto* reduction = std::get_if<node_kind::Reduce>(&node.kind());
    if (inputs.size() > 1 || (seen == nullptr && reduction == nullptr)) return std::nullopt;
    const auto kept_rank = std::ssize(node.shape());
    const Access inner = seen != nullptr
                             ? seen->access
                             : Access{{reduction->strides.begin(), reduction->strides.begin() + kept_rank}};

    auto through = look_through(shape, access, node.shape(), inner);
    while (const auto* split = std::get_if<AxisToFactor>(&through)) {
      const auto at = static_cast<ptrdiff_t>(split->axis);
      shape.insert(shape.begin() + at, shape[split->axis] / split->inner);
      shape[split->axis + 1] = split->inner;
      access.strides.insert(access.strides.begin() + at, access.strides[split->axis] * split->inner);
      through = look_through(shape, access, node.shape(), inner);
    }
    auto* source = std::get_if<Access>(&through);
    if (source == nullptr ||
        shape.size() + (seen != nullptr ? 0 : reduction->reduced.size()) > SHUNT_MAX_RANK)
      return std::nullopt;
    if (seen != nullptr) return part_of(inputs[0], shape, *source);

    Shape loop = shape;
    loop.insert(loop.end(), reduction->reduced.begin(), reduction->reduced.end());
    source->strides.insert(source->strides.end(), reduction->strides.begin() + kept_rank,
                           reduction->strides.end());
    return make(node.dtype(), shape,
                node_kind::Reduce{reduction->reduction, reduction->reduced, dense_strides(loop)},
                {part_of(inputs[0], loop, *source).node});
  }

  std::map<std::tuple<NodePtr, std::vector<int64_t>, Access>, NodePtr> made_;
};

}  // namespace

Expression slab_of(const Expression& x, size_t axis, int64_t begin, int64_t end) {
  const Strides dense = dense_strides(x.shape);
  Shape shape = x.shape;
  shape[axis] = end - begin;
  return Slicer().part_of(x.node, shape, {dense, begin * dense[axis]});
}

}  // namespace shunt::expression
