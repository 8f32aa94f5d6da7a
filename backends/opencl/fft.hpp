#pragma once

#include <list>
#include <mutex>

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

/// VkFFT on one device. It transforms whole complex arrays in place. Any thread may use it.
class Fft {
 public:
  Fft(cl_context context, cl_device_id device);
  ~Fft();

  /// The array on which an `fft` kernel's work is done, with no buffer.
  static shunt_tensor whole_of(const shunt_kernel& kernel);
  static bool supports(const shunt_kernel& kernel);

  /// A plan is a few compiled kernels.
  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow);
  void run(cl_command_queue queue, const shunt_kernel& kernel, cl_mem whole);

 private:
  struct Plan;

  /// The caller holds the lock.
  Plan* plan_for(const shunt_kernel& kernel, bool may_make_it);

  cl_context context_;
  cl_device_id device_;
  std::mutex mutex_;
  std::list<Plan> plans_;  ///< the latest to be used comes first
};

}  // namespace shunt::opencl
