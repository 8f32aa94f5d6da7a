#include "backends/cuda/sparse.hpp"

#include <cusparse.h>

#include <shunt/routines.hpp>

#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

struct Cusparse {
  plugin::Library library = open_toolkit_library("cusparse");
  SHUNT_IMPORT(library, cusparseCreate);
  SHUNT_IMPORT(library, cusparseDestroy);
  SHUNT_IMPORT(library, cusparseSetStream);
  SHUNT_IMPORT(library, cusparseGetErrorString);
  SHUNT_IMPORT(library, cusparseCreateCsr);
  SHUNT_IMPORT(library, cusparseDestroySpMat);
  SHUNT_IMPORT(library, cusparseCreateDnVec);
  SHUNT_IMPORT(library, cusparseDestroyDnVec);
  SHUNT_IMPORT(library, cusparseCreateDnMat);
  SHUNT_IMPORT(library, cusparseDestroyDnMat);
  SHUNT_IMPORT(library, cusparseSpMV_bufferSize);
  SHUNT_IMPORT(library, cusparseSpMV);
  SHUNT_IMPORT(library, cusparseSpMM_bufferSize);
  SHUNT_IMPORT(library, cusparseSpMM);
};

const Cusparse& cusparse() {
  static const auto* const instance = new Cusparse;
  return *instance;
}

void check(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  const bool is_only_this_call =
      status == CUSPARSE_STATUS_ALLOC_FAILED || status == CUSPARSE_STATUS_NOT_SUPPORTED ||
      status == CUSPARSE_STATUS_INVALID_VALUE || status == CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
  throw plugin::Failure(is_only_this_call ? SHUNT_OUT_OF_MEMORY : SHUNT_FAILED,
                        std::string("cuSPARSE: ") + cusparse().cusparseGetErrorString(status));
}

void* elements_in(const shunt_tensor& tensor) {
  return reinterpret_cast<std::byte*>(tensor.buffer) +
         (static_cast<size_t>(tensor.offset) * shunt_dtype_bytes(tensor.dtype));
}

template <class Description, class Destroy, class... Parameters, class... Arguments>
std::shared_ptr<Description> described(cusparseStatus_t (*create)(Description**, Parameters...),
                                       Destroy destroy, Arguments... arguments) {
  Description* made = nullptr;
  check(create(&made, arguments...));
  return {made, destroy};
}

}  // namespace

Sparse::~Sparse() {
  const Context::Scope current(context_);
  if (handle_ != nullptr) cusparse().cusparseDestroy(handle_);
}

// It refuses more entries than the matrix has places, which repeated columns can make. A full one stays too.
bool Sparse::supports(const shunt_kernel& kernel) {
  return kernel.inputs[2].shape[0] / kernel.outputs[0].shape[0] < kernel.inputs[3].shape[0];
}

shunt_readiness Sparse::prepare(bool may_be_slow) {
  if (handle_ != nullptr) return SHUNT_READY;
  if (!may_be_slow) return SHUNT_NOT_READY;
  const std::lock_guard lock(mutex_);
  if (cusparseHandle_t made = nullptr; handle_ == nullptr) {
    check(cusparse().cusparseCreate(&made));
    handle_ = made;
  }
  return SHUNT_READY;
}

void Sparse::multiply(CUstream stream, const shunt_kernel& kernel, source::Scratch& scratch) {
  prepare(true);
  const Cusparse& api = cusparse();
  const shunt_tensor& x = kernel.inputs[3];
  const shunt_tensor& y = kernel.outputs[0];
  const cudaDataType type = y.dtype == SHUNT_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
  const cusparseIndexType_t index =
      kernel.inputs[0].dtype == SHUNT_INT32 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
  const auto matrix =
      described(api.cusparseCreateCsr, api.cusparseDestroySpMat, y.shape[0], x.shape[0],
                kernel.inputs[2].shape[0], elements_in(kernel.inputs[0]), elements_in(kernel.inputs[1]),
                elements_in(kernel.inputs[2]), index, index, CUSPARSE_INDEX_BASE_ZERO, type);
  const plugin::Number one(1, y.dtype);
  const plugin::Number zero(0, y.dtype);
  const auto with_scratch = [&](auto measure, auto run, auto... arguments) {
    const std::lock_guard lock(mutex_);
    size_t bytes = 0;
    check(api.cusparseSetStream(handle_, stream));
    check(measure(handle_, arguments..., &bytes));
    check(run(handle_, arguments..., scratch.take(std::max<size_t>(bytes, 1))));
  };
  constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  if (y.shape[1] == 1) {
    const auto vector = [&](const shunt_tensor& tensor) {
      return described(api.cusparseCreateDnVec, api.cusparseDestroyDnVec, tensor.shape[0],
                       elements_in(tensor), type);
    };
    return with_scratch(api.cusparseSpMV_bufferSize, api.cusparseSpMV, plain, one.data(), matrix.get(),
                        vector(x).get(), zero.data(), vector(y).get(), type, CUSPARSE_SPMV_ALG_DEFAULT);
  }
  const auto rows = [&](const shunt_tensor& tensor) {
    return described(api.cusparseCreateDnMat, api.cusparseDestroyDnMat, tensor.shape[0], tensor.shape[1],
                     tensor.shape[1], elements_in(tensor), type, CUSPARSE_ORDER_ROW);
  };
  with_scratch(api.cusparseSpMM_bufferSize, api.cusparseSpMM, plain, plain, one.data(), matrix.get(),
               rows(x).get(), zero.data(), rows(y).get(), type, CUSPARSE_SPMM_CSR_ALG2);
}

}  // namespace shunt::cuda
