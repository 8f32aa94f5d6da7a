#include "backends/cuda/compiler.hpp"

#include <nvrtc.h>

#include <array>

#include "backends/cuda/error_function.hpp"
#include "backends/cuda/toolkit.hpp"

namespace shunt::cuda {
namespace {

constexpr const char* prelude = R"(typedef unsigned char u8;
typedef signed char i8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ __launch_bounds__(256)
#define KERNEL_FOR(threads, groups) extern "C" __global__ __launch_bounds__(threads, groups)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define IN_LOCAL
#define RESTRICT __restrict__
#define ALIGNED(bytes) __align__(bytes)
#define BARRIER __syncthreads()
#define THREAD threadIdx.x
#define THREADS blockDim.x
#define GROUP blockIdx.x
#define ATOMIC_INCREMENT(place) atomicAdd(place, 1u)
#define ATOMIC_ADD atomicAdd
#define ADD_TO(space, type, bits, place, x) add_to(place, x)
#define ONES_IN __popc
#define FLOAT_BITS __float_as_int
#define BITS_FLOAT __int_as_float
#define DOUBLE_BITS __double_as_longlong
#define BITS_DOUBLE __longlong_as_double
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
FUNCTION float FROM_HALF(u16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
  return wide;
}
FUNCTION void SINE_AND_COSINE(float x, float& sine, float& cosine) { sincosf(x, &sine, &cosine); }
FUNCTION void SINE_AND_COSINE(double x, double& sine, double& cosine) { sincos(x, &sine, &cosine); }
FUNCTION float RSQRT_OF_NORMAL(float x) {
  float result;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}
template <class Number>
FUNCTION Number SUBGROUP_SUM(Number x, u32 threads) {
  const u32 members = (0xFFFFFFFFu >> (32 - threads)) << (THREAD & 31 & ~(threads - 1));
  for (u32 distance = 1; distance < threads; distance *= 2) x += __shfl_xor_sync(members, x, distance);
  return x;
}
template <class Number>
FUNCTION void add_to(Number* place, Number x) { atomicAdd(place, x); }
// The card's own addition takes subnormal numbers for 0, which matters only beside a tiny term.
FUNCTION void add_to(float* place, float x) {
  if (!(fabsf(x) < 0x1p-100f)) return (void)atomicAdd(place, x);
  for (i32 seen = *(volatile i32*)place;;) {
    const i32 expected = seen;
    const i32 sum = FLOAT_BITS(BITS_FLOAT(seen) + x);
    if (sum == seen || (seen = atomicCAS((i32*)place, expected, sum)) == expected) return;
  }
}
FUNCTION u16 TO_HALF(float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
)";

struct Nvrtc {
  plugin::Library library = open_toolkit_library("nvrtc");
  SHUNT_IMPORT(library, nvrtcVersion);
  SHUNT_IMPORT(library, nvrtcGetErrorString);
  SHUNT_IMPORT(library, nvrtcGetNumSupportedArchs);
  SHUNT_IMPORT(library, nvrtcGetSupportedArchs);
  SHUNT_IMPORT(library, nvrtcCreateProgram);
  SHUNT_IMPORT(library, nvrtcDestroyProgram);
  SHUNT_IMPORT(library, nvrtcCompileProgram);
  SHUNT_IMPORT(library, nvrtcGetProgramLogSize);
  SHUNT_IMPORT(library, nvrtcGetProgramLog);
  SHUNT_IMPORT(library, nvrtcGetCUBINSize);
  SHUNT_IMPORT(library, nvrtcGetCUBIN);
  SHUNT_IMPORT(library, nvrtcGetPTXSize);
  SHUNT_IMPORT(library, nvrtcGetPTX);
};

const Nvrtc& nvrtc() {
  static const auto* const instance = new Nvrtc;
  return *instance;
}

void check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return;
  throw plugin::Failure(SHUNT_BAD_KERNEL, std::string("NVRTC: ") + nvrtc().nvrtcGetErrorString(result));
}

std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get_bytes)(nvrtcProgram, char*)) {
  size_t bytes = 0;
  check(get_size(program, &bytes));
  std::string text(bytes, '\0');
  check(get_bytes(program, text.data()));
  return text;
}

}  // namespace

std::string with_prelude(const std::string& kernels) {
  return prelude + (kernels.find(" erf(") != std::string::npos ? error_function() : "") + kernels;
}

Compiler::Compiler(int capability) {
  int major = 0;
  int minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  version_ = "NVRTC " + std::to_string(major) + "." + std::to_string(minor);

  int count = 0;
  check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(static_cast<size_t>(count));
  check(nvrtc().nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int architecture) { return architecture > capability; });
  if (known.empty()) {
    throw plugin::Failure(SHUNT_BAD_KERNEL, version_ + " no longer compiles for sm_" +
                                                std::to_string(capability) + ". Install CUDA 12.");
  }
  const int nearest = std::ranges::max(known);
  knows_card_ = nearest == capability;
  architecture_option_ =
      (knows_card_ ? "--gpu-architecture=sm_" : "--gpu-architecture=compute_") + std::to_string(nearest);
}

std::string Compiler::compile(const std::string& source) const {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, source.c_str(), "fused.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program,
                                                                               api.nvrtcDestroyProgram);
  const std::array options{architecture_option_.c_str(), no_contraction};
  if (api.nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    throw plugin::Failure(SHUNT_BAD_KERNEL,
                          "NVRTC: " + fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog));
  }
  return knows_card_ ? fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                     : fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace shunt::cuda
