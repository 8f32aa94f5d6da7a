#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/seconds.hpp"

namespace shunt {

/// Hands out the parts of a split kernel as it runs. Each worker gets a part of what it could finish by the
/// time that the others do, at the speeds that they have shown. So one that lags is left less.
class Chunks {
 public:
  struct Range {
    int64_t begin;
    int64_t end;
  };

  /// What the fractions and the expected time are.
  enum class Shares {
    guessed,
    measured,
    fixed,  ///< each worker gets its fraction at once, whatever happens
  };

  /// Ranges begin at multiples of `unit`, and there is at least a unit for each worker.
  Chunks(int64_t extent, int64_t unit, std::span<const double> fractions, Seconds expected, Shares shares);

  /// For a worker that has ended its last range. Nothing if the others would finish the rest sooner.
  std::optional<Range> next(size_t index, Seconds now);
  void give_up(size_t worker) { workers_[worker].is_active = false; }
  /// What is left if every worker has given up.
  std::optional<Range> rest() { return take(units_ - taken_); }

 private:
  struct Worker {
    double speed;  ///< in units for each second
    double fraction;
    std::optional<Range> first;
    int64_t claimed = 0;
    Seconds since = 0;
    bool is_active = true;
  };

  std::optional<Range> take(int64_t units);
  [[nodiscard]] double fair_share_of(size_t worker, Seconds now) const;

  int64_t extent_;
  int64_t unit_;
  int64_t units_;
  int64_t taken_ = 0;
  std::vector<Worker> workers_;
};

}  // namespace shunt
