// Reading and replacing the part of an array that indices name.
#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/views.hpp"

namespace shunt {
namespace {

/// The positions that are chosen along one axis.
struct Run {
  int64_t first = 0;
  int64_t count = 1;
  int64_t step = 1;
};

struct Selection {
  std::vector<Run> runs;  ///< one for each axis of the array
  Shape shape;
  Access access;
};

Run run_of(const char* name, const Slice& slice, int64_t extent) {
  if (slice.step == 0) throw Error(fmt::format("{}: the step of a slice cannot be 0", name));
  const int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + extent;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, lowest, highest) : otherwise;
  };
  const int64_t first = bound(slice.start, step > 0 ? lowest : highest);
  const int64_t end = bound(slice.stop, step > 0 ? highest : lowest);
  const int64_t count = std::max<int64_t>(0, (end - first + step + (step > 0 ? -1 : 1)) / step);
  return {first, count, count > 1 ? step : 1};
}

template <class Kind>
size_t count_of(const Indices& indices) {
  return static_cast<size_t>(std::ranges::count_if(
      indices, [](const Index& index) { return std::holds_alternative<Kind>(index.value); }));
}

Selection select(const char* name, const Shape& shape, const Indices& indices) {
  const size_t named = count_of<int64_t>(indices) + count_of<Slice>(indices);
  if (named > shape.size())
    throw Error(fmt::format("{}: {} indices are too many for the shape {}", name, named, to_string(shape)));
  if (count_of<Ellipsis>(indices) > 1) throw Error(fmt::format("{}: there may be only one ellipsis", name));

  const Strides dense = dense_strides(shape);
  Selection chosen;
  const auto add = [&](const Run& run, bool keeps_axis) {
    const int64_t stride = dense[chosen.runs.size()];
    chosen.runs.push_back(run);
    chosen.access.offset += run.first * stride;
    if (!keeps_axis) return;
    chosen.shape.push_back(run.count);
    chosen.access.strides.push_back(run.step * stride);
  };
  const auto add_whole_axes = [&](size_t count) {
    for (; count > 0; --count) add({.count = shape[chosen.runs.size()]}, true);
  };
  for (const Index& index : indices) {
    const size_t axis = chosen.runs.size();
    if (const auto* slice = std::get_if<Slice>(&index.value)) {
      add(run_of(name, *slice, shape[axis]), true);
    } else if (const auto* position = std::get_if<int64_t>(&index.value)) {
      if (*position < -shape[axis] || *position >= shape[axis]) {
        throw Error(fmt::format("{}: {} is out of range for axis {} of the shape {}", name, *position, axis,
                                to_string(shape)));
      }
      add({*position < 0 ? *position + shape[axis] : *position}, false);
    } else if (std::holds_alternative<Ellipsis>(index.value)) {
      add_whole_axes(shape.size() - named);
    } else {
      chosen.shape.push_back(1);
      chosen.access.strides.push_back(0);
    }
  }
  add_whole_axes(shape.size() - chosen.runs.size());
  check_shape(name, chosen.shape);
  return chosen;
}

/// Blocks that cover all of `x` but the runs, which have no gaps.
std::vector<std::pair<Expression, Access>> blocks_around(const Expression& x, std::span<const Run> runs) {
  const Strides dense = dense_strides(x.shape);
  std::vector<std::pair<Expression, Access>> blocks;
  Box inside = Box::whole(x.shape);
  for (size_t axis = 0; axis < runs.size(); ++axis) {
    const auto [first, count, step] = runs[axis];
    const int64_t begin = step > 0 ? first : first - count + 1;
    for (const Box& block : {inside.slab(axis, 0, begin), inside.slab(axis, begin + count, x.shape[axis])}) {
      const Access place{dense, block.offset(dense)};
      blocks.emplace_back(expression::view(x, block.extents, place), place);
    }
    inside = inside.slab(axis, begin, begin + count);
  }
  return blocks;
}

}  // namespace

Array Array::operator[](const Indices& indices) const {
  const Selection chosen = select("index", shape(), indices);
  return wrap(expression::view(unwrap(*this), chosen.shape, chosen.access));
}

Array update(const Array& x, const Indices& indices, const Argument& value) {
  const Selection chosen = select("update", x.shape(), indices);
  Expression given = ArrayAccess::as_type("update", value, x.dtype());
  while (given.shape.size() > chosen.shape.size() && given.shape.front() == 1)
    given.shape.erase(given.shape.begin());
  const Expression replacement = broadcast_to("update", given, chosen.shape);
  const int64_t replaced = element_count(chosen.shape);
  if (replaced == 0) return x;

  // Writing in place takes an evaluation of its own, which is as slow as copying this much.
  constexpr size_t fewest_bytes_to_patch = size_t{512} << 10;
  if (replaced <= x.size() / 2 &&
      static_cast<size_t>(x.size()) * bytes_of(x.dtype()) >= fewest_bytes_to_patch) {
    // The caller still holds `x`, so what has piled up is computed before this patch rather than with it.
    return ArrayAccess::wrap_lazily(expression::patch(unwrap(wrap(unwrap(x))), replacement, chosen.access));
  }

  // Copying what is about to be replaced costs less than the launches that would avoid it, unless it is much.
  constexpr int64_t fewest_to_go_around = int64_t{1} << 18;
  const bool has_gaps =
      std::ranges::any_of(chosen.runs, [](const Run& run) { return std::abs(run.step) > 1; });
  const bool goes_around = !has_gaps && (replaced == x.size() || replaced >= fewest_to_go_around);
  std::vector<std::pair<Expression, Access>> parts{{unwrap(x), {dense_strides(x.shape())}}};
  if (goes_around) parts = blocks_around(unwrap(x), chosen.runs);
  parts.emplace_back(replacement, chosen.access);
  return wrap(expression::assemble(x.dtype(), x.shape(), parts));
}

}  // namespace shunt
