#pragma once

#include <shunt/kernel.h>

#include <atomic>

#include "core/ledger.hpp"

/// What the preload and the runtime say to each other. The two always come from one build.
namespace shunt::blas {

/// A valid call, in row-major form: c (m x n) = alpha * a (m x k) * b (k x n) + beta * c.
struct GemmCall {
  struct Input {
    const void* data;
    int64_t leading;
    bool transposed;
  };

  shunt_dtype dtype;
  int64_t m, n, k;
  double alpha, beta;
  Input a, b;
  void* c;
  int64_t c_leading;
};

/// Saturates.
inline uint64_t multiplications(int64_t m, int64_t n, int64_t k) {
  uint64_t product = 0;
  return __builtin_mul_overflow(m, n, &product) || __builtin_mul_overflow(product, k, &product) ? UINT64_MAX
                                                                                                : product;
}
inline uint64_t multiplications(const GemmCall& call) { return multiplications(call.m, call.n, call.k); }

/// About 160 cubed. No device repays even the planning of a smaller product.
inline constexpr uint64_t fewest_multiplications_to_plan = uint64_t{1} << 22;

/// One routine of one of the program's BLAS libraries. It lasts as long as the process.
struct Original {
  void* function;
  bool has_wide_integers;
  void (*run)(const Original& original, const GemmCall& call);

  /// Smaller calls are left to it unplanned. The runtime raises this when it learns that the routine is fast.
  std::atomic<uint64_t> fewest_to_plan;
  /// The runtime's record of it.
  std::atomic<void*> record;
};

struct Door {
  /// Sets the runtime up, once. False, after one warning, if a setting is bad.
  bool (*open)(const Ledger* ledger, uint64_t nanoseconds_spent);
  /// False if nothing was written, and the call is still to be made.
  bool (*gemm)(Original& original, const GemmCall& call);
  void (*begin_exit)();
};

/// The runtime exports a `const Door` by this name. The number changes with anything in this file or the
/// ledger.
inline constexpr const char* door_symbol = "shunt_blas_door_1";

}  // namespace shunt::blas
