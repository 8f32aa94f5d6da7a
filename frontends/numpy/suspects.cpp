#include "frontends/numpy/suspects.hpp"

#include <utility>

namespace shunt::numpy {
namespace {

/// The least block of its allocation's axes that holds a view.
struct Bounds {
  Extents first;
  Extents last;
  bool is_full = true;  ///< the view has each of its elements
};

Bounds bounds_of(const Operand& view) {
  const Extents& shape = view.memory->shape;
  Bounds all{shape, shape, false};
  for (int axis = 0; axis < shape.rank; ++axis) all.first[axis] = 0, --all.last[axis];
  if (view.dtype != view.memory->dtype) return all;
  Bounds bounds = all;
  Extents dense = shape;
  auto reach = static_cast<int64_t>(bytes_of(view.dtype));
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    dense[axis] = std::exchange(reach, reach * shape[axis]);
    bounds.first[axis] = bounds.last[axis] = view.offset / dense[axis] % shape[axis];
  }
  bounds.is_full = true;
  for (int own = 0; own < view.shape.rank; ++own) {
    const int64_t stride = view.strides[own];
    int axis = 0;
    while (axis < shape.rank && (shape[axis] == 1 || dense[axis] > std::abs(stride))) ++axis;
    if (stride == 0) continue;
    if (axis == shape.rank || stride % dense[axis] != 0) return all;
    bounds.is_full =
        bounds.is_full && std::abs(stride) == dense[axis] && bounds.first[axis] == bounds.last[axis];
    (stride < 0 ? bounds.first : bounds.last)[axis] += stride / dense[axis] * (view.shape[own] - 1);
    if (bounds.first[axis] < 0 || bounds.last[axis] >= shape[axis]) return all;
  }
  return bounds;
}

bool contains(const Operand& outer, const Operand& inner) {
  if (outer.is_the_same_view(inner) || is_all_of_it(outer)) return true;
  const Bounds around = bounds_of(outer);
  const Bounds inside = bounds_of(inner);
  for (int axis = 0; axis < around.first.rank; ++axis) {
    if (inside.first[axis] < around.first[axis] || inside.last[axis] > around.last[axis]) return false;
  }
  return around.is_full;
}

bool may_meet(const Operand& one, const Operand& other) {
  const Bounds first = bounds_of(one);
  const Bounds second = bounds_of(other);
  for (int axis = 0; axis < first.first.rank; ++axis) {
    if (first.last[axis] < second.first[axis] || second.last[axis] < first.first[axis]) return false;
  }
  return true;
}

}  // namespace

bool is_all_of_it(const Operand& view) {
  if (view.dtype != view.memory->dtype || view.offset != 0) return false;
  auto reach = static_cast<int64_t>(bytes_of(view.dtype));
  for (int found = 0; found < view.shape.rank; ++found) {
    const auto next = std::ranges::find(view.strides.span(), reach);
    if (next != view.strides.span().end())
      reach *= view.shape[static_cast<int>(next - view.strides.span().begin())];
  }
  return std::cmp_equal(reach, view.memory->bytes);
}

bool Suspects::pass_on(const Operand& view) {
  return view.memory != nullptr && std::erase_if(views_[view.memory->index], [&](const Operand& suspect) {
                                     return contains(view, suspect);
                                   }) > 0;
}

void Suspects::before_writing(const Operand& view, Test test) {
  bool has_tested_the_view = false;
  std::erase_if(views_[view.memory->index], [&](const Operand& suspect) {
    if (!may_meet(view, suspect)) return false;
    // A boundary that is set over a larger result.
    const bool is_smaller = view.shape.product() < suspect.shape.product();
    if (!is_smaller || !std::exchange(has_tested_the_view, true)) test(is_smaller ? view : suspect);
    return !is_smaller;
  });
}

void Suspects::finish(size_t allocation, Test test) {
  for (const Operand& suspect : std::exchange(views_[allocation], {})) test(suspect);
}

}  // namespace shunt::numpy
