// Reading and replacing the part of an array that indices name.
#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/bridge.hpp"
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
  const int64_t count =
      std::max<int64_t>(0, step == 1 ? end - first : (end - first + step + (step > 0 ? -1 : 1)) / step);
  return {first, count, count > 1 ? step : 1};
}

template <class Kind>
size_t count_of(const Indices& indices) {
  return static_cast<size_t>(std::ranges::count_if(
      indices, [](const Index& index) { return std::holds_alternative<Kind>(index.value); }));
}

Selection selection_of(const detail::Window& window) {
  return {window.shape, {{window.strides.begin(), window.strides.end()}, window.offset}};
}

Selection select(const char* name, const Shape& shape, const Access& all, const Indices& indices) {
  const size_t named = count_of<int64_t>(indices) + count_of<Slice>(indices);
  if (named > shape.size()) {
    throw Error(fmt::format("{}: {} indices are too many for the shape {}", name, named, to_string(shape)),
                Error::Kind::index);
  }
  if (count_of<Ellipsis>(indices) > 1)
    throw Error(fmt::format("{}: there may be only one ellipsis", name), Error::Kind::index);

  Selection chosen{.access = {.offset = all.offset}};
  chosen.shape.reserve(shape.size());
  size_t axis = 0;
  const auto add = [&](const Run& run, bool keeps_axis) {
    const int64_t stride = all.strides[axis++];
    chosen.access.offset += run.first * stride;
    if (!keeps_axis) return;
    chosen.shape.push_back(run.count);
    chosen.access.strides.push_back(run.step * stride);
  };
  const auto add_whole_axes = [&](size_t count) {
    for (; count > 0; --count) add({.count = shape[axis]}, true);
  };
  for (const Index& index : indices) {
    if (const auto* slice = std::get_if<Slice>(&index.value)) {
      add(run_of(name, *slice, shape[axis]), true);
    } else if (const auto* position = std::get_if<int64_t>(&index.value)) {
      if (*position < -shape[axis] || *position >= shape[axis]) {
        throw Error(fmt::format("{}: {} is out of range for axis {} of the shape {}", name, *position, axis,
                                to_string(shape)),
                    Error::Kind::index);
      }
      add({*position < 0 ? *position + shape[axis] : *position}, false);
    } else if (std::holds_alternative<Ellipsis>(index.value)) {
      add_whole_axes(shape.size() - named);
    } else {
      chosen.shape.push_back(1);
      chosen.access.strides.push_back(0);
    }
  }
  add_whole_axes(shape.size() - axis);
  check_shape(name, chosen.shape);
  return chosen;
}

Array with_a_new_part(const Array& x, const Selection& chosen, const Argument& value) {
  Expression given = ArrayAccess::as_type("update", value, x.dtype());
  while (given.shape.size() > chosen.shape.size() && given.shape.front() == 1)
    given.shape.erase(given.shape.begin());
  const Expression replacement = broadcast_to("update", given, chosen.shape);
  const int64_t replaced = element_count(chosen.shape);
  if (replaced == 0) return x;

  if (replaced == x.size() && chosen.access == Access{dense_strides(chosen.shape)})
    return wrap({replacement.node, x.shape()});

  if (!is_a_small_update(unwrap(x).node->bytes(), replaced, x.size()))
    return wrap(expression::update(unwrap(x), replacement, chosen.access));
  // The caller still holds `x`, so what has piled up is computed before this update rather than with it.
  wrap(unwrap(x));
  return ArrayAccess::wrap_lazily(expression::update(unwrap(x), replacement, chosen.access));
}

}  // namespace

Array Array::operator[](const Indices& indices) const {
  Selection chosen = select("index", shape(), {dense_strides(shape())}, indices);
  return wrap(expression::view(unwrap(*this), std::move(chosen.shape), chosen.access));
}

Array update(const Array& x, const Indices& indices, const Argument& value) {
  return with_a_new_part(x, select("update", x.shape(), {dense_strides(x.shape())}, indices), value);
}

namespace detail {

Window Window::whole(const Shape& shape) {
  const Strides dense = dense_strides(shape);
  return {shape, {dense.begin(), dense.end()}};
}

Window select(const Window& window, const Indices& indices) {
  auto [shape, access] = shunt::select(
      "index", window.shape, {{window.strides.begin(), window.strides.end()}, window.offset}, indices);
  return {std::move(shape), {access.strides.begin(), access.strides.end()}, access.offset};
}

Array seen_through(const Array& x, const Window& window) {
  auto [shape, access] = selection_of(window);
  return wrap(expression::view(unwrap(x), std::move(shape), access));
}

Array updated_through(const Array& x, const Window& window, const Argument& value) {
  return with_a_new_part(x, selection_of(window), value);
}

}  // namespace detail
}  // namespace shunt
