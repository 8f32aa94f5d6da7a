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
  void add_run(Seconds on_the_host, Seconds taken) { add(on_the_host - taken); }
  /// After a run that has moved arrays to a device. The next ones may move the rest of a loop's, before any
  /// earns that back.
  void give_a_chance(Seconds taken, Seconds work_ahead) {
    floor_ = seconds_ - std::max({taken, least_chance, share_for_offers * work_ahead});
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
