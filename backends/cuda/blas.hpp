#pragma once

#include <mutex>
#include <shunt/routines.hpp>

#include "backends/cuda/driver.hpp"

struct cublasContext;

namespace shunt::cuda {

struct Batch {
  int64_t count = 1;
  int64_t a_stride = 0, b_stride = 0, c_stride = 0;
};

/// cuBLAS on one card. It is loaded on first use. The card's context must be current in each call.
class Blas {
 public:
  explicit Blas(const Context& context) : context_(context) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  void run(CUstream stream, const plugin::Level3& routine, shunt_precision precision = SHUNT_PRECISION_EXACT);
  /// A real gemm for each of a batch. The factors may be 16-bit, and the product too.
  void multiply(CUstream stream, const plugin::Level3& product, const Batch& batch = {},
                shunt_precision precision = SHUNT_PRECISION_EXACT);
  /// The mode 'T' transposes, without conjugating. The two do not overlap.
  void copy(CUstream stream, const plugin::Matrix& from, const plugin::Matrix& to, char mode = 'N');
  /// `between` has room for the triangle.
  void copy_triangle(CUstream stream, char uplo, const plugin::Matrix& from, const plugin::Matrix& between,
                     const plugin::Matrix& to);
  void scale(CUstream stream, const plugin::Matrix& x, double factor);
  void swap_rows(CUstream stream, const plugin::Matrix& x, int64_t one, int64_t other);

 private:
  /// The handle is the caller's while it holds the lock.
  std::unique_lock<std::mutex> begin(CUstream stream, shunt_precision precision, bool is_pedantic);
  void enqueue(const plugin::Level3& r);
  template <class... Arguments>
  void call(std::string_view name, shunt_dtype dtype, Arguments... arguments);

  const Context& context_;
  std::mutex mutex_;
  cublasContext* handle_ = nullptr;
};

}  // namespace shunt::cuda
