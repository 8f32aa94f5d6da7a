#pragma once

#include <mutex>

#include "backends/cuda/driver.hpp"

struct cublasContext;

namespace shunt::cuda {

/// cuBLAS on one card. It is loaded on first use. The card's context must be current in `multiply`.
class Blas {
 public:
  explicit Blas(const Context& context) : context_(context) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  void multiply(CUstream stream, const plugin::Gemm& gemm);

 private:
  const Context& context_;
  std::mutex mutex_;
  cublasContext* handle_ = nullptr;
};

}  // namespace shunt::cuda
