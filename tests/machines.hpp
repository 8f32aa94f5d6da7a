// Made-up devices.
#pragma once

#include "planner/profile.hpp"

namespace shunt::test {

struct Speeds {
  double gemm_flops;   ///< 0 if it has no gemm
  double fused_flops;  ///< 0 if it has no fused programs
  double memory_bytes;
  double link_bytes = 0;  ///< 0 if it works in host memory
  Seconds start = 0;
};

inline DeviceProfile profile_of(const Speeds& speeds) {
  DeviceProfile profile{.start = speeds.start, .memory_bytes_per_second = speeds.memory_bytes};
  for (const DType dtype : {float32, float64}) {
    profile.rates[{SHUNT_OPERATION_GEMM, dtype}].observe(speeds.gemm_flops, 1);
    profile.rates[{SHUNT_OPERATION_FUSED, dtype}].observe(speeds.fused_flops, 1);
  }
  if (speeds.link_bytes > 0) {
    profile.launch_latency = 10e-6;
    profile.link = {10e-6, speeds.link_bytes, speeds.link_bytes, speeds.link_bytes};
  }
  return profile;
}

}  // namespace shunt::test
