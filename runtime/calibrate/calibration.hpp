#pragma once

#include <functional>

#include "runtime/device/device.hpp"

namespace shunt {

struct Effort {
  int repeats = 2;             ///< timings of each size, after one to warm up; the fastest counts
  Seconds longest_run = 4e-3;  ///< sizes double until one run takes this long
  size_t limit_bytes = SIZE_MAX;
  std::function<void()> checkpoint = [] {};  ///< called between timings; it may throw to give up
};

/// A power of two such that two buffers of this size fit the device with room to spare.
size_t buffer_bytes(const Device& device, const Effort& effort, size_t wanted);

/// A timing of a wrong result is no measurement, and its device is not to be used.
DeviceError wrong_in_calibration(const Kernel& kernel);

/// The least time of the runs that the effort allows.
Seconds fastest_of(const Effort& effort, const std::function<void()>& run);

/// Times a running device's kernels with their data in place, and what starting and compiling cost.
DeviceProfile measure_device(Device& device, const Effort& effort);

/// Times transfers between pageable memory and a running device, through the ring.
LinkProfile measure_link(Device& device, const Effort& effort, Staging staging = {});

/// Kernels such as those that are timed: a product, a mix of cheap and costly steps, and the sum of its
/// results.
KernelGraph sample_product(DType dtype, int64_t side);
KernelGraph sample_formula(DType dtype, int64_t elements);
KernelGraph sample_sum(DType dtype, int64_t elements);

}  // namespace shunt
