// Rolling and padding read `x` at computed positions, so they fuse into what uses them.
#include <fmt/core.h>

#include <map>
#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

/// Along each axis that is named, the result has the elements at those indices, which are in range.
Array rearranged(const Array& x, const std::map<size_t, Array>& indices) {
  Shape shape = x.shape();
  for (const auto& [axis, along] : indices) shape[axis] = along.size();
  if (element_count(shape) == 0) return zeros(shape, x.dtype());
  if (indices.empty()) return x;
  auto [table, access] = table_of(unwrap(x));
  const Strides strides = access.strides;
  for (const auto& [axis, along] : indices) access.strides[axis] = 0;
  Array positions = wrap(expression::positions(shape, access));
  for (const auto& [axis, along] : indices) {
    Shape aligned(std::vector<int64_t>(shape.size() - axis, 1));
    aligned.front() = along.size();
    positions += reshape(along * strides[axis], aligned);
  }
  return wrap(expression::gather(table, unwrap(positions)));
}

/// One pair for each axis, and the shape that they give.
std::pair<std::vector<PadWidths::Pair>, Shape> widths_for(const Array& x, const PadWidths& widths) {
  std::vector<PadWidths::Pair> pairs = widths.pairs;
  Shape shape = x.shape();
  if (pairs.size() == 1) pairs.resize(shape.size(), widths.pairs.front());
  if (pairs.size() != shape.size()) {
    throw Error(fmt::format("pad: the shape {} needs one pair of widths, or one for each axis, but got {}",
                            to_string(shape), pairs.size()));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t width : {pairs[axis].first, pairs[axis].second}) {
      if (width < 0 || width > INT64_MAX / 4)
        throw Error(fmt::format("pad: a width of {} is {}", width, width < 0 ? "negative" : "too large"));
      shape[axis] += width;
    }
  }
  check_shape("pad", shape);
  return {pairs, shape};
}

Array source_of(const Array& index, int64_t extent, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return clip(index, 0, extent - 1);
  if (mode == PadMode::wrap) return index % extent;
  const int64_t period = mode == PadMode::reflect ? 2 * (extent - 1) : 2 * extent;
  const Array phase = index % period;
  return where(phase < extent, phase, (mode == PadMode::reflect ? period : period - 1) - phase);
}

}  // namespace

Array roll(const Array& x, const Shape& shift, const Axes& axis) {
  const bool is_flat = !ArrayAccess::names_any(axis);
  const Array from = is_flat ? reshape(x, {x.size()}) : x;
  const std::vector<int64_t> axes = ArrayAccess::axes(axis, from);
  if (shift.size() != 1 && shift.size() != axes.size()) {
    throw Error(fmt::format("roll: needs one shift, or one for each of its {} axes, but got {}", axes.size(),
                            shift.size()));
  }
  std::map<size_t, int64_t> shifts;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t along = axis_index("roll", axes[i], from.shape());
    const int64_t extent = std::max<int64_t>(1, from.shape()[along]);
    shifts[along] = (shifts[along] + (shift[shift.size() == 1 ? 0 : i] % extent) + extent) % extent;
  }
  std::map<size_t, Array> indices;
  for (const auto& [along, distance] : shifts) {
    const Array behind = arange(from.shape()[along]) - distance;
    indices[along] = where(behind < 0, behind + from.shape()[along], behind);
  }
  return reshape(rearranged(from, indices), x.shape());
}

Array pad(const Array& x, const PadWidths& widths, Scalar value) {
  const auto [pairs, shape] = widths_for(x, widths);
  std::vector<Index> inside;
  inside.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    inside.emplace_back(Slice{pairs[axis].first, shape[axis] - pairs[axis].second});
  return update(wrap(ArrayAccess::constant("pad", shape, value, x.dtype())), inside, x);
}

Array pad(const Array& x, const PadWidths& widths, PadMode mode) {
  const auto [pairs, shape] = widths_for(x, widths);
  std::map<size_t, Array> indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == x.shape()[axis]) continue;
    if (x.shape()[axis] == 0) {
      throw Error(fmt::format("pad: axis {} of the shape {} is empty, so it has nothing to repeat", axis,
                              to_string(x.shape())));
    }
    indices[axis] = source_of(arange(shape[axis]) - pairs[axis].first, x.shape()[axis], mode);
  }
  return rearranged(x, indices);
}

}  // namespace shunt
