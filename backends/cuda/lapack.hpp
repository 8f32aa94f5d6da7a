#pragma once

#include <functional>

#include "backends/cuda/blas.hpp"
#include "backends/cuda/cusolver.hpp"

namespace shunt::cuda {

/// The LAPACK operations on one card, made of what cuSOLVER and cuBLAS have.
class Lapack {
 public:
  Lapack(const Context& context, Blas& blas) : blas_(blas), solver_(context) {}

  /// Enqueues the copy of a real matrix to one of another precision.
  using Convert = std::function<void(const plugin::Matrix& from, const plugin::Matrix& to)>;

  static bool supports(const shunt_kernel& kernel);

  /// Returns when the work is done, since cuSOLVER waits for the card anyway. The card's context must be
  /// current.
  void run(CUstream stream, const shunt_kernel& kernel, const Convert& convert);

 private:
  Blas& blas_;
  std::mutex mutex_;
  Cusolver solver_;
};

}  // namespace shunt::cuda
