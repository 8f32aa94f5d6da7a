#include "frontends/array/rearranging.hpp"

#include "core/types/shape.hpp"
#include "frontends/array/views.hpp"

namespace shunt {

Array index_along(const Shape& shape, size_t axis) {
  Access access{Strides(shape.size())};
  access.strides[axis] = 1;
  return wrap(expression::positions(shape, access));
}

Array rearranged(const Expression& x, const Shape& shape, const std::map<size_t, Array>& indices) {
  if (const auto* same = std::get_if<node_kind::Constant>(&x.node->kind()))
    return wrap(expression::constant(x.dtype(), shape, same->value));
  if (indices.empty()) return wrap(x);
  auto [table, access] = table_of(x);
  const Strides strides = access.strides;
  for (const auto& [axis, along] : indices) access.strides[axis] = 0;
  Array positions = wrap(expression::positions(shape, access));
  for (const auto& [axis, along] : indices) positions += strides[axis] == 1 ? along : along * strides[axis];
  return wrap(expression::gather(table, unwrap(positions)));
}

Array elements_at(const Array& x, const Array& positions) {
  if (positions.size() == 0) return zeros(positions.shape(), x.dtype());
  return wrap(expression::gather(unwrap(x).node, unwrap(positions)));
}

AxesLast::AxesLast(const Array& x, const std::vector<size_t>& axes) : places_(x.shape().size()) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < places_.size(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  for (int64_t place = 0; const size_t axis : order) places_[axis] = place++;
  array = wrap(expression::permute(unwrap(x), order));
}

// Each element of the result reads every part. So one part must be most of it, in rows that can be read in
// runs, and none may need storing first.
bool is_worth_fusing(const std::vector<Expression>& parts, const Shape& shape) {
  constexpr int64_t shortest_row = 96;
  constexpr int64_t few_elements = 4096;  // a second kernel would cost more than any way of reading them
  const int64_t elements = element_count(shape);
  const auto is_at_hand = [](const Expression& part) {
    const NodePtr source = expression::source_of(part).first;
    return element_count(part.shape) > 0 && (source->state().storage || !is_fusable(source->kind()) ||
                                             is_one_of<node_kind::Constant>(source->kind()));
  };
  const auto is_the_bulk = [&](const Expression& part) {
    return element_count(part.shape) >= elements / 2 && part.shape.back() >= shortest_row &&
           expression::source_of(part).second.strides.back() == 1;
  };
  return std::ranges::all_of(parts, is_at_hand) &&
         (elements <= few_elements || std::ranges::any_of(parts, is_the_bulk));
}

}  // namespace shunt
