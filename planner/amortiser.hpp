#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/seconds.hpp"

namespace shunt {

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
