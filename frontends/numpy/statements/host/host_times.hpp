#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "core/base/seconds.hpp"

namespace shunt::numpy {

/// What the host takes for each kind of tape, as a multiple of the tape's estimate. Once a loop is on a
/// device, the host gives no more samples, so one stall must not count.
class HostTimes {
 public:
  /// The estimate is for one core, and memory does not keep up with many.
  static Seconds guess(Seconds estimate, int threads) { return estimate * std::max(0.15, 1.0 / threads); }

  [[nodiscard]] Seconds expected(uint64_t key, Seconds estimate, int threads) const {
    const Kind& kind = kinds_[key % kinds_.size()];
    return kind.key == key ? estimate * std::ranges::min(kind.latest) : guess(estimate, threads);
  }

  void learn(uint64_t key, Seconds estimate, Seconds taken) {
    Kind& kind = kinds_[key % kinds_.size()];
    if (kind.key != key) kind = {key, {INFINITY, INFINITY, INFINITY}};
    kind.latest = {taken / estimate, kind.latest[0], kind.latest[1]};
  }

 private:
  struct Kind {
    uint64_t key;
    std::array<double, 3> latest;
  };

  std::array<Kind, 251> kinds_{};
};

}  // namespace shunt::numpy
