#include "core/types/strides.hpp"

#include <algorithm>

namespace shunt {

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// The read stays strided as long as each axis of the loop moves along one axis of the view, and all of them
// together never carry from that axis into the next.
std::variant<Access, AxisToFactor, NotStrided> look_through(const Shape& extents, const Access& access,
                                                            const Shape& view_shape, const Access& view) {
  const Strides dense = dense_strides(view_shape);
  Access result{Strides(extents.size()), view.offset};
  std::vector<int64_t> lowest(view_shape.size());
  for (size_t along = 0; along < view_shape.size(); ++along) {
    lowest[along] = access.offset / dense[along] % view_shape[along];
    result.offset += lowest[along] * view.strides[along];
  }
  std::vector<int64_t> highest = lowest;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t stride = access.strides[axis];
    if (extents[axis] == 1 || stride == 0) continue;
    size_t along = 0;
    while (dense[along] > std::abs(stride)) ++along;
    if (stride % dense[along] != 0) return NotStrided{};
    const int64_t step = stride / dense[along];
    const int64_t length = view_shape[along];
    if ((extents[axis] - 1) * std::abs(step) >= length) {
      if (length % step != 0 || extents[axis] % (length / step) != 0) return NotStrided{};
      return AxisToFactor{axis, length / std::abs(step)};
    }
    (step > 0 ? highest : lowest)[along] += (extents[axis] - 1) * step;
    if (highest[along] >= length || lowest[along] < 0) return NotStrided{};
    result.strides[axis] = step * view.strides[along];
  }
  return result;
}

int64_t Box::offset(const Strides& strides) const {
  int64_t sum = 0;
  for (size_t axis = 0; axis < begin.size(); ++axis) sum += begin[axis] * strides[axis];
  return sum;
}

Box Box::slab(size_t axis, int64_t from, int64_t to) const {
  Box part = *this;
  part.begin[axis] = from;
  part.extents[axis] = to - from;
  return part;
}

std::optional<Region> footprint(const Box& box, const Strides& strides) {
  std::vector<std::pair<int64_t, int64_t>> moving;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0 && box.extents[axis] > 1) moving.emplace_back(strides[axis], box.extents[axis]);
  }
  std::ranges::sort(moving);
  Region region{.offset = box.offset(strides), .width = 1, .rows = 1, .pitch = 1};
  for (const auto& [stride, extent] : moving) {
    if (region.rows == 1 && stride == region.width) {
      region.pitch = region.width *= extent;
    } else if (region.rows == 1 && stride > region.width) {
      region.pitch = stride;
      region.rows = extent;
    } else if (stride == region.pitch * region.rows) {
      region.rows *= extent;
    } else {
      return std::nullopt;
    }
  }
  return region;
}

}  // namespace shunt
