// Takes one large call through the choice between the host's threads and the original, and into the report.
#pragma once

#include <cstdint>

#include "frontends/numpy/hooks/arrays.hpp"
#include "frontends/numpy/hooks/runtime.hpp"
#include "frontends/numpy/hooks/timings.hpp"

namespace shunt::numpy {

/// The least time of the original's that repays one more thread, if that runs C and if it needs the GIL.
inline constexpr Seconds grain_of_a_loop = 4e-6;
inline constexpr Seconds grain_with_the_gil = 250e-6;

/// No call on fewer elements is looked at, unless calls are forced.
inline npy_intp least_size(npy_intp usual) { return preload.is_forced ? 1 : usual; }

struct Work {
  /// Calls that differ in one of these are timed apart.
  void tell_apart_by(uint64_t fact) { kind = (kind + fact + 1) * 0x9E3779B97F4A7C15U, kind ^= kind >> 29; }
  void tell_apart_by(const void* address) { tell_apart_by(reinterpret_cast<uintptr_t>(address)); }
  void tell_apart_by_layout(PyArrayObject* array);
  /// Of its kind and its size, to a factor of two.
  [[nodiscard]] uint64_t key() const;

  const char* name;  ///< in the report
  int type;
  double size;
  Seconds guess;  ///< of the original's time for each unit of the size
  Seconds grain = grain_of_a_loop;
  uint64_t kind = 0;
  bool has_an_original =
      true;  ///< otherwise its rival is the same code on one thread, and nothing counts as saved
};

/// How a call is shared out.
struct Split {
  /// Gives the floating-point flags that the tasks raised.
  int run(int64_t count, FunctionRef<void(int64_t task)> task) const;
  /// The same over at most `tasks` ranges that cover `size`, and begin at multiples of `alignment`.
  int run_over(npy_intp size, npy_intp alignment, FunctionRef<void(npy_intp begin, npy_intp end)> task) const;

  const Services* services;
  int threads;
  int tasks;
};

/// What the original takes, or else the guess.
Seconds expected_time_of(const Work& work);
/// What the faster of the threads and the original takes.
Seconds host_time_of(const Work& work, int threads);
/// Times a function for `host_time_of`, if only the calls inside it are raced.
PyObject* run_unraced(const Work& work, FunctionRef<PyObject*()> original);

/// For work that is not raced. Nothing if the runtime is not to be had.
std::optional<Split> split_for(Seconds expected);

/// Lets go of the GIL, if this thread has it.
class WithoutTheGil {
 public:
  WithoutTheGil();
  WithoutTheGil(const WithoutTheGil&) = delete;
  WithoutTheGil& operator=(const WithoutTheGil&) = delete;
  ~WithoutTheGil();

 private:
  PyThreadState* state_;
};

/// It lasts as long as the call. It needs no GIL.
class Trial {
 public:
  explicit Trial(const Work& work);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  /// Null if the original is to make the call.
  [[nodiscard]] const Split* split() const { return split_ ? &*split_ : nullptr; }
  /// The original makes it after all.
  void decline(const char* reason = "shunt cannot match it exactly for these arguments");

 private:
  const char* reason_to_stay();
  void record(Seconds now, Seconds original) const;

  const Work& work_;
  Timings::Call call_;
  Seconds declined_ = 0;
  std::optional<Split> split_;
  const Split* outer_split_;
  const char* outer_name_;
  uint64_t records_before_;
  const char* reason_ = nullptr;
};

/// What this thread is in the middle of.
struct Context {
  const Split* split = nullptr;  ///< of the innermost call that shunt is making
  const char* name = nullptr;  ///< of the outermost hooked function, under which the report has all its calls
  bool is_in_a_task = false;   ///< so every hook passes its call on
  bool fills_new_arrays = false;      ///< it is in code that reads none before writing it
  bool borrows_blas_threads = false;  ///< for tasks that need neither the GIL nor BLAS
  int turns = 0;
  uint64_t records = 0;
};
Context& context();

/// Adds to the report's row for work that is not raced.
void record_unraced(const char* name, int type, const char* reason, Seconds seconds);

/// `own` gives nothing if it does not match the call exactly. It has then changed nothing.
PyObject* race(const Work& work, FunctionRef<Object(const Split&)> own, FunctionRef<PyObject*()> original);

/// For a function that has changed something, and is about to fail. Its exception is then the call's.
void commit_to_this_call();
/// After shunt's way has given nothing: whether its exception, if it has one, is the call's. If not, that is
/// cleared.
bool has_failed_for_good();

/// Once NumPy has been imported.
void begin_trials();

}  // namespace shunt::numpy
