#include "backends/cuda/blas.hpp"

#include <map>

#include "backends/cuda/modes.hpp"
#include "backends/cuda/precision_overrides.hpp"
#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

using plugin::Level3;

struct Cublas {
  Cublas() {
    for (const auto& [name, family, only_complex] : Level3::routines) add(name, "_v2", only_complex);
    for (const char* name : {"geam", "trttp", "tpttr"}) add(name, "", false);
    add("swap", "_v2", false);
  }

  void add(std::string_view name, const char* suffix, bool only_complex) {
    for (size_t type = only_complex ? 2 : 0; type < 4; ++type) {
      const std::string symbol = std::string("cublas") + "SDCZ"[type] + std::string(name) + suffix;
      routines[name][type] = library.find<void>(symbol.c_str());
    }
  }

  plugin::Library library = open_toolkit_library("cublas");
  SHUNT_IMPORT(library, cublasCreate);
  SHUNT_IMPORT(library, cublasDestroy);
  SHUNT_IMPORT(library, cublasSetStream);
  SHUNT_IMPORT(library, cublasSetMathMode);
  SHUNT_IMPORT(library, cublasGetStatusString);
  // The header overloads it, for an older type of its last but one parameter.
  using Product = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                 const void*, const void*, cudaDataType, int, long long, const void*,
                                 cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                 long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  Product* product = library.find<Product>("cublasGemmStridedBatchedEx");
  std::map<std::string_view, std::array<void*, 4>> routines;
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

// Only cuBLAS's pedantic modes pay no heed to the variables. They are slower, and 16-bit factors do not need
// them.
bool must_be_pedantic(shunt_dtype factors, shunt_precision precision) {
  return precision == SHUNT_PRECISION_EXACT && plugin::is_blas_type(factors) &&
         is_precision_overridden(plugin::is_double(factors));
}

cublasComputeType_t compute_type_of(const Level3& r, shunt_precision precision, bool is_pedantic) {
  if (r.dtype == SHUNT_FLOAT64) return is_pedantic ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
  if (is_pedantic) return CUBLAS_COMPUTE_32F_PEDANTIC;
  return precision == SHUNT_PRECISION_EXACT ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32;
}

// Splits the long sums of single precision, which has no digits to spare. In a product with few results,
// cuBLAS shares each sum out among its threads, which serves as well.
template <class Run>
void in_accurate_parts(const Level3& r, int64_t count, shunt_precision precision, const Run& run) {
  constexpr int64_t most_results_to_share_out = int64_t{256} * 256;
  const bool is_single = r.a.dtype == SHUNT_FLOAT32 || r.a.dtype == SHUNT_COMPLEX64;
  const bool shares_sums_out = r.family == Level3::Family::gemm &&
                               (count * r.m * r.n <= most_results_to_share_out || std::min(r.m, r.n) == 1);
  return is_single && precision == SHUNT_PRECISION_EXACT && !shares_sums_out ? r.in_short_sums(run) : run(r);
}

template <class T>
auto as_argument(const T& value) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return narrow(value);
  } else if constexpr (std::is_enum_v<T>) {
    return value;
  } else {
    return value.data();
  }
}

}  // namespace

Blas::~Blas() {
  const Context::Scope current(context_);
  if (handle_ != nullptr) cublas().cublasDestroy(handle_);
}

std::unique_lock<std::mutex> Blas::begin(CUstream stream, shunt_precision precision, bool is_pedantic) {
  std::unique_lock lock(mutex_);
  if (handle_ == nullptr) check(cublas().cublasCreate(&handle_));
  check(cublas().cublasSetStream(handle_, stream));
  // TF32 is as precise as either 16-bit type. By default, 16-bit products may be added up in 16 bits.
  const int exact_mode = is_pedantic ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
  const int mode = precision == SHUNT_PRECISION_EXACT ? exact_mode : CUBLAS_TF32_TENSOR_OP_MATH;
  check(cublas().cublasSetMathMode(
      handle_, static_cast<cublasMath_t>(mode | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
  return lock;
}

// The four types of a routine differ only in what their pointers point to.
template <class... Arguments>
void Blas::call(std::string_view name, shunt_dtype dtype, Arguments... arguments) {
  using Function = cublasStatus_t(cublasHandle_t, decltype(as_argument(arguments))...);
  auto* function = reinterpret_cast<Function*>(cublas().routines.at(name)[plugin::type_index(dtype)]);
  check(function(handle_, as_argument(arguments)...));
}

void Blas::multiply(CUstream stream, const Level3& product, const Batch& batch, shunt_precision precision) {
  const bool is_pedantic = must_be_pedantic(product.a.dtype, precision);
  const auto lock = begin(stream, SHUNT_PRECISION_EXACT, is_pedantic);
  in_accurate_parts(product, batch.count, precision, [&](const Level3& r) {
    check(cublas().product(handle_, operation_of(r.modes[0]), operation_of(r.modes[1]), narrow(r.m),
                           narrow(r.n), narrow(r.k), plugin::Number(r.alpha, r.dtype).data(), r.a.data(),
                           type_of(r.a), narrow(r.a.leading), batch.a_stride, r.b.data(), type_of(r.b),
                           narrow(r.b.leading), batch.b_stride, plugin::Number(r.beta, r.dtype).data(),
                           r.c.data(), type_of(r.c), narrow(r.c.leading), batch.c_stride, narrow(batch.count),
                           compute_type_of(r, precision, is_pedantic), CUBLAS_GEMM_DEFAULT));
  });
}

void Blas::run(CUstream stream, const Level3& r, shunt_precision precision) {
  const auto lock = begin(stream, precision, must_be_pedantic(r.dtype, precision));
  in_accurate_parts(r, 1, precision, [&](const Level3& part) { enqueue(part); });
}

void Blas::enqueue(const Level3& r) {
  const auto with = [&](const auto&... arguments) { call(r.name, r.dtype, arguments...); };
  const plugin::Number alpha(r.alpha, r.dtype);
  const plugin::Number beta(r.beta, r.dtype);
  const auto& [a, b, c, modes] = std::tie(r.a, r.b, r.c, r.modes);
  switch (r.family) {
    case Level3::Family::gemm:
      return with(operation_of(modes[0]), operation_of(modes[1]), r.m, r.n, r.k, alpha, a, a.leading, b,
                  b.leading, beta, c, c.leading);
    case Level3::Family::symm:
      return with(side_of(modes[0]), fill_of(modes[1]), r.m, r.n, alpha, a, a.leading, b, b.leading, beta, c,
                  c.leading);
    case Level3::Family::syrk:
      return with(fill_of(modes[0]), operation_of(modes[1]), r.n, r.k, alpha, a, a.leading, beta, c,
                  c.leading);
    case Level3::Family::syr2k:
      return with(fill_of(modes[0]), operation_of(modes[1]), r.n, r.k, alpha, a, a.leading, b, b.leading,
                  beta, c, c.leading);
    case Level3::Family::triangular: break;
  }
  const auto triangular = [&](const auto&... output) {
    with(side_of(r.modes[0]), fill_of(r.modes[1]), operation_of(r.modes[2]),
         r.modes[3] == 'U' ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, r.m, r.n, alpha, r.a, r.a.leading, r.c,
         r.c.leading, output...);
  };
  // cuBLAS's trmm takes an output of its own, which may be its input.
  r.name == "trmm" ? triangular(c, c.leading) : triangular();
}

void Blas::copy(CUstream stream, const plugin::Matrix& from, const plugin::Matrix& to, char mode) {
  const auto lock = begin(stream, SHUNT_PRECISION_EXACT, false);
  call("geam", to.dtype, operation_of(mode), CUBLAS_OP_N, to.rows, to.columns, plugin::Number(1, to.dtype),
       from, from.leading, plugin::Number(0, to.dtype), to, to.leading, to, to.leading);
}

void Blas::copy_triangle(CUstream stream, char uplo, const plugin::Matrix& from,
                         const plugin::Matrix& between, const plugin::Matrix& to) {
  const auto lock = begin(stream, SHUNT_PRECISION_EXACT, false);
  call("trttp", to.dtype, fill_of(uplo), to.rows, from, from.leading, between);
  call("tpttr", to.dtype, fill_of(uplo), to.rows, between, to, to.leading);
}

void Blas::scale(CUstream stream, const plugin::Matrix& x, double factor) {
  const auto lock = begin(stream, SHUNT_PRECISION_EXACT, false);
  call("geam", x.dtype, CUBLAS_OP_N, CUBLAS_OP_N, x.rows, x.columns, plugin::Number(factor, x.dtype), x,
       x.leading, plugin::Number(0, x.dtype), x, x.leading, x, x.leading);
}

void Blas::swap_rows(CUstream stream, const plugin::Matrix& x, int64_t one, int64_t other) {
  const auto lock = begin(stream, SHUNT_PRECISION_EXACT, false);
  call("swap", x.dtype, x.columns, x.block(one, 0, 1, x.columns), x.leading, x.block(other, 0, 1, x.columns),
       x.leading);
}

}  // namespace shunt::cuda
