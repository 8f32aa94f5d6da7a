#pragma once

#include "core/base/report_counters.hpp"
#include "frontends/blas/call.hpp"

/// What the preload and the runtime say to each other. The two always come from one build.
namespace shunt::blas {

/// About 160 cubed. No device repays even the planning of less.
inline constexpr double fewest_multiplications_to_plan = 1 << 22;

/// Even a call that stays spends some tens of microseconds in the runtime, which must not show. So a
/// shorter one is planned only until it is known to stay.
inline constexpr double shortest_seconds_to_plan = 600e-6;

/// Why a call went to the original without being planned.
enum class Kept : uint8_t {
  no,
  small,
  empty,
  early,
  invalid,
  mode,
  not_finite,
  rounding,
  forked,
  no_room,
  unaccelerated,
  disabled,
  count,
  inner,  ///< shunt made it, so it is not counted
};

inline constexpr const char* not_finite_reason =
    "a number in it is not finite, or the matrix is extremely large or small";

struct FrontEnd {
  /// Sets the runtime up, once. Gives `Kept::no`, or why it takes no calls. A bad setting gets one warning.
  /// `is_preloaded` says that the program had not loaded the library itself.
  Kept (*open)(const ReportCounters* report_counters, uint64_t nanoseconds_spent, bool is_preloaded);
  /// For a valid call with no size 0, in a mode that devices have. Unless this gives `Kept::no`, nothing was
  /// written and the call is still to be made.
  Kept (*serve)(Original& original, const Call& call, const Word* words);
  void (*begin_exit)();
  /// `main` has ended in `pthread_exit`.
  void (*after_main_thread)();
};

/// The runtime exports a `const FrontEnd` by this name. The number changes with anything in this file or the
/// ones that it includes.
inline constexpr const char* front_end_symbol = "shunt_blas_front_end_9";

/// What the preload does for the other front end of an unchanged program, which hooks NumPy. So there is one
/// set of counters, and one place that loads the runtime.
struct Preload {
  unsigned disabled_layers;
  bool is_forced;
  bool loads_at_once;
  bool is_reproducible;
  ReportCounters* const* report_counters;  ///< they are null until a report is asked for
  /// Loads the runtime and sets it up. Gives `Kept::no`, or why it takes no calls at present.
  Kept (*open_runtime)();
  /// In the runtime, once that is loaded.
  void* (*find)(const char* symbol);
  const char* (*text_of)(Kept reason);
  /// Until it is called again, this thread's calls of gesv need not write their factors over that matrix.
  void (*waive_factors_of)(const void* matrix);
};

/// The preload exports a `Preload()` by this name.
inline constexpr const char* preload_symbol = "shunt_preload_9";

}  // namespace shunt::blas
