#pragma once

#include <optional>
#include <shunt/shape.hpp>
#include <variant>
#include <vector>

#include "core/base/small_vector.hpp"

namespace shunt {

/// For each axis of some index space, how many elements one step along it moves in a row-major value.
using Strides = SmallVector<int64_t, 5>;

Strides dense_strides(const Shape& shape);

/// Where each index of some index space lies in a row-major value.
struct Access {
  Strides strides;
  int64_t offset = 0;

  std::strong_ordering operator<=>(const Access&) const = default;
};

/// The axis runs across several axes of the view, and would not once cut into (extent / inner, inner).
struct AxisToFactor {
  size_t axis;
  int64_t inner;
};
struct NotStrided {};

/// A loop over `extents` reads a view through `access`. Gives how the same loop reads the view's source.
std::variant<Access, AxisToFactor, NotStrided> look_through(const Shape& extents, const Access& access,
                                                            const Shape& view_shape, const Access& view);

/// A block of an index space.
struct Box {
  Strides begin;
  Shape extents;

  static Box whole(const Shape& extents) { return {Strides(extents.size()), extents}; }
  [[nodiscard]] int64_t end(size_t axis) const { return begin[axis] + extents[axis]; }
  [[nodiscard]] int64_t offset(const Strides& strides) const;
  [[nodiscard]] Box slab(size_t axis, int64_t from, int64_t to) const;
};

/// `rows` runs of `width` elements, `pitch` elements apart.
struct Region {
  int64_t offset = 0;
  int64_t width = 0;
  int64_t rows = 1;
  int64_t pitch = 0;

  bool operator==(const Region&) const = default;
};

/// The elements that `box` reads through `strides`, if they form a region.
std::optional<Region> footprint(const Box& box, const Strides& strides);

}  // namespace shunt
