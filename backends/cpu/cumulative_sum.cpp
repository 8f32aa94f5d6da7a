#include <algorithm>
#include <array>
#include <cmath>
#include <shunt/programs.hpp>

#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

using plugin::parts_of;

/// A task takes a segment of the middle axis for a band of the last. If there are several segments, their
/// totals are found first. A segment's sums are formed by themselves, and then added to what comes before it.
/// So it ends on just what the next one begins from, and a sum of positive terms never falls.
template <class T, class Total>
class Scan {
 public:
  explicit Scan(const shunt_kernel& kernel)
      : x_(kernel.inputs[0]),
        out_(kernel.outputs[0]),
        length_(x_.shape[1]),
        inner_(x_.shape[2]),
        band_(std::min(inner_, widest_band)),
        bands_(x_.shape[0] * parts_of(inner_, band_)) {
    constexpr int64_t enough_tasks = 64;
    segment_ = std::max(elements_in_task / band_, parts_of(length_, parts_of(enough_tasks, bands_)));
    segments_ = parts_of(length_, segment_);
  }

  void run() {
    const auto on_all = [&](const auto& run_task) {
      run_tasks(bands_ * segments_, x_.shape[0] * length_ * inner_, [&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) run_task(task);
      });
    };
    std::vector<Total> totals(segments_ > 1 ? static_cast<size_t>(bands_ * segments_ * band_) : 0);
    const auto totals_of = [&](int64_t task) { return totals.data() + (task * band_); };
    if (segments_ > 1) on_all([&](int64_t task) { add_up<false>(task, nullptr, start_at(totals_of(task))); });
    // Huge terms may overflow in a segment, and cancel in the whole.
    if (!std::ranges::all_of(totals, [](Total total) { return std::isfinite(total); })) {
      segment_ = length_;
      segments_ = 1;
    }
    on_all([&](int64_t task) {
      std::array<Total, widest_band> before;
      std::array<Total, widest_band> running;
      start_at(before.data());
      for (int64_t earlier = task - (task % segments_); earlier < task; ++earlier) {
        std::transform(before.begin(), before.begin() + band_, totals_of(earlier), before.begin(),
                       std::plus<>());
      }
      add_up<true>(task, before.data(), start_at(running.data()));
    });
  }

 private:
  static constexpr int64_t widest_band = 512;

  // -0 is the zero that changes nothing.
  Total* start_at(Total* totals) const {
    std::fill_n(totals, band_, static_cast<Total>(-0.0));
    return totals;
  }

  template <bool Writes>
  void add_up(int64_t task, const Total* __restrict before, Total* __restrict running) const {
    const int64_t bands_in_row = parts_of(inner_, band_);
    const int64_t outer = task / segments_ / bands_in_row;
    const int64_t first = task / segments_ % bands_in_row * band_;
    const int64_t width = std::min(band_, inner_ - first);
    const T* in = element_of<T>(x_, (outer * x_.strides[0]) + first);
    T* __restrict out = element_of<T>(out_, (outer * length_ * inner_) + first);
    const int64_t begin = task % segments_ * segment_;
    const int64_t end = std::min(length_, begin + segment_);
    const auto step = [&](int64_t at, int64_t i) {
      running[i] += in[(at * x_.strides[1]) + i];
      if (Writes) out[(at * inner_) + i] = static_cast<T>(before[i] + running[i]);
    };
    if (width == 1) {  // so that the total stays in a register
      for (int64_t at = begin; at < end; ++at) step(at, 0);
      return;
    }
    for (int64_t at = begin; at < end; ++at) {
      for (int64_t i = 0; i < width; ++i) step(at, i);
    }
  }

  const shunt_tensor x_;
  const shunt_tensor out_;
  int64_t length_;
  int64_t inner_;
  int64_t band_;
  int64_t bands_;
  int64_t segment_ = 0;
  int64_t segments_ = 0;
};

}  // namespace

void run_cumulative_sum(const shunt_kernel& kernel) {
  switch (kernel.inputs[0].dtype) {
    case SHUNT_FLOAT32: return Scan<float, double>(kernel).run();
    case SHUNT_FLOAT64: return Scan<double, double>(kernel).run();
    default: return Scan<uint64_t, uint64_t>(kernel).run();
  }
}

}  // namespace shunt::cpu
