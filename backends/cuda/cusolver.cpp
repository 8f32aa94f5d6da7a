#include "backends/cuda/cusolver.hpp"

#include <cusolverDn.h>

#include <bit>
#include <cmath>
#include <utility>

#include "backends/cuda/modes.hpp"
#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

using plugin::Matrix;

struct Api {
  plugin::Library library = open_toolkit_library("cusolver");
  SHUNT_IMPORT(library, cusolverDnCreate);
  SHUNT_IMPORT(library, cusolverDnDestroy);
  SHUNT_IMPORT(library, cusolverDnCreateParams);
  SHUNT_IMPORT(library, cusolverDnDestroyParams);
  SHUNT_IMPORT(library, cusolverDnSetStream);
  SHUNT_IMPORT(library, cusolverDnXgetrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXgetrf);
  SHUNT_IMPORT(library, cusolverDnXgetrs);
  SHUNT_IMPORT(library, cusolverDnXpotrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXpotrf);
  SHUNT_IMPORT(library, cusolverDnXpotrs);
  SHUNT_IMPORT(library, cusolverDnXsyevd_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXsyevd);
  SHUNT_IMPORT(library, cusolverDnXgeqrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXgeqrf);
  SHUNT_IMPORT(library, cusolverDnXgesvd_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXgesvd);
  SHUNT_IMPORT(library, cusolverDnXgesvdp_bufferSize);
  SHUNT_IMPORT(library, cusolverDnXgesvdp);
  SHUNT_IMPORT(library, cusolverDnSsytrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnSsytrf);
  SHUNT_IMPORT(library, cusolverDnDsytrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnDsytrf);
  SHUNT_IMPORT(library, cusolverDnCsytrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnCsytrf);
  SHUNT_IMPORT(library, cusolverDnZsytrf_bufferSize);
  SHUNT_IMPORT(library, cusolverDnZsytrf);
  SHUNT_IMPORT(library, cusolverDnSorgqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnSorgqr);
  SHUNT_IMPORT(library, cusolverDnDorgqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnDorgqr);
  SHUNT_IMPORT(library, cusolverDnCungqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnCungqr);
  SHUNT_IMPORT(library, cusolverDnZungqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnZungqr);
  SHUNT_IMPORT(library, cusolverDnSormqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnSormqr);
  SHUNT_IMPORT(library, cusolverDnDormqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnDormqr);
  SHUNT_IMPORT(library, cusolverDnCunmqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnCunmqr);
  SHUNT_IMPORT(library, cusolverDnZunmqr_bufferSize);
  SHUNT_IMPORT(library, cusolverDnZunmqr);

  // Libraries and headers from before CUDA 12.6.2 lack it.
  template <class... Workspaces>
  using Geev = cusolverStatus_t(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cusolverEigMode_t,
                                int64_t, cudaDataType, void*, int64_t, cudaDataType, void*, cudaDataType,
                                void*, int64_t, cudaDataType, void*, int64_t, cudaDataType, Workspaces...);
  using MeasureGeev = Geev<size_t*, size_t*>;
  using RunGeev = Geev<void*, size_t, void*, size_t, int*>;
  MeasureGeev* measure_geev =
      reinterpret_cast<MeasureGeev*>(library.find_if_present("cusolverDnXgeev_bufferSize"));
  RunGeev* geev = reinterpret_cast<RunGeev*>(library.find_if_present("cusolverDnXgeev"));
};

const Api& api() {
  static const auto* const instance = new Api;
  return *instance;
}

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    throw plugin::Failure(SHUNT_OUT_OF_MEMORY, "cuSOLVER: out of memory");
  if (status == CUSOLVER_STATUS_INVALID_VALUE || status == CUSOLVER_STATUS_NOT_SUPPORTED)
    throw Cusolver::Refusal{};
  throw plugin::Failure(SHUNT_FAILED, "cuSOLVER failed with status " + std::to_string(status));
}

cusolverEigMode_t job_of(char jobz) {
  return jobz == 'N' ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
}

template <class T>
T* data_of(const Matrix& matrix) {
  return static_cast<T*>(matrix.data());
}

template <class T, class Given>
auto as_argument(const Given& given) {
  if constexpr (std::is_same_v<Given, Matrix>) {
    return data_of<T>(given);
  } else if constexpr (std::is_enum_v<Given>) {
    return given;
  } else {
    return narrow(given);
  }
}

}  // namespace

Cusolver::~Cusolver() {
  const Context::Scope current(context_);
  for (const Block& block : blocks_) {
    if (block.address != 0) driver().cuMemFree(block.address);
  }
  if (parameters_ != nullptr) api().cusolverDnDestroyParams(parameters_);
  if (handle_ != nullptr) api().cusolverDnDestroy(handle_);
}

void Cusolver::begin(CUstream stream) {
  stream_ = stream;
  if (handle_ == nullptr) check(api().cusolverDnCreate(&handle_));
  if (parameters_ == nullptr) check(api().cusolverDnCreateParams(&parameters_));
  check(api().cusolverDnSetStream(handle_, stream));
}

void Cusolver::end() noexcept {
  driver().cuStreamSynchronize(stream_);  // a failure shows again at the next event
  // Allocating would show in the time of a small call, but not in that of a large one.
  constexpr size_t most_bytes_to_keep = size_t{256} << 20;
  size_t kept = 0;
  for (Block& block : blocks_) {
    if (kept + block.bytes > most_bytes_to_keep) driver().cuMemFree(std::exchange(block, {}).address);
    kept += block.bytes;
  }
  blocks_taken_ = 0;
  host_workspaces_.clear();
}

void* Cusolver::take(size_t bytes) {
  if (blocks_taken_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[blocks_taken_++];
  if (block.bytes < bytes || block.address == 0) {
    if (block.address != 0) driver().cuMemFree(std::exchange(block, {}).address);
    Block made{.bytes = std::max<size_t>(bytes, 1 << 16)};
    check(driver().cuMemAlloc(&made.address, made.bytes), "allocate a workspace");
    block = made;
  }
  return std::bit_cast<void*>(block.address);
}

Matrix Cusolver::scratch(shunt_dtype dtype, int64_t rows, int64_t columns) {
  void* memory = take(static_cast<size_t>(rows * columns) * shunt_dtype_bytes(dtype));
  return {static_cast<shunt_buffer*>(memory), dtype, rows, columns};
}

/// For the routines whose workspace is asked for with the same arguments that they run with.
template <class Measure, class Run, class... Arguments>
void Cusolver::call(Measure measure, const Run& run, const Matrix& info, Arguments... arguments) {
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  check(measure(handle_, parameters_, arguments..., &device_bytes, &host_bytes));
  check(run(handle_, parameters_, arguments..., take(device_bytes), device_bytes,
            host_workspaces_.emplace_back(host_bytes).data(), host_bytes, data_of<int>(info)));
}

void Cusolver::getrf(const Matrix& a, const Matrix& pivots, const Matrix& info) {
  const auto run = [&](auto handle, auto parameters, auto m, auto n, auto type, auto data, auto leading,
                       auto... rest) {
    return api().cusolverDnXgetrf(handle, parameters, m, n, type, data, leading, data_of<int64_t>(pivots),
                                  rest...);
  };
  call(api().cusolverDnXgetrf_bufferSize, run, info, a.rows, a.columns, type_of(a), a.data(), a.leading,
       type_of(a));
}

void Cusolver::getrs(char trans, const Matrix& a, const Matrix& pivots, const Matrix& b, const Matrix& info) {
  check(api().cusolverDnXgetrs(handle_, parameters_, operation_of(trans), a.rows, b.columns, type_of(a),
                               a.data(), a.leading, data_of<int64_t>(pivots), type_of(b), b.data(), b.leading,
                               data_of<int>(info)));
}

void Cusolver::potrf(char uplo, const Matrix& a, const Matrix& info) {
  call(api().cusolverDnXpotrf_bufferSize, api().cusolverDnXpotrf, info, fill_of(uplo), a.rows, type_of(a),
       a.data(), a.leading, type_of(a));
}

void Cusolver::potrs(char uplo, const Matrix& a, const Matrix& b, const Matrix& info) {
  check(api().cusolverDnXpotrs(handle_, parameters_, fill_of(uplo), a.rows, b.columns, type_of(a), a.data(),
                               a.leading, type_of(b), b.data(), b.leading, data_of<int>(info)));
}

void Cusolver::syevd(char jobz, char uplo, const Matrix& a, const Matrix& w, const Matrix& info) {
  call(api().cusolverDnXsyevd_bufferSize, api().cusolverDnXsyevd, info, job_of(jobz), fill_of(uplo), a.rows,
       type_of(a), a.data(), a.leading, type_of(w), w.data(), type_of(a));
}

void Cusolver::sytrf(char uplo, const Matrix& a, const Matrix& pivots, const Matrix& info) {
  const auto in_type = [&]<class T>(T /*type*/, auto measure, auto run) {
    int length = 0;
    check(measure(handle_, narrow(a.rows), data_of<T>(a), narrow(a.leading), &length));
    check(run(handle_, fill_of(uplo), narrow(a.rows), data_of<T>(a), narrow(a.leading), data_of<int>(pivots),
              static_cast<T*>(take(static_cast<size_t>(length) * sizeof(T))), length, data_of<int>(info)));
  };
  if (a.dtype == SHUNT_FLOAT32)
    return in_type(0.0F, api().cusolverDnSsytrf_bufferSize, api().cusolverDnSsytrf);
  if (a.dtype == SHUNT_COMPLEX64)
    return in_type(cuComplex{}, api().cusolverDnCsytrf_bufferSize, api().cusolverDnCsytrf);
  if (a.dtype == SHUNT_COMPLEX128)
    return in_type(cuDoubleComplex{}, api().cusolverDnZsytrf_bufferSize, api().cusolverDnZsytrf);
  in_type(0.0, api().cusolverDnDsytrf_bufferSize, api().cusolverDnDsytrf);
}

void Cusolver::geev(const Matrix& a, const Matrix& w, const Matrix& vr, const Matrix& info) {
  if (api().geev == nullptr) throw Refusal{};
  call(api().measure_geev, api().geev, info, job_of('N'), job_of('V'), a.rows, type_of(a), a.data(),
       a.leading, type_of(a), w.data(), type_of(a), nullptr, a.rows, type_of(a), vr.data(), vr.leading,
       type_of(a));
}

void Cusolver::geqrf(const Matrix& a, const Matrix& tau, const Matrix& info) {
  call(api().cusolverDnXgeqrf_bufferSize, api().cusolverDnXgeqrf, info, a.rows, a.columns, type_of(a),
       a.data(), a.leading, type_of(tau), tau.data(), type_of(a));
}

/// For the older routines, which are named by their type and count their workspace in elements.
template <class T, class Measure, class Run, class... Arguments>
void Cusolver::call_in_type(Measure measure, Run run, const Matrix& info, const Arguments&... arguments) {
  int length = 0;
  check(measure(handle_, as_argument<T>(arguments)..., &length));
  check(run(handle_, as_argument<T>(arguments)...,
            static_cast<T*>(take(static_cast<size_t>(length) * sizeof(T))), length, data_of<int>(info)));
}

void Cusolver::orgqr(const Matrix& a, const Matrix& tau, const Matrix& info) {
  const auto in_type = [&]<class T>(T /*type*/, auto measure, auto run) {
    call_in_type<T>(measure, run, info, a.rows, a.columns, tau.rows, a, a.leading, tau);
  };
  if (a.dtype == SHUNT_FLOAT32)
    return in_type(0.0F, api().cusolverDnSorgqr_bufferSize, api().cusolverDnSorgqr);
  if (a.dtype == SHUNT_COMPLEX64)
    return in_type(cuComplex{}, api().cusolverDnCungqr_bufferSize, api().cusolverDnCungqr);
  if (a.dtype == SHUNT_COMPLEX128)
    return in_type(cuDoubleComplex{}, api().cusolverDnZungqr_bufferSize, api().cusolverDnZungqr);
  in_type(0.0, api().cusolverDnDorgqr_bufferSize, api().cusolverDnDorgqr);
}

void Cusolver::ormqr(char side, char trans, const Matrix& a, const Matrix& tau, const Matrix& c,
                     const Matrix& info) {
  const auto in_type = [&]<class T>(T /*type*/, auto measure, auto run) {
    call_in_type<T>(measure, run, info, side_of(side), operation_of(trans), c.rows, c.columns, tau.rows, a,
                    a.leading, tau, c, c.leading);
  };
  if (a.dtype == SHUNT_FLOAT32)
    return in_type(0.0F, api().cusolverDnSormqr_bufferSize, api().cusolverDnSormqr);
  if (a.dtype == SHUNT_COMPLEX64)
    return in_type(cuComplex{}, api().cusolverDnCunmqr_bufferSize, api().cusolverDnCunmqr);
  if (a.dtype == SHUNT_COMPLEX128)
    return in_type(cuDoubleComplex{}, api().cusolverDnZunmqr_bufferSize, api().cusolverDnZunmqr);
  in_type(0.0, api().cusolverDnDormqr_bufferSize, api().cusolverDnDormqr);
}

void Cusolver::gesvd(char jobz, const Matrix& a, const Matrix& s, const Matrix& u, const Matrix& vt,
                     const Matrix& info) {
  const auto job_for = [&](const Matrix& vectors) -> signed char {
    if (jobz == 'N') return 'N';
    return vectors.rows == vectors.columns ? 'A' : 'S';
  };
  call(api().cusolverDnXgesvd_bufferSize, api().cusolverDnXgesvd, info, job_for(u), job_for(vt), a.rows,
       a.columns, type_of(a), a.data(), a.leading, type_of(s), s.data(), type_of(u), u.data(), u.leading,
       type_of(vt), vt.data(), vt.leading, type_of(a));
}

double Cusolver::gesvdp(char jobz, const Matrix& a, const Matrix& s, const Matrix& u, const Matrix& v,
                        const Matrix& info) {
  double perturbation = 0;
  const auto run = [&](auto... arguments) {
    const cusolverStatus_t status = api().cusolverDnXgesvdp(arguments..., &perturbation);
    // Its iteration breaks down on a matrix that is singular far beyond rounding. If it is the card that has
    // failed, the next event shows that.
    if (status != CUSOLVER_STATUS_EXECUTION_FAILED) return status;
    perturbation = HUGE_VAL;
    return CUSOLVER_STATUS_SUCCESS;
  };
  const int is_economical = u.columns == a.columns ? 1 : 0;
  call(api().cusolverDnXgesvdp_bufferSize, run, info, job_of(jobz), is_economical, a.rows, a.columns,
       type_of(a), a.data(), a.leading, type_of(s), s.data(), type_of(u), u.data(), u.leading, type_of(v),
       v.data(), v.leading, type_of(a));
  check(driver().cuStreamSynchronize(stream_), "finish a decomposition");
  return perturbation;
}

}  // namespace shunt::cuda
