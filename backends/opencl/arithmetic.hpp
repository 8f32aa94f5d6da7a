// OpenCL holds a device to IEEE 754 in double precision only.
#pragma once

#include <algorithm>
#include <shunt/programs.hpp>

namespace shunt::opencl {

struct SinglePrecision {
  /// Whether the kernel would be as accurate as on the host. The 16-bit types are computed in float32.
  [[nodiscard]] bool suits(const shunt_kernel& kernel) const {
    if (kernel.program == nullptr) return keeps_subnormals || !is_narrow(kernel.outputs[0].dtype);
    return std::ranges::all_of(plugin::steps_of(*kernel.program), [&](const shunt_step& step) {
      const bool divides = step.opcode == SHUNT_OP_DIVIDE || step.opcode == SHUNT_OP_SQRT;
      return !is_narrow(step.dtype) || (keeps_subnormals && (rounds_division_and_sqrt || !divides));
    });
  }

  bool keeps_subnormals;
  bool rounds_division_and_sqrt;

 private:
  static bool is_narrow(shunt_dtype dtype) {
    return dtype == SHUNT_FLOAT32 || dtype == SHUNT_COMPLEX64 || dtype == SHUNT_FLOAT16 ||
           dtype == SHUNT_BFLOAT16;
  }
};

}  // namespace shunt::opencl
