// What the hooks in NumPy get from the runtime, once there is enough work to load it. The two always come
// from one build, and the runtime knows nothing of Python.
#pragma once

#include <shunt/strided.hpp>

#include "core/base/function_ref.hpp"
#include "core/base/seconds.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// A heavy function, without its arrays.
struct Formula {
  const char* operation = "";  ///< see formulas.cpp
  std::vector<int64_t> lengths;
  std::vector<int64_t> axes;
  int mode = 0;
  std::string subscripts;
};

/// A call from host memory to host memory, for the planner to place.
struct Request {
  const char* row;  ///< its name in the report
  Seconds host_seconds;
  int equal_calls;  ///< this one, and those since the last that was offered
  Formula formula;
  std::vector<StridedMemory> inputs;
  StridedMemory output;
};

enum class Offloaded : uint8_t { yes, no, in_vain };

/// A call of which a device has an argument, and is to keep the result.
struct ResidentCall {
  const Formula& formula;
  std::span<const Operand> inputs;  ///< no statement has yet to write to them
  DType dtype;                      ///< of the result
  bool does_arithmetic;             ///< so NumPy may warn of a result that is not finite
};

struct Resident {
  std::shared_ptr<void> value;  ///< see Allocation
  Extents shape;
  const char* device;
};

/// A call that has run on the host's threads.
struct Record {
  const char* name;
  const char* dtype;
  const char* reason;
  Seconds seconds;
  Seconds original_seconds;  ///< 0 if they are not known
};

/// NumPy's own.
struct Allocator {
  void* context;
  void* (*malloc)(void* context, size_t bytes);
  void (*free)(void* context, void* block, size_t bytes);
};

struct Services {
  /// Comes first. The address lies in a library that links NumPy's BLAS.
  void (*begin)(const void* address, const Allocator& allocator);
  /// The most that the program now allows.
  int (*threads)();
  /// See CoreUse.
  int (*cores_left)(Seconds now);
  /// See ForkJoin::run.
  int (*run)(int threads, int64_t tasks, FunctionRef<void(int64_t task)> task);
  /// The same on the threads of NumPy's BLAS, if that lends them.
  int (*run_on_blas_threads)(int threads, int64_t tasks, FunctionRef<void(int64_t task)> task);
  /// The threads that `work` makes are like shunt's own.
  void (*make_threads)(FunctionRef<void()> work);
  void (*record)(const Record& record);
  bool (*may_have_a_device)();
  /// Whether a device is being started or measured, or is compiling.
  bool (*is_getting_ready)();
  /// Unless it gives `yes`, the host is to do it, and the output may hold anything.
  Offloaded (*offload)(const Request& request);
  /// Null if the host is to run it.
  std::unique_ptr<TapeRun> (*offer_tape)(const Tape& tape, const TapeOffer& offer);
  /// Nothing if the host is to do it.
  std::optional<Resident> (*offer_call)(const ResidentCall& call, Seconds host_seconds);
  /// Into memory like the allocation's: its value, or at least that part. Gives the bytes, or 0 if it has
  /// failed.
  size_t (*download)(const Allocation& allocation, const Operand* part, char* target);

  /// Whether `--what-if` is on. If so, these two predict the work that the host is about to do, which lasts
  /// as long as their result. That may be null.
  bool (*predicts)();
  std::shared_ptr<void> (*predict_call)(const Request& request);
  std::shared_ptr<void> (*predict_tape)(const Tape& tape, const TapeOffer& offer);
  /// The program wants all its arrays on the host.
  void (*predict_barrier)();

  bool (*has_room_for)(size_t bytes);
  /// Null if the caller is to allocate it.
  void* (*take_block)(size_t bytes, bool is_zeroed);
  /// The size that was asked for, or 0 if the block is none of these.
  size_t (*bytes_of_block)(void* block);
  /// False if it is none of these.
  bool (*give_back_block)(void* block);
  void (*free_spare_blocks)();
  /// Pages that are not there stay away.
  void (*fill_with_zeros)(void* memory, size_t bytes);
};

/// The runtime exports a `const Services` by this name.
inline constexpr const char* services_symbol = "shunt_numpy_front_end_3";

}  // namespace shunt::numpy
