// Our types and BLAS's modes as cuBLAS and cuSOLVER name them.
#pragma once

#include <cublas_v2.h>

#include <shunt/routines.hpp>

namespace shunt::cuda {

inline cudaDataType type_of(const plugin::Matrix& matrix) {
  if (matrix.dtype == SHUNT_FLOAT16) return CUDA_R_16F;
  if (matrix.dtype == SHUNT_BFLOAT16) return CUDA_R_16BF;
  constexpr std::array types{CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
  return types[plugin::type_index(matrix.dtype)];
}

inline cublasOperation_t operation_of(char trans) {
  if (trans == 'N') return CUBLAS_OP_N;
  return trans == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C;
}
inline cublasSideMode_t side_of(char side) { return side == 'L' ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT; }
inline cublasFillMode_t fill_of(char uplo) {
  return uplo == 'U' ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

inline int narrow(int64_t size) { return static_cast<int>(size); }

}  // namespace shunt::cuda
