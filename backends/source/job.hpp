#pragma once

#include <shunt/kernel.h>

#include <bit>
#include <string>
#include <vector>

/// Kernels in the part of C that CUDA and OpenCL share. Sizes, offsets and scalars are parameters, so one
/// text serves all of them.
///
/// A backend puts its own definitions of these in front: the types i8, u8, i16, u16, i32, u32, i64 and u64,
/// and the macros KERNEL, KERNEL_FOR, FUNCTION, GLOBAL, LOCAL, IN_LOCAL, RESTRICT, ALIGNED, BARRIER, THREAD,
/// THREADS, GROUP, ATOMIC_INCREMENT, ATOMIC_ADD, ONES_IN, INFINITY, FLOAT_BITS, BITS_FLOAT, DOUBLE_BITS,
/// BITS_DOUBLE, FROM_HALF, TO_HALF, RSQRT_OF_NORMAL, SINE_AND_COSINE, SUBGROUP_SUM and ADD_TO.
/// KERNEL_FOR(threads, groups) asks for registers few enough that so many groups fit on a compute unit.
/// SUBGROUP_SUM(x, threads) gives each of so many neighbouring threads the same sum of their x. ADD_TO(space,
/// type, bits, place, x) adds atomically. Its compiler must not contract a product and a sum, and its buffers
/// must be whole multiples of `pack_bytes`.
namespace shunt::source {

/// The widest load. It may reach past the last element.
inline constexpr int64_t pack_bytes = 16;

constexpr size_t in_whole_packs(size_t bytes) { return (bytes + pack_bytes - 1) / pack_bytes * pack_bytes; }

/// The most threads in a group.
inline constexpr int64_t most_group_threads = 256;

/// What the named operations need besides that many threads.
inline constexpr size_t most_local_bytes = size_t{36} << 10;

struct LaunchLimits {
  int64_t group_threads = most_group_threads;  ///< a power of two
  int64_t compute_units = 1;
  int64_t subgroup_threads = 1;  ///< the most that SUBGROUP_SUM takes, a power of two
};

/// With the kernel's hints. Only fused programs run in groups of any size.
LaunchLimits hinted(LaunchLimits limits, const shunt_kernel& kernel);

struct Argument {
  Argument(int64_t number) : bits(static_cast<uint64_t>(number)) {}
  Argument(shunt_buffer* buffer) : bits(std::bit_cast<uintptr_t>(buffer)), bytes(sizeof(void*)) {}
  Argument(uint64_t its_bits, size_t its_bytes) : bits(its_bits), bytes(its_bytes) {}

  /// Stands for the queue's scratch memory.
  static Argument scratch() {
    Argument argument(static_cast<shunt_buffer*>(nullptr));
    argument.is_scratch = true;
    return argument;
  }

  bool operator==(const Argument&) const = default;

  uint64_t bits;
  size_t bytes = sizeof bits;
  bool is_scratch = false;
};

struct Launch {
  const char* function;
  int64_t groups;
  int64_t threads;
  std::vector<Argument> arguments;

  bool operator==(const Launch&) const = default;
};

struct Job {
  std::vector<Launch> launches;
  size_t scratch_bytes = 0;
};

/// One operation of <shunt/kernel.h>.
struct Generator {
  bool (*supports)(const shunt_kernel& kernel);
  /// Equal for kernels with the same source, and far cheaper to make.
  std::string (*key_of)(const shunt_kernel& kernel);
  std::string (*source_of)(const shunt_kernel& kernel);
  Job (*job_for)(const shunt_kernel& kernel, const LaunchLimits& limits);
};

extern const Generator fused, topk, cumulative_sum, scatter_add, decode_attention;

/// Null if the operation has none.
const Generator* generator_for(const shunt_kernel& kernel);

bool uses_float64(const shunt_kernel& kernel);

/// The 16-bit types are held as their bits.
const char* type_name(shunt_dtype dtype);
std::string define(std::string_view name, std::string_view text);

inline int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

}  // namespace shunt::source
