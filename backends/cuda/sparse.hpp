#pragma once

#include <atomic>
#include <mutex>

#include "backends/cuda/driver.hpp"
#include "backends/source/scratch.hpp"

struct cusparseContext;

namespace shunt::cuda {

/// cuSPARSE on one card. It is loaded on first use. The card's context must be current in each call.
class Sparse {
 public:
  explicit Sparse(const Context& context) : context_(context) {}
  Sparse(const Sparse&) = delete;
  Sparse& operator=(const Sparse&) = delete;
  ~Sparse();

  static bool supports(const shunt_kernel& kernel);
  shunt_readiness prepare(bool may_be_slow);
  void multiply(CUstream stream, const shunt_kernel& kernel, source::Scratch& scratch);

 private:
  const Context& context_;
  std::mutex mutex_;
  std::atomic<cusparseContext*> handle_ = nullptr;
};

}  // namespace shunt::cuda
