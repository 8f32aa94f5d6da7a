#pragma once

#include "runtime/device/device.hpp"

namespace shunt {

/// Each process that opens a device costs it memory, even while idle. So only so many of a user's device
/// processes may have it open at once, and a large pool of workers cannot fill it. Throws NoRoom if they
/// have, or if the job's memory limit leaves no room for a driver.
Device::Lease take_lease(const Device& device, const std::string& cache_dir);

}  // namespace shunt
