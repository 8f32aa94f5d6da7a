#include "backends/opencl/blas.hpp"

#include <clblast_c.h>

namespace shunt::opencl {
namespace {

// Loading it builds a large table of tuned parameters, which a program that never uses OpenCL should not wait
// for.
struct Clblast {
  plugin::Library library{"libclblast.so.1", SHUNT_BAD_KERNEL, "Install CLBlast."};
  SHUNT_IMPORT(library, CLBlastSgemm);
  SHUNT_IMPORT(library, CLBlastDgemm);
};

template <class T, class Function>
CLBlastStatusCode call(Function function, cl_command_queue queue, const plugin::Gemm& g) {
  const auto size = [](int64_t value) { return static_cast<size_t>(value); };
  const auto form = [](const plugin::Gemm::Matrix& matrix) {
    return matrix.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
  };
  return function(CLBlastLayoutRowMajor, form(g.a), form(g.b), size(g.m), size(g.n), size(g.k),
                  static_cast<T>(g.alpha), memory_of(g.a.buffer), size(g.a.offset), size(g.a.leading),
                  memory_of(g.b.buffer), size(g.b.offset), size(g.b.leading), static_cast<T>(g.beta),
                  memory_of(g.c.buffer), size(g.c.offset), size(g.c.leading), &queue, nullptr);
}

}  // namespace

void multiply(cl_command_queue queue, const plugin::Gemm& gemm) {
  static const auto* const clblast = new Clblast;
  const CLBlastStatusCode status = gemm.dtype == SHUNT_FLOAT32
                                       ? call<float>(clblast->CLBlastSgemm, queue, gemm)
                                       : call<double>(clblast->CLBlastDgemm, queue, gemm);
  if (status == CLBlastOpenCLBuildProgramFailure) {
    throw plugin::Failure(SHUNT_BAD_KERNEL, "CLBlast cannot compile its kernels for this device");
  }
  check(status, "multiply with CLBlast");
}

}  // namespace shunt::opencl
