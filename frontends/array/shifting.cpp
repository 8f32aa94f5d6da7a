#include <fmt/core.h>

#include <map>
#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/rearranging.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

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

/// `index` lies at most `reach` outside the extent. A remainder is slow, so it is taken only if it must be.
Array source_of(const Array& index, int64_t extent, int64_t reach, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return clip(index, 0, extent - 1);
  const auto phase_in = [&](int64_t period) {
    return reach >= extent ? index % period
                           : where(index < 0, index + period, where(index < period, index, index - period));
  };
  if (mode == PadMode::wrap) return phase_in(extent);
  const int64_t period = mode == PadMode::reflect ? 2 * (extent - 1) : 2 * extent;
  const Array phase = phase_in(period);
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
  if (x.size() == 0 || shifts.empty()) return x;
  const auto [table, access] = table_of(unwrap(from));
  Array positions = wrap(expression::positions(from.shape(), access));
  for (const auto& [along, distance] : shifts) {
    const int64_t stride = access.strides[along];
    positions += where(index_along(from.shape(), along) < distance, (from.shape()[along] - distance) * stride,
                       -distance * stride);
  }
  return reshape(wrap(expression::gather(table, unwrap(positions))), x.shape());
}

Array pad(const Array& x, const PadWidths& widths, Scalar value) {
  const auto [pairs, shape] = widths_for(x, widths);
  Array filling = wrap(ArrayAccess::constant("pad", shape, value, x.dtype()));
  if (shape == x.shape()) return x;
  if (x.size() == 0) return filling;
  if (!is_worth_fusing({unwrap(x)}, shape)) {
    std::vector<Index> inside;
    inside.reserve(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis)
      inside.emplace_back(Slice{pairs[axis].first, shape[axis] - pairs[axis].second});
    return update(filling, inside, x);
  }
  Array is_inside = full({}, true);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == x.shape()[axis]) continue;
    const Array index = index_along(shape, axis);
    is_inside = is_inside & (index >= pairs[axis].first) & (index < shape[axis] - pairs[axis].second);
  }
  return where(is_inside, pad(x, widths, PadMode::edge), filling);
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
    indices[axis] = source_of(index_along(shape, axis) - pairs[axis].first, x.shape()[axis],
                              std::max(pairs[axis].first, pairs[axis].second), mode);
  }
  return element_count(shape) == 0 ? zeros(shape, x.dtype()) : rearranged(unwrap(x), shape, indices);
}

}  // namespace shunt
