#pragma once

#include <functional>

#include "runtime/device.hpp"

namespace shunt {

struct Effort {
  int repeats = 2;             ///< timings of each size, after one to warm up; the fastest counts
  Seconds longest_run = 4e-3;  ///< sizes double until one run takes this long
  size_t limit_bytes = SIZE_MAX;
  std::function<void()> checkpoint = [] {};  ///< called between timings; it may throw to give up
};

/// Times a running device's kernels with their data in place, and what starting and compiling cost.
DeviceProfile measure_device(Device& device, const Effort& effort);

/// Times transfers between pageable memory and a running device, through the ring.
LinkProfile measure_link(Device& device, const Effort& effort);

}  // namespace shunt
