#pragma once

#include <algorithm>

#include "core/base/seconds.hpp"

namespace shunt::numpy {

/// What offering tapes to the planner has gained, less what it has cost. The planner sees one tape, and not
/// what the program does next, such as asking for all its arrays. So tapes are offered only while this is not
/// in debt.
class DeviceBalance {
 public:
  [[nodiscard]] bool allows_an_offer(bool arrays_are_on_a_device) const {
    return seconds_ >= (arrays_are_on_a_device ? std::min(0.0, floor_) : 0);
  }

  /// A small share of it may go into finding out whether a device has become worthwhile.
  void add_host_work(Seconds seconds) { add(share_for_offers * seconds); }
  /// Planning in vain, or bringing arrays back.
  void add_cost(Seconds seconds) { add(-seconds); }
  /// The tape that moves the arrays pays for that, so the next ones get a chance to earn it back.
  void add_run(Seconds on_the_host, Seconds taken, bool has_moved_the_arrays) {
    add(on_the_host - taken);
    if (has_moved_the_arrays) floor_ = seconds_ - std::max(taken, least_chance);
  }

 private:
  static constexpr double share_for_offers = 0.03;
  static constexpr Seconds least_chance = 20e-3;
  /// So that an early gain does not pay for a long loss.
  static constexpr Seconds most_savings = 0.25;

  void add(Seconds seconds) { seconds_ = std::min(seconds_ + seconds, most_savings); }

  Seconds seconds_ = 0;
  Seconds floor_ = 0;
};

}  // namespace shunt::numpy
