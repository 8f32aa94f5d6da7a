#include "backends/opencl/compiler.hpp"

namespace shunt::opencl {
namespace {

// Some compilers print their warnings on the program's standard error. By default OpenCL lets a float32
// division be 2.5 units in the last place off.
std::string options_for(cl_device_id device) {
  return single_precision_of(device).rounds_division_and_sqrt ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                                                              : "-w";
}

/// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  size_t bytes = 0;
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr) != CL_SUCCESS)
    return "";
  std::string binary(bytes, '\0');
  char* place = binary.data();
  const cl_int result =
      clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof place, static_cast<void*>(&place), nullptr);
  return result == CL_SUCCESS ? binary : "";
}

}  // namespace

const char* const Compiler::prelude = R"(#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#pragma OPENCL FP_CONTRACT OFF
typedef uchar u8;
typedef char i8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
#define KERNEL __kernel
#define KERNEL_FOR(threads, groups) __kernel
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define IN_LOCAL __local
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((u32)get_local_id(0))
#define THREADS ((u32)get_local_size(0))
#define GROUP ((u32)get_group_id(0))
#define ATOMIC_INCREMENT atomic_inc
#define ATOMIC_ADD atomic_add
#define ONES_IN popcount
#define EXCHANGE32 atomic_cmpxchg
#define EXCHANGE64 atom_cmpxchg
#define ADD_TO(space, type, bits, place, x) ADD_BY_EXCHANGE(space, type, bits, place, x)
#define ADD_BY_EXCHANGE(space, type, bits, place, x) do { \
    volatile space u##bits* word = (volatile space u##bits*)(place); \
    union { type number; u##bits raw; } sum; \
    u##bits before, found = *word; \
    do { \
      sum.raw = before = found; \
      sum.number += x; \
      found = EXCHANGE##bits(word, before, sum.raw); \
    } while (found != before); \
  } while (0)
#define SUBGROUP_SUM(x, threads) (x)
#define RSQRT_OF_NORMAL rsqrt
#define SINE_AND_COSINE(x, sine, cosine) sine = sin(x), cosine = cos(x)
#define FLOAT_BITS as_int
#define BITS_FLOAT as_float
#define DOUBLE_BITS as_long
#define BITS_DOUBLE as_double
FUNCTION float FROM_HALF(u16 x) { return vload_half(0, (const half*)&x); }
FUNCTION u16 TO_HALF(float x) {
  u16 bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}
)";

Compiler::Compiler(const shunt_host& host, cl_context context, cl_device_id device)
    : context_(context),
      device_(device),
      options_(options_for(device)),
      cache_(host, options_, text_of(device, CL_DEVICE_NAME),
             text_of(device, CL_DEVICE_VERSION) + " " + text_of(device, CL_DRIVER_VERSION)) {}

Compiler::Program Compiler::load(const std::string& binary) const {
  const size_t bytes = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Program program =
      create("load a kernel", clCreateProgramWithBinary, context_, 1U, &device_, &bytes, &data, nullptr);
  build(program.get());
  return program;
}

std::pair<Compiler::Program, std::string> Compiler::compile(const std::string& source) const {
  const char* text = source.c_str();
  Program program = create("create a program", clCreateProgramWithSource, context_, 1U, &text, nullptr);
  build(program.get());
  std::string binary = binary_of(program.get());
  return {std::move(program), std::move(binary)};
}

void Compiler::build(cl_program program) const {
  if (clBuildProgram(program, 1, &device_, options_.c_str(), nullptr, nullptr) == CL_SUCCESS) return;
  size_t bytes = 0;
  clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::string log(bytes, '\0');
  clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  throw plugin::Failure(SHUNT_BAD_KERNEL, "cannot build a kernel: " + log);
}

}  // namespace shunt::opencl
