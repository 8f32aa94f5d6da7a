#pragma once

#include <shunt/kernel.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/simd/instruction_set.hpp"

namespace shunt::cpu {

/// The elements of a tensor in row-major order, after rotating its axes left.
class Walk {
 public:
  struct Place {
    std::array<int64_t, SHUNT_MAX_RANK> index;  ///< innermost first
    int64_t offset;                             ///< from the tensor's first element
  };

  Walk(const shunt_tensor& tensor, int rotation) {
    for (int i = tensor.rank - 1; i >= 0; --i) {
      const int axis = (i + rotation) % tensor.rank;
      if (rank_ > 0 && tensor.strides[axis] == axes_[rank_ - 1].extent * axes_[rank_ - 1].stride) {
        axes_[rank_ - 1].extent *= tensor.shape[axis];
      } else {
        axes_[rank_++] = {tensor.shape[axis], tensor.strides[axis]};
      }
    }
    if (rank_ == 0) axes_[rank_++] = {1, 1};
  }

  [[nodiscard]] int64_t stride() const { return axes_[0].stride; }

  [[nodiscard]] Place place_of(int64_t element) const {
    Place place;
    place.offset = 0;
    for (size_t axis = 0; axis < rank_; ++axis) {
      place.index[axis] = axis + 1 == rank_ ? element : element % axes_[axis].extent;
      if (axis + 1 < rank_) element /= axes_[axis].extent;
      place.offset += place.index[axis] * axes_[axis].stride;
    }
    return place;
  }

  /// Follows one block after the other, which spares the divisions.
  class Cursor {
   public:
    const Place& move_to(const Walk& walk, int64_t element) {
      const int64_t distance = element - std::exchange(element_, element);
      const Axis& inner = walk.axes_[0];
      const int64_t index = place_.index[0] + distance;
      if (distance == element + 1 || distance < 0 || index > inner.extent)
        return place_ = walk.place_of(element);
      if (index < inner.extent) {
        place_.index[0] = index;
        place_.offset += distance * inner.stride;
      } else if (++place_.index[1] < walk.axes_[1].extent) {
        place_.offset += walk.axes_[1].stride - (std::exchange(place_.index[0], 0) * inner.stride);
      } else {
        place_ = walk.place_of(element);
      }
      return place_;
    }

   private:
    int64_t element_ = -1;
    Place place_{};
  };

  [[nodiscard]] bool is_one_run(const Place& from, int64_t count) const {
    return from.index[0] + count <= axes_[0].extent;
  }
  /// Whether it goes over the same run again and again.
  [[nodiscard]] bool repeats_one_run() const { return rank_ == 2 && axes_[1].stride == 0; }

  /// Calls `visit(done, offset, runs)` for as many elements at a time as lie in equal runs.
  template <class Visitor>
  void for_each_plane(Place place, int64_t count, const Visitor& visit) const {
    auto& [index, offset] = place;
    const Axis& inner = axes_[0];
    for (int64_t done = 0;;) {
      Runs runs{std::min(count - done, inner.extent - index[0]), inner.stride};
      if (rank_ > 1 && runs.length == inner.extent && count - done >= 2 * inner.extent) {
        runs.count = axes_[1].extent - index[1];
        if (runs.count * inner.extent > count - done) runs.count = (count - done) / inner.extent;
        runs.pitch = axes_[1].stride;
      }
      visit(done, offset, runs);
      done += runs.length * runs.count;
      if (done == count) return;
      offset -= index[0] * inner.stride;
      index[0] = 0;
      for (size_t axis = 1; axis < rank_; ++axis) {
        const int64_t steps = axis == 1 ? runs.count : 1;
        offset += steps * axes_[axis].stride;
        index[axis] += steps;
        if (index[axis] < axes_[axis].extent) break;
        offset -= index[axis] * axes_[axis].stride;
        index[axis] = 0;
      }
    }
  }

 private:
  struct Axis {
    int64_t extent;
    int64_t stride;
  };

  std::array<Axis, SHUNT_MAX_RANK> axes_;  ///< innermost first, merged where they are contiguous
  size_t rank_ = 0;
};

}  // namespace shunt::cpu
