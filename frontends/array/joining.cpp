#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"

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

/// Each element picks its part, so that the result need not be stored.
Array select_among(const std::vector<Expression>& parts, const Shape& shape, size_t axis) {
  const auto is_dense = [](const Expression& part) {
    return expression::source_of(part).second.strides == dense_strides(part.shape);
  };
  // Parts that follow each other in memory are read in longer runs as vectors.
  if (axis == 0 && shape.size() > 1 && shape[0] > std::ssize(parts) && std::ranges::all_of(parts, is_dense)) {
    std::vector<Expression> vectors = parts;
    for (Expression& part : vectors) part.shape = {element_count(part.shape)};
    return reshape(select_among(vectors, {element_count(shape)}, 0), shape);
  }
  const Array index = index_along(shape, axis);
  Array joined;
  int64_t begin = 0;
  for (const Expression& part : parts) {
    const int64_t length = part.shape[axis];
    const Array spread =
        length == 1 ? wrap(part) : rearranged(part, shape, {{axis, clip(index - begin, 0, length - 1)}});
    joined = begin == 0 ? spread : where(index < begin, joined, spread);
    begin += length;
  }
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
  if (parts.size() <= most_to_select_among &&
      (std::ranges::all_of(parts, is_inflated_slice) || is_worth_fusing(parts, shape)))
    return select_among(parts, shape, axis);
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

Array tile(const Array& x, const Shape& repetitions) {
  check_shape("tile", repetitions);
  Shape shape = x.shape();
  shape.insert(shape.begin(), repetitions.size() - std::min(repetitions.size(), shape.size()), 1);
  Array tiled = reshape(x, shape);
  for (size_t axis = shape.size() - repetitions.size(); const int64_t times : repetitions) {
    if (static_cast<double>(shape[axis]) * static_cast<double>(times) > 0x1p62) {
      throw Error(fmt::format("tile: {} times the shape {} is too large", to_string(repetitions),
                              to_string(x.shape())));
    }
    const int64_t block = element_count(std::span(shape).subspan(axis));
    const int64_t blocks = element_count(std::span(shape).first(axis));
    shape[axis++] *= times;
    check_shape("tile", shape);
    tiled = reshape(broadcast_to(reshape(tiled, {blocks, 1, block}), {blocks, times, block}), shape);
  }
  return tiled;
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
