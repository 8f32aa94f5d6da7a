#include "backends/cuda/blas.hpp"

#include <cublas_v2.h>

#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

struct Cublas {
  plugin::Library library = open_toolkit_library("cublas");
  SHUNT_IMPORT(library, cublasCreate);
  SHUNT_IMPORT(library, cublasDestroy);
  SHUNT_IMPORT(library, cublasSetStream);
  SHUNT_IMPORT(library, cublasGetStatusString);
  SHUNT_IMPORT(library, cublasSgemm);
  SHUNT_IMPORT(library, cublasDgemm);
};

const Cublas& cublas() {
  static const auto* const instance = new Cublas;
  return *instance;
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw plugin::Failure(status == CUBLAS_STATUS_ALLOC_FAILED ? SHUNT_OUT_OF_MEMORY : SHUNT_FAILED,
                        std::string("cuBLAS: ") + cublas().cublasGetStatusString(status));
}

// cuBLAS is column-major, where the row-major c = a b reads as c' = b' a'.
template <class T, class Function>
void call(Function function, cublasHandle_t handle, const plugin::Gemm& g) {
  const auto narrow = [](int64_t value) { return static_cast<int>(value); };
  const auto alpha = static_cast<T>(g.alpha);
  const auto beta = static_cast<T>(g.beta);
  check(function(handle, g.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                 g.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, narrow(g.n), narrow(g.m), narrow(g.k), &alpha,
                 g.b.data<T>(), narrow(g.b.leading), g.a.data<T>(), narrow(g.a.leading), &beta, g.c.data<T>(),
                 narrow(g.c.leading)));
}

}  // namespace

Blas::~Blas() {
  const Context::Scope current(context_);
  if (handle_ != nullptr) cublas().cublasDestroy(handle_);
}

void Blas::multiply(CUstream stream, const plugin::Gemm& gemm) {
  const std::lock_guard lock(mutex_);
  // A new handle has the default math mode, which does not use TF32.
  if (handle_ == nullptr) check(cublas().cublasCreate(&handle_));
  check(cublas().cublasSetStream(handle_, stream));
  if (gemm.dtype == SHUNT_FLOAT32) {
    call<float>(cublas().cublasSgemm, handle_, gemm);
  } else {
    call<double>(cublas().cublasDgemm, handle_, gemm);
  }
}

}  // namespace shunt::cuda
