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
  count,
  inner,  ///< shunt made it, so it is not counted
};

inline constexpr const char* not_finite_reason =
    "a number in it is not finite, or the matrix is extremely large or small";

struct FrontEnd {
  /// Sets the runtime up, once. Gives `Kept::no`, or why it takes no calls. A bad setting gets one warning.
  /// `is_guest` says that the program had not loaded the library itself.
  Kept (*open)(const ReportCounters* report_counters, uint64_t nanoseconds_spent, bool is_guest);
  /// For a valid call with no size 0, in a mode that devices have. Unless this gives `Kept::no`, nothing was
  /// written and the call is still to be made.
  Kept (*serve)(Original& original, const Call& call, const Word* words);
  void (*begin_exit)();
  /// `main` has ended in `pthread_exit`.
  void (*after_main_thread)();
};

/// The runtime exports a `const FrontEnd` by this name. The number changes with anything in this file or the
/// ones that it includes.
inline constexpr const char* front_end_symbol = "shunt_blas_front_end_6";

}  // namespace shunt::blas
