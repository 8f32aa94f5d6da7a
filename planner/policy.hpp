// The rules by which work stays or goes, where the cost model alone does not decide.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/seconds.hpp"

namespace shunt {

/// How much faster a device with memory of its own must look, to be chosen. Predictions err by about so much.
inline constexpr double margin_for_running = 1.15;
/// The time that a start takes varies more.
inline constexpr double margin_for_stopped = 1.2;
/// A second BLAS on the same cores was measured on an idle machine, and the original on this one as it is
/// now.
inline constexpr double margin_for_host = 3;
/// Until it has been seen to work, a joint form must look clearly better than its fastest device.
inline constexpr double margin_for_untried = 1.15;

/// A wait between tries that doubles with each one, so that tries that fail cost an ever smaller share.
struct BackOff {
  double first;
  int most_doublings;

  [[nodiscard]] double after(int tries) const { return std::ldexp(first, std::min(tries, most_doublings)); }
};

/// Before a way that looks slower gets a call to prove otherwise: the work done without it, over what that
/// call may lose.
inline constexpr BackOff reprobe_of_a_device{8, 4};
inline constexpr BackOff reprobe_of_the_original{20, 30};
/// Calls of a routine up to the next that may move, once one has had to run twice.
inline constexpr BackOff calls_after_a_rerun{1, 10};
/// Seconds before a device that had no memory to start is started again.
inline constexpr BackOff seconds_after_a_failed_start{1, 6};

/// The account for one one-off cost, such as starting a driver or compiling a kernel.
class Amortiser {
 public:
  // Paying once the missed savings cover the price costs at most twice the best choice in hindsight.
  bool has_paid_off(Seconds saving, Seconds price) {
    missed_ += saving;
    return missed_ >= price;
  }

 private:
  Seconds missed_ = 0;
};

/// Whether a call that would save `saving` should wait for a warm-up that began `age` ago. One that is
/// overdue is expected to take as long again as it is late.
inline bool worth_waiting(Seconds saving, Seconds price, Seconds age) {
  return saving >= std::max(std::abs(price - age), price / 10);
}

}  // namespace shunt
