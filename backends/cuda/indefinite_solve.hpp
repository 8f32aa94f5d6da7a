#pragma once

#include "backends/cuda/blas.hpp"
#include "backends/cuda/cusolver.hpp"

namespace shunt::cuda {

/// sytrs, in double precision. cuSOLVER's own is slow, and writes out of bounds. `solver` lends its memory.
void solve_indefinite(CUstream stream, Blas& blas, Cusolver& solver, char uplo, const plugin::Matrix& factors,
                      const plugin::Matrix& pivots, const plugin::Matrix& b);

}  // namespace shunt::cuda
