// Reading and replacing the elements that masks and several arrays of indices name.
#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/ranges.hpp"
#include "frontends/array/rearranging.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

Shape axes_from(const Shape& shape, size_t first) {
  return std::vector<int64_t>(shape.begin() + static_cast<ptrdiff_t>(first), shape.end());
}

void check_fit(const char* name, const Shape& shape, size_t axis, const Array& index) {
  const bool is_a_mask = index.dtype() == boolean;
  if (axis + (is_a_mask ? index.shape().size() : 1) > shape.size()) {
    throw Error(fmt::format("{}: the indices are too many for the shape {}", name, to_string(shape)),
                Error::Kind::index);
  }
  if (!is_a_mask || std::ranges::equal(index.shape(), std::span(shape).subspan(axis, index.shape().size())))
    return;
  throw Error(fmt::format("{}: a mask of shape {} does not fit the shape {} from axis {}", name,
                          to_string(index.shape()), to_string(shape), axis),
              Error::Kind::index);
}

/// The leading axes count as one, of rows.
struct Rows {
  Rows(const char* name, const Shape& shape, const std::vector<Array>& indices) {
    size_t axis = 0;
    for (const Array& index : indices) {
      check_fit(name, shape, axis, index);
      const bool is_a_mask = index.dtype() == boolean;
      const int64_t extent = is_a_mask ? index.size() : shape[axis];
      const Array along = is_a_mask ? flat_nonzero(index) : positions_along(name, shape, axis, index);
      try {
        broadcast_shapes(name, chosen.shape(), along.shape());
      } catch (const Error& mismatch) {
        throw Error(mismatch.what(), Error::Kind::index);
      }
      chosen = axis == 0 && chosen.ndim() == 0 ? along : (chosen * extent) + along;
      count *= extent;
      axis += is_a_mask ? index.shape().size() : 1;
    }
    row = axes_from(shape, axis);
    selected = chosen.shape();
    selected.insert(selected.end(), row.begin(), row.end());
    check_shape(name, selected);
  }

  Array chosen = zeros({}, int64);
  int64_t count = 1;
  Shape row;
  Shape selected;
};

Array rows_at(const Array& x, int64_t count, const Array& chosen) {
  const int64_t length = x.size() / count;
  if (length == 1) return elements_at(x, chosen);
  const Shape shape{chosen.size(), length};
  return rearranged(unwrap(reshape(x, {count, length})), shape,
                    {{0, broadcast_to(reshape(chosen, {-1, 1}), shape)}});
}

Array value_for(const Argument& value, DType dtype, size_t most_axes) {
  Expression given = ArrayAccess::as_type("update_at", value, dtype);
  while (given.shape.size() > most_axes && given.shape.front() == 1) given.shape.erase(given.shape.begin());
  return wrap(given);
}

}  // namespace

Array take_at(const Array& x, const std::vector<Array>& indices) {
  const Rows rows("index", x.shape(), indices);
  if (element_count(rows.selected) == 0) return zeros(rows.selected, x.dtype());
  return reshape(rows_at(x, rows.count, rows.chosen), rows.selected);
}

Array update_at(const Array& x, const std::vector<Array>& indices, const Argument& value) {
  constexpr const char* name = "update_at";
  const bool is_one_mask = indices.size() == 1 && indices[0].dtype() == boolean;
  if (is_one_mask) {
    // If every row gets the same, it is a selection, and nothing needs counting.
    check_fit(name, x.shape(), 0, indices[0]);
    const Shape row = axes_from(x.shape(), indices[0].shape().size());
    Shape mask = indices[0].shape();
    mask.resize(x.shape().size(), 1);
    if (const Array given = value_for(value, x.dtype(), row.size()); given.shape().size() <= row.size())
      return where(reshape(indices[0], mask), wrap(broadcast_to(name, unwrap(given), row)), x);
  }
  const Rows rows(name, x.shape(), indices);
  const Array given = value_for(value, x.dtype(), rows.selected.size());
  const Array values = wrap(broadcast_to(name, unwrap(given), rows.selected));
  if (values.size() == 0) return x;

  // Each row learns which value it gets, counted from 1. Of several, as in NumPy, that is the last.
  const Array chosen = flattened(rows.chosen);
  const Array none = zeros({rows.count}, int64);
  const auto sources = [&] {
    if (given.size() == 1) return minimum(scatter_add(none, chosen, 1), 1);
    if (is_one_mask) return scatter_add(none, chosen, arange(1, chosen.size() + 1));
    const Array order = argsort(chosen);
    const Array sorted = elements_at(chosen, order);
    const Array is_last = concat({sorted[Slice{0, -1}] != sorted[Slice{1}], full({1}, true)});
    return scatter_add(none, sorted, where(is_last, order + 1, 0));
  }();
  const Shape table{rows.count, element_count(rows.row)};
  const Array arriving = given.size() == 1
                             ? reshape(given, {})
                             : reshape(rows_at(values, chosen.size(), maximum(sources - 1, 0)), table);
  return reshape(where(reshape(sources > 0, {-1, 1}), arriving, reshape(x, table)), x.shape());
}

Array repeat(const Array& x, const Argument& repeats, std::optional<int64_t> axis) {
  const Array from = axis ? x : flattened(x);
  const size_t along = axis_index("repeat", axis.value_or(0), from.shape());
  const int64_t extent = from.shape()[along];
  const bool is_a_number = ArrayAccess::array_in(repeats) == nullptr;
  const Expression given = ArrayAccess::as_type("repeat", repeats, int64);
  const auto complaint = [](int64_t count) {
    return fmt::format("repeat: cannot repeat an element {} times", count);
  };
  const Array counts = wrap(broadcast_to(
      "repeat", within(given, 0, (int64_t{1} << 58) / std::max<int64_t>(extent, 1), complaint), {extent}));
  Shape shape = from.shape();
  if (is_a_number) {
    const int64_t times = std::get<node_kind::Constant>(given.node->kind()).value.integer;
    shape[along] *= times;
    check_shape("repeat", shape);
    if (element_count(shape) == 0) return zeros(shape, x.dtype());
    const int64_t inner = dense_strides(from.shape())[along];
    return reshape(broadcast_to(reshape(from, {-1, 1, inner}), {x.size() / inner, times, inner}), shape);
  }
  shape[along] = sum(counts).item<int64_t>();
  check_shape("repeat", shape);
  if (element_count(shape) == 0) return zeros(shape, x.dtype());
  const Array endings = scatter_add(zeros({shape[along] + 1}, int64), cumulative_sum(counts), 1);
  return take(from, cumulative_sum(endings)[Slice{0, -1}], along);
}

}  // namespace shunt
