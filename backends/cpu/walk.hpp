#pragma once

#include <shunt/kernel.h>

#include <algorithm>
#include <array>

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

  [[nodiscard]] bool is_one_run(const Place& from, int64_t count) const {
    return from.index[0] + count <= axes_[0].extent;
  }
  /// Whether it goes over the same run again and again.
  [[nodiscard]] bool repeats_one_run() const { return rank_ == 2 && axes_[1].stride == 0; }

  /// Calls `visit(done, offset, length)` for each run of elements that lie `stride()` apart.
  template <class Visitor>
  void for_each_run(Place place, int64_t count, const Visitor& visit) const {
    auto& [index, offset] = place;
    for (int64_t done = 0; done < count;) {
      const int64_t length = std::min(count - done, axes_[0].extent - index[0]);
      visit(done, offset, length);
      done += length;
      offset -= index[0] * stride();
      index[0] = 0;
      for (size_t axis = 1; axis < rank_; ++axis) {
        offset += axes_[axis].stride;
        if (++index[axis] < axes_[axis].extent) break;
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

/// Copies `count` elements of `bytes` each. The strides are in elements.
void copy_run(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count,
              size_t bytes);

}  // namespace shunt::cpu
