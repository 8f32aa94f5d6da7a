#include "runtime/memory/target.hpp"

#include <cstring>

#include "core/types/shape.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {

Target::Target(void* data, size_t its_element_bytes, std::span<const int64_t> its_shape,
               std::span<const int64_t> its_strides)
    : element_bytes(its_element_bytes) {
  const auto add_axis = [&](int64_t length, int64_t stride) {
    if (!shape.empty() && strides.back() == length * stride) {
      shape.back() *= length;
      strides.back() = stride;
    } else {
      shape.push_back(length);
      strides.push_back(stride);
    }
  };
  int64_t reach = 1;
  for (size_t axis = 0; axis < its_shape.size(); ++axis) {
    add_axis(its_shape[axis], its_strides[axis]);
    reach += (its_shape[axis] - 1) * its_strides[axis];
  }
  add_axis(1, 1);
  span = {static_cast<std::byte*>(data), static_cast<size_t>(reach) * element_bytes};
  if (reach == element_count(shape)) shape = {};
}

std::byte* Target::place_of(int64_t index) const {
  int64_t place = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    place += index % shape[axis] * strides[axis];
  return &span[static_cast<size_t>(place) * element_bytes];
}

void Target::fill_from(const std::byte* value) const {
  if (!has_gaps()) return copy_in_host_memory(span.data(), value, span.size());
  const int64_t run = shape.back();
  const int64_t runs = element_count(shape) / run;
  const int64_t runs_in_a_slab = shape[shape.size() - 2];
  const size_t run_bytes = static_cast<size_t>(run) * element_bytes;
  const size_t pitch = static_cast<size_t>(strides[shape.size() - 2]) * element_bytes;
  const int64_t runs_in_a_part = parts_of(int64_t{1} << 16, run);
  run_on_copy_threads(static_cast<size_t>(parts_of(runs, runs_in_a_part)), [&](size_t part) {
    const int64_t first = static_cast<int64_t>(part) * runs_in_a_part;
    std::byte* to = nullptr;
    for (int64_t at = first; at < std::min(runs, first + runs_in_a_part); ++at) {
      to = at == first || at % runs_in_a_slab == 0 ? place_of(at * run) : to + pitch;
      std::memcpy(to, value + (static_cast<size_t>(at) * run_bytes), run_bytes);
    }
  });
}

}  // namespace shunt
