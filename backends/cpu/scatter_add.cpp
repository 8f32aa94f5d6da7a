#include <algorithm>
#include <atomic>
#include <cmath>
#include <shunt/programs.hpp>

#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using plugin::parts_of;

/// The order of the additions depends only on the shapes. For integers, `T` is unsigned, so that sums wrap.
template <class T>
class Scatter {
 public:
  explicit Scatter(const shunt_kernel& kernel)
      : indices_(element_of<int64_t>(kernel.inputs[0])), values_(kernel.inputs[1]), x_(kernel.outputs[0]) {}

  void run() const {
    constexpr int64_t most_copies = 64;
    const int64_t copies =
        std::min(most_copies, outer_ * count_ * inner_ / std::max(4 * size_, elements_in_task));
    if (copies < 2 || !add_to_copies(copies)) add_to_parts();
  }

 private:
  /// Adds the values from `begin` to `end` whose indices lie from `low` to just below `high`.
  void add(T* x, int64_t begin, int64_t end, int64_t low, int64_t high) const {
    for (int64_t outer = 0; outer < outer_; ++outer, x += length_ * inner_) {
      const T* values = element_of<T>(values_, outer * values_.strides[0]);
      for (int64_t i = begin; i < end; ++i) {
        if (indices_[i] < low || indices_[i] >= high) continue;
        const T* row = values + (i * values_.strides[1]);
        if (inner_ == 1) {
          x[indices_[i]] += *row;
          continue;
        }
        for (int64_t j = 0; j < inner_; ++j) x[(indices_[i] * inner_) + j] += row[j];
      }
    }
  }

  /// Does nothing, and says so, if a copy overflows. Huge terms may yet cancel in their own order.
  [[nodiscard]] bool add_to_copies(int64_t copies) const {
    std::atomic<bool> are_finite = true;
    std::vector<std::vector<T>> totals(static_cast<size_t>(copies));
    const int64_t share = parts_of(count_, copies);
    run_tasks(copies, outer_ * count_ * inner_, [&](int64_t begin, int64_t end) {
      for (int64_t copy = begin; copy < end; ++copy) {
        std::vector<T>& own = totals[static_cast<size_t>(copy)];
        own.assign(static_cast<size_t>(size_), -T{0});
        add(own.data(), copy * share, std::min(count_, (copy + 1) * share), 0, length_);
        if (!std::ranges::all_of(own, [](T total) { return std::isfinite(total); })) are_finite = false;
      }
    });
    if (!are_finite) return false;
    T* x = element_of<T>(x_);
    run_tasks(parts_of(size_, elements_in_task), size_ * copies, [&](int64_t begin, int64_t end) {
      for (const std::vector<T>& own : totals) {
        for (int64_t i = begin * elements_in_task; i < std::min(size_, end * elements_in_task); ++i)
          x[i] += own[static_cast<size_t>(i)];
      }
    });
    return true;
  }

  // Copies of a large array would cost more than the additions. Each task goes through all the indices
  // instead.
  void add_to_parts() const {
    const int64_t parts = count_ * outer_ * inner_ > elements_in_task ? std::min(core_count(), length_) : 1;
    const int64_t share = parts_of(length_, parts);
    run_tasks(parts, outer_ * count_ * inner_, [&](int64_t begin, int64_t end) {
      add(element_of<T>(x_), 0, count_, begin * share, end * share);
    });
  }

  const int64_t* indices_;
  const shunt_tensor &values_, &x_;
  int64_t outer_ = x_.shape[0], length_ = x_.shape[1], inner_ = x_.shape[2], count_ = values_.shape[1];
  int64_t size_ = outer_ * length_ * inner_;
};

}  // namespace

void run_scatter_add(const shunt_kernel& kernel) {
  switch (kernel.outputs[0].dtype) {
    case SHUNT_FLOAT32: return Scatter<float>(kernel).run();
    case SHUNT_FLOAT64: return Scatter<double>(kernel).run();
    case SHUNT_INT32: return Scatter<uint32_t>(kernel).run();
    default: return Scatter<uint64_t>(kernel).run();
  }
}

}  // namespace shunt::cpu
