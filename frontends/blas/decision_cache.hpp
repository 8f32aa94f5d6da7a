#pragma once

#include "core/base/report_counters.hpp"

namespace shunt::blas {

/// The planner's last decision to leave a routine on the fallback device. After a call has emptied the
/// caches, the way through the runtime takes about a tenth of a millisecond, so the preload applies the
/// decision to equal calls by itself for a while. Any thread may use it: a race only misplaces one call, or
/// one count.
class DecisionCache {
 public:
  /// What the runtime has not seen.
  struct Unplanned {
    int equal_calls;
    uint64_t nanoseconds;
  };

  /// `row` is the report's row for the call that was planned, or null.
  void remember(double size, ReportCounters::Row* row, uint64_t predicted_nanoseconds, uint64_t nanoseconds) {
    size_ = size;
    row_ = row;
    predicted_nanoseconds_ = predicted_nanoseconds;
    nanoseconds_left_ = lasts - (2 * static_cast<int64_t>(nanoseconds));
  }

  [[nodiscard]] bool covers(double size) const { return size == size_ && nanoseconds_left_ > 0; }

  /// For a call that it covered.
  void count(uint64_t nanoseconds) {
    nanoseconds_left_ -= static_cast<int64_t>(nanoseconds);
    ++calls_;
    nanoseconds_ += nanoseconds;
    if (ReportCounters::Row* row = row_) {
      ++row->calls;
      row->nanoseconds += nanoseconds;
      row->predicted_nanoseconds += predicted_nanoseconds_;
    }
  }

  /// For a call that is to be planned.
  Unplanned take(double size) {
    const int calls = calls_.exchange(0);
    return {size == size_ ? calls : 0, nanoseconds_.exchange(0)};
  }

 private:
  static constexpr int64_t lasts = 40'000'000;

  std::atomic<double> size_;
  std::atomic<ReportCounters::Row*> row_;
  std::atomic<uint64_t> predicted_nanoseconds_;
  std::atomic<int64_t> nanoseconds_left_;
  std::atomic<int> calls_;
  std::atomic<uint64_t> nanoseconds_;
};

}  // namespace shunt::blas
