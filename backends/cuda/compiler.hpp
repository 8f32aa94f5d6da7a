#pragma once

#include <string>

namespace shunt::cuda {

/// See backends/source/job.hpp.
inline constexpr const char* prelude = R"(typedef unsigned char u8;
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
#define ADD_TO(space, type, bits, place, x) atomicAdd(place, x)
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
FUNCTION Number TEAM_SUM(Number x, u32 threads) {
  const u32 members = (0xFFFFFFFFu >> (32 - threads)) << (THREAD & 31 & ~(threads - 1));
  for (u32 distance = 1; distance < threads; distance *= 2) x += __shfl_xor_sync(members, x, distance);
  return x;
}
FUNCTION u16 TO_HALF(float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
)";

/// NVRTC, set up for one compute capability. It needs no driver.
class Compiler {
 public:
  /// `capability` is 90 for 9.0.
  explicit Compiler(int capability);

  [[nodiscard]] std::string version() const { return version_; }
  [[nodiscard]] std::string options() const { return architecture_option_ + " " + no_contraction; }

  /// Machine code, or PTX for the driver to finish if the card is newer than NVRTC.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  static constexpr const char* no_contraction = "--fmad=false";

  std::string version_;
  std::string architecture_option_;
  bool knows_card_ = false;
};

}  // namespace shunt::cuda
