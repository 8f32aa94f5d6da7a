#include "frontends/array/views.hpp"

#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {

Expression broadcast_to(std::string_view function, const Expression& x, const Shape& shape) {
  check_shape(function, shape);
  const bool fits = x.shape.size() <= shape.size() &&
                    std::equal(x.shape.rbegin(), x.shape.rend(), shape.rbegin(),
                               [](int64_t from, int64_t to) { return from == to || from == 1; });
  if (!fits)
    throw Error(fmt::format("{}: cannot broadcast {} to {}", function, to_string(x.shape), to_string(shape)));
  return expression::broadcast(x, shape);
}

std::pair<NodePtr, Access> table_of(const Expression& x) {
  auto source = expression::source_of(x);
  if (source.first->elements() <= x.node->elements() || source.first->state().storage) return source;
  return {x.node, {dense_strides(x.shape)}};
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return wrap(broadcast_to("broadcast_to", unwrap(x), shape));
}
Array reshape(const Array& x, const Shape& shape) { return wrap(expression::reshape(unwrap(x), shape)); }
Array matrix_transpose(const Array& x) { return wrap(expression::matrix_transpose(unwrap(x))); }

Array permute_dims(const Array& x, const Axes& axes) {
  const std::vector<int64_t> named = ArrayAccess::axes(axes, x);
  axis_set("permute_dims", named, x.shape(), x.shape().size());
  if (named.size() != x.shape().size()) {
    throw Error(fmt::format("permute_dims: {} does not name every axis of the shape {}",
                            to_string(Shape(named)), to_string(x.shape())));
  }
  std::vector<size_t> order;
  order.reserve(named.size());
  for (const int64_t axis : named) order.push_back(axis_index("permute_dims", axis, x.shape()));
  return wrap(expression::permute(unwrap(x), order));
}

Array expand_dims(const Array& x, const Axes& axis) {
  if (!ArrayAccess::names_any(axis)) throw Error("expand_dims: needs an axis");
  const std::vector<int64_t> named = ArrayAccess::axes(axis, x);
  Shape shape;
  auto old = x.shape().begin();
  for (const bool is_new : axis_set("expand_dims", named, x.shape(), x.shape().size() + named.size()))
    shape.push_back(is_new ? 1 : *old++);
  check_shape("expand_dims", shape);
  return wrap({unwrap(x).node, shape});
}

Array squeeze(const Array& x, const Axes& axis) {
  const std::vector<bool> is_named =
      axis_set("squeeze", ArrayAccess::axes(axis, x), x.shape(), x.shape().size());
  Shape shape;
  for (size_t i = 0; i < is_named.size(); ++i) {
    if (is_named[i] && x.shape()[i] == 1) continue;
    if (is_named[i] && ArrayAccess::names_any(axis)) {
      throw Error(
          fmt::format("squeeze: axis {} of the shape {} is not of extent 1", i, to_string(x.shape())));
    }
    shape.push_back(x.shape()[i]);
  }
  return wrap({unwrap(x).node, shape});
}

Array flip(const Array& x, const Axes& axis) {
  std::vector<Index> indices;
  for (const bool is_named : axis_set("flip", ArrayAccess::axes(axis, x), x.shape(), x.shape().size()))
    indices.emplace_back(Slice{.step = is_named ? -1 : 1});
  return x[indices];
}

}  // namespace shunt
