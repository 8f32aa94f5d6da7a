#pragma once

#include <list>
#include <mutex>

#include "backends/cuda/driver.hpp"
#include "backends/source/scratch.hpp"

namespace shunt::cuda {

/// cuFFT on one card. It is loaded on first use. The card's context must be current in each call.
class Fft {
 public:
  explicit Fft(const Context& context) : context_(context) {}
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  ~Fft();

  /// Making a plan takes as long as compiling a kernel.
  shunt_readiness prepare(const shunt_kernel& kernel, bool may_be_slow);
  void run(CUstream stream, const shunt_kernel& kernel, source::Scratch& scratch);

  /// Transforms that one plan makes.
  struct Pass {
    int type;
    std::vector<long long> lengths;
    long long count;
    bool is_interleaved = false;  ///< neighbours in memory belong to different transforms

    bool operator==(const Pass&) const = default;
  };

 private:
  struct Plan {
    Pass pass;
    int handle;
    size_t scratch_bytes;
  };

  /// The caller holds the lock.
  const Plan& plan_for(const Pass& pass);

  const Context& context_;
  std::timed_mutex mutex_;
  std::list<Plan> plans_;  ///< the latest to be used comes first
};

}  // namespace shunt::cuda
