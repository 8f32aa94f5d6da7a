#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {
namespace {

std::vector<Expression> parts_of(const char* name, const std::vector<Array>& arrays) {
  if (arrays.empty()) throw Error(fmt::format("{}: needs at least one array", name));
  DType dtype = boolean;
  for (const Array& array : arrays) dtype = result_type(dtype, array.dtype());
  std::vector<Expression> parts;
  parts.reserve(arrays.size());
  for (const Array& array : arrays) parts.push_back(expression::cast(unwrap(array), dtype));
  return parts;
}

// Each element picks its part, so that the parts need not be stored. They have one index along the axis.
Array select_among(const std::vector<Expression>& parts, size_t axis) {
  Shape along(std::vector<int64_t>(parts.front().shape.size(), 1));
  along[axis] = std::ssize(parts);
  const Array index = reshape(arange(parts.size()), along);
  Array joined = wrap(parts.back());
  for (size_t i = parts.size() - 1; i-- > 0;) joined = where(index == i, wrap(parts[i]), joined);
  return joined;
}

Array join(const char* name, const std::vector<Expression>& parts, size_t axis) {
  if (parts.size() == 1) return wrap(parts.front());
  Shape shape = parts.front().shape;
  shape[axis] = 0;
  for (const Expression& part : parts) {
    shape[axis] += part.shape[axis];
    check_shape(name, shape);
  }
  constexpr size_t most_to_select_among = 4;
  const auto is_inflated_slice = [&](const Expression& part) {
    return part.shape[axis] == 1 && part.node->is_inflated();
  };
  if (parts.size() <= most_to_select_among && std::ranges::all_of(parts, is_inflated_slice))
    return select_among(parts, axis);
  Access place{dense_strides(shape)};
  std::vector<std::pair<Expression, Access>> placed;
  for (const Expression& part : parts) {
    placed.emplace_back(part, place);
    place.offset += part.shape[axis] * place.strides[axis];
  }
  return wrap(expression::assemble(parts.front().dtype(), shape, placed));
}

}  // namespace

Array concat(const std::vector<Array>& arrays, std::optional<int64_t> axis) {
  std::vector<Expression> parts = parts_of("concat", arrays);
  if (!axis) {
    for (Expression& part : parts) part.shape = {element_count(part.shape)};
  }
  const Shape& first = parts.front().shape;
  const size_t along = axis_index("concat", axis.value_or(0), first);
  for (const Expression& part : parts) {
    Shape levelled = part.shape;
    if (levelled.size() == first.size()) levelled[along] = first[along];
    if (levelled != first) {
      throw Error(fmt::format("concat: cannot join {} and {} along axis {}: the other axes differ",
                              to_string(first), to_string(part.shape), along));
    }
  }
  return join("concat", parts, along);
}

Array stack(const std::vector<Array>& arrays, int64_t axis) {
  std::vector<Expression> parts = parts_of("stack", arrays);
  const Shape& first = arrays.front().shape();
  const size_t along = axis_index("stack", axis, first, first.size() + 1);
  for (Expression& part : parts) {
    if (part.shape != first)
      throw Error(fmt::format("stack: the shapes {} and {} differ", to_string(first), to_string(part.shape)));
    part.shape.insert(part.shape.begin() + static_cast<ptrdiff_t>(along), 1);
    check_shape("stack", part.shape);
  }
  return join("stack", parts, along);
}

}  // namespace shunt
