#pragma once

#include "backends/cuda/blas.hpp"
#include "backends/cuda/cusolver.hpp"

namespace shunt::cuda {

/// The LAPACK operations on one card, made of what cuSOLVER and cuBLAS have.
class Lapack {
 public:
  Lapack(const Context& context, Blas& blas) : blas_(blas), solver_(context) {}

  /// Returns when the work is done, since cuSOLVER waits for the card anyway. The card's context must be
  /// current.
  void run(CUstream stream, const shunt_kernel& kernel);

 private:
  Blas& blas_;
  std::mutex mutex_;
  Cusolver solver_;
};

}  // namespace shunt::cuda
