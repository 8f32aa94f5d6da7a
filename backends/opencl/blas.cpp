#include "backends/opencl/blas.hpp"

#include <clblast_c.h>

#include <mutex>

namespace shunt::opencl {
namespace {

// CLBlast reads its cache of parameters with no lock, while a call for another device may be replacing them.
std::mutex clblast_mutex;

using plugin::Level3;

// Loading it builds a large table of tuned parameters, which a program that never uses OpenCL should not wait
// for.
const plugin::Library& clblast() {
  static const auto* const library =
      new plugin::Library{clblast_library, SHUNT_BAD_KERNEL, "Install CLBlast."};
  return *library;
}

/// Becomes whichever type a routine takes its scalar in.
struct Scalar {
  std::complex<double> value;

  operator float() const { return static_cast<float>(value.real()); }
  operator double() const { return value.real(); }
  operator cl_float2() const {
    return {{static_cast<float>(value.real()), static_cast<float>(value.imag())}};
  }
  operator cl_double2() const { return {{value.real(), value.imag()}}; }
};

template <class Function, class Arguments>
CLBlastStatusCode call(const char* symbol, const Arguments& arguments) {
  return std::apply(clblast().find<Function>(symbol), arguments);
}

#define SHUNT_CLBLAST(letter, name, arguments) \
  call<decltype(CLBlast##letter##name)>("CLBlast" #letter #name, arguments)
#define SHUNT_COMPLEX(name, arguments) \
  (plugin::is_double(r.dtype) ? SHUNT_CLBLAST(Z, name, arguments) : SHUNT_CLBLAST(C, name, arguments))
#define SHUNT_ANY_TYPE(name, arguments)                             \
  (plugin::is_complex(r.dtype)  ? SHUNT_COMPLEX(name, arguments)    \
   : plugin::is_double(r.dtype) ? SHUNT_CLBLAST(D, name, arguments) \
                                : SHUNT_CLBLAST(S, name, arguments))

CLBlastTranspose transpose_of(char trans) {
  if (trans == 'N') return CLBlastTransposeNo;
  return trans == 'T' ? CLBlastTransposeYes : CLBlastTransposeConjugate;
}
CLBlastSide side_of(char side) { return side == 'L' ? CLBlastSideLeft : CLBlastSideRight; }
CLBlastTriangle triangle_of(char uplo) { return uplo == 'U' ? CLBlastTriangleUpper : CLBlastTriangleLower; }

size_t size(int64_t value) { return static_cast<size_t>(value); }
auto spread(const plugin::Matrix& x) {
  return std::tuple(memory_of(x.buffer), size(x.offset), size(x.leading));
}

CLBlastStatusCode enqueue(cl_command_queue queue, const Level3& r) {
  const auto arguments = [&](const auto& modes_and_sizes, const auto&... matrices_before_c) {
    return std::tuple_cat(std::tuple(CLBlastLayoutColMajor), modes_and_sizes, std::tuple(Scalar{r.alpha}),
                          spread(r.a), matrices_before_c..., spread(r.c),
                          std::tuple<cl_command_queue*, cl_event*>(&queue, nullptr));
  };
  const std::tuple beta(Scalar{r.beta});
  const std::string_view modes = r.modes;
  if (r.family == Level3::Family::gemm) {
    const std::tuple first(transpose_of(modes[0]), transpose_of(modes[1]), size(r.m), size(r.n), size(r.k));
    return SHUNT_ANY_TYPE(gemm, arguments(first, spread(r.b), beta));
  }
  if (r.family == Level3::Family::symm) {
    const auto all = arguments(std::tuple(side_of(modes[0]), triangle_of(modes[1]), size(r.m), size(r.n)),
                               spread(r.b), beta);
    return r.name == "hemm" ? SHUNT_COMPLEX(hemm, all) : SHUNT_ANY_TYPE(symm, all);
  }
  if (r.family == Level3::Family::triangular) {
    const auto all = arguments(std::tuple(side_of(modes[0]), triangle_of(modes[1]), transpose_of(modes[2]),
                                          modes[3] == 'U' ? CLBlastDiagonalUnit : CLBlastDiagonalNonUnit,
                                          size(r.m), size(r.n)));
    return SHUNT_ANY_TYPE(trmm, all);
  }
  const std::tuple first(triangle_of(modes[0]), transpose_of(modes[1]), size(r.n), size(r.k));
  if (r.family == Level3::Family::syrk) {
    const auto all = arguments(first, beta);
    return r.name == "herk" ? SHUNT_COMPLEX(herk, all) : SHUNT_ANY_TYPE(syrk, all);
  }
  const auto all = arguments(first, spread(r.b), beta);
  return r.name == "her2k" ? SHUNT_COMPLEX(her2k, all) : SHUNT_ANY_TYPE(syr2k, all);
}

void check_clblast(CLBlastStatusCode status) {
  if (status == CLBlastOpenCLBuildProgramFailure) {
    throw plugin::Failure(SHUNT_BAD_KERNEL, "CLBlast cannot compile its kernels for this device");
  }
  check(status, "run a routine of CLBlast");
}

}  // namespace

void run_clblast(cl_command_queue queue, const Level3& routine) {
  const std::lock_guard lock(clblast_mutex);
  routine.in_short_sums([&](const Level3& part) { check_clblast(enqueue(queue, part)); });
}

void run_clblast_batch(cl_command_queue queue, std::string_view modes,
                       const std::array<shunt_tensor, 3>& operands) {
  const auto& [a, b, c] = operands;
  const Level3 product("gemm", modes, 1, plugin::Matrix(a), plugin::Matrix(b), 0, plugin::Matrix(c));
  if (c.shape[2] == 1) return run_clblast(queue, product);
  const auto batch = [&](const plugin::Matrix& first, size_t operand) {
    return std::tuple_cat(spread(first), std::tuple(size(operands.at(operand).strides[2])));
  };
  const std::lock_guard lock(clblast_mutex);
  product.in_short_sums([&](const Level3& r) {
    const auto all = std::tuple_cat(
        std::tuple(CLBlastLayoutColMajor, transpose_of(modes[0]), transpose_of(modes[1]), size(r.m),
                   size(r.n), size(r.k), Scalar{1}),
        batch(r.a, 0), batch(r.b, 1), std::tuple(Scalar{r.beta}), batch(r.c, 2),
        std::tuple<size_t, cl_command_queue*, cl_event*>(size(operands[2].shape[2]), &queue, nullptr));
    check_clblast(plugin::is_double(r.dtype) ? SHUNT_CLBLAST(D, gemmStridedBatched, all)
                                             : SHUNT_CLBLAST(S, gemmStridedBatched, all));
  });
}

}  // namespace shunt::opencl
