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
  for (const auto& [axis, along] : indices) positions += along * strides[axis];
  return wrap(expression::gather(table, unwrap(positions)));
}

bool is_better_read_in_place(const Expression& x, const Shape& shape) {
  constexpr int64_t shortest_row = 96;
  constexpr int64_t few_elements = 4096;  // a second kernel would cost more than any way of reading them
  const NodePtr source = expression::source_of(x).first;
  const bool is_in_memory = source->state().storage || !is_fusable(source->kind()) ||
                            is_one_of<node_kind::Constant>(source->kind());
  return is_in_memory && (shape.back() >= shortest_row || element_count(shape) <= few_elements);
}

}  // namespace shunt
