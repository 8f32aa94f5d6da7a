#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/operations/scatter_add.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/ranges.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

/// `others` is where the elements at index 0 lie in `table`, and one step along the axis is `stride` further.
Array gather(const NodePtr& table, const Shape& shape, const Access& others, const Array& positions,
             int64_t stride) {
  if (element_count(shape) == 0) return zeros(shape, table->dtype());
  return wrap(
      expression::gather(table, unwrap(wrap(expression::positions(shape, others)) + (positions * stride))));
}

Shape with_axis_replaced(const char* name, Shape shape, size_t axis, const Shape& replacement) {
  shape.insert(shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis)), replacement.begin(),
               replacement.end());
  check_shape(name, shape);
  return shape;
}

}  // namespace

Array take(const Array& x, const Array& indices, std::optional<int64_t> axis) {
  const Expression from{unwrap(x).node, axis ? x.shape() : Shape{x.size()}};
  const size_t along = axis_index("take", axis.value_or(0), from.shape);
  const Array positions = positions_along("take", from.shape, along, indices);
  auto [table, access] = table_of(from);
  const int64_t stride = access.strides[along];

  const auto at = static_cast<ptrdiff_t>(along);
  const Shape shape = with_axis_replaced("take", from.shape, along, indices.shape());
  access.strides.insert(access.strides.erase(access.strides.begin() + at), indices.shape().size(), 0);
  Shape aligned = indices.shape();
  aligned.resize(shape.size() - along, 1);
  return gather(table, shape, access, reshape(positions, aligned), stride);
}

Array scatter_add(const Array& x, const Array& indices, const Argument& values, std::optional<int64_t> axis) {
  constexpr const char* name = "scatter_add";
  if (x.dtype() == boolean) throw Error("scatter_add: needs numbers, but got bool. Use astype to count");
  const Shape whole = axis ? x.shape() : Shape{x.size()};
  const size_t along = axis_index(name, axis.value_or(0), whole);
  const Array positions = positions_along(name, whole, along, indices);
  const DType working = x.dtype() == uint64 ? int64 : working_type_of(x.dtype());
  // An integer has to fit in the array's own type, while a floating-point number is rounded only once.
  const Expression given = ArrayAccess::as_type(name, values, is_integer(working) ? x.dtype() : working);
  const Expression terms = broadcast_to(name, expression::cast(given, working),
                                        with_axis_replaced(name, whole, along, indices.shape()));
  if (element_count(terms.shape) == 0) return x;
  if (is_complex(working)) {
    return make_complex(scatter_add(real(x), positions, real(wrap(terms)), axis),
                        scatter_add(imag(x), positions, imag(wrap(terms)), axis));
  }
  const int64_t inner = dense_strides(whole)[along];
  const int64_t outer = x.size() / whole[along] / inner;
  const Expression sums =
      expression::scatter_add({expression::cast(unwrap(x), working).node, {outer, whole[along], inner}},
                              {unwrap(positions).node, {indices.size()}}, terms);
  return astype(wrap({sums.node, x.shape()}), x.dtype());
}

Array Array::operator[](const Array& indices) const {
  return indices.dtype() == boolean ? take_at(*this, {indices}) : take(*this, indices, 0);
}

Array take_along_axis(const Array& x, const Array& indices, int64_t axis) {
  constexpr const char* name = "take_along_axis";
  const size_t along = axis_index(name, axis, x.shape());
  Shape shape = indices.shape();
  bool fits = shape.size() == x.shape().size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    if (i != along && shape[i] == 1) shape[i] = x.shape()[i];
    fits = i == along || x.shape()[i] == shape[i] || x.shape()[i] == 1;
  }
  if (!fits) {
    throw Error(fmt::format("{}: indices of shape {} do not fit the shape {} beside axis {}", name,
                            to_string(indices.shape()), to_string(x.shape()), along));
  }
  check_shape(name, shape);
  const Array positions = positions_along(name, x.shape(), along, indices);
  auto [table, access] = table_of(unwrap(x));
  const int64_t stride = access.strides[along];
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i == along || x.shape()[i] == 1) access.strides[i] = 0;
  }
  return gather(table, shape, access, positions, stride);
}

}  // namespace shunt
