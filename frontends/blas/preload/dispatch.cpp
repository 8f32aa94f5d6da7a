#include "frontends/blas/preload/dispatch.hpp"

#include <cerrno>

#include "frontends/blas/preload/counts.hpp"
#include "frontends/blas/preload/runtime_loader.hpp"
#include "frontends/blas/preload/scan.hpp"

namespace shunt::blas {
namespace {

/// Tells the calls that a library makes from inside a routine, as the reference ones do by the thousand.
///
/// The error handler of R or Octave leaves a routine without returning. A flag would then stay set for good,
/// but a depth in the stack holds only until a call comes from no deeper.
class Enclosure {
 public:
  [[nodiscard]] bool holds(const Word* on_the_stack) const {
    return reinterpret_cast<uintptr_t>(on_the_stack) < top_;
  }
  void enter(const Word* on_the_stack) { top_ = reinterpret_cast<uintptr_t>(on_the_stack); }
  void leave() { top_ = 0; }

 private:
  uintptr_t top_;
};

/// Inside the first, nothing is counted. Inside the second, nothing is planned either.
constinit thread_local Enclosure counted_call{};
constinit thread_local Enclosure large_call{};

// The clock costs as much as a tiny call, so only some of those are timed.
constexpr double fewest_multiplications_to_time = 1 << 15;
constexpr uint64_t calls_for_a_timing = 128;

[[gnu::always_inline]] inline void keep(const Original& original, const Word* words, SizeEstimate estimate,
                                        Kept reason) {
  if (report_counters == nullptr || counted_call.holds(words) || large_call.holds(words))
    return original.forward(words);
  const Count count = count_call(original, estimate.largest_size, reason);
  const bool is_sampled = estimate.multiplications < fewest_multiplications_to_time;
  counted_call.enter(words);
  if (is_sampled && count.calls % calls_for_a_timing != 0) {
    original.forward(words);
  } else {
    const uint64_t began = nanoseconds_now();
    original.forward(words);
    count.add_time((nanoseconds_now() - began) * (is_sampled ? calls_for_a_timing : 1));
  }
  counted_call.leave();
}

[[gnu::noinline]] void keep_unusual(const Original& original, const Word* words, SizeEstimate estimate,
                                    Kept reason) {
  keep(original, words, estimate, reason);
}

// With alpha = 0 the inputs are not read, and need not even exist.
bool is_empty(const Routine& routine, const Call& call) {
  for (int i = 0; i < routine.size_count; ++i) {
    if (call.sizes[i] == 0) return true;
  }
  return call.alpha[0] == 0 && call.alpha[1] == 0;
}

// A quick call may only have had easy numbers: the reference BLAS skips zeros.
void keep_quick(Original& original, const Word* words, SizeEstimate estimate) {
  const uint64_t began = nanoseconds_now();
  keep_unusual(original, words, estimate, Kept::small);
  constexpr double margin = 4;
  if (static_cast<double>(nanoseconds_now() - began) * 1e-9 > margin * shortest_seconds_to_plan)
    original.most_known_quick = estimate.multiplications - 1;
}

// Devices round to nearest, and so do shunt's threads. Asking the arithmetic itself also sees a mode that was
// set for the vector unit alone.
bool rounds_to_nearest() {
  const volatile double most_of_a_unit = 0x1.8p-53;
  return 1 + most_of_a_unit > 1 && -1 - most_of_a_unit < -1;
}

bool has_a_devices_mode(const Original& original, const Call& call) {
  const Routine& routine = *original.routine;
  if (routine.is_linpack()) return call.sizes[0] > call.sizes[1];
  if (routine.has_a_range() && call.modes[1] == 'V' &&
      !std::isless(range_argument(original, call, range_vl), range_argument(original, call, range_vu)))
    return false;
  return !routine.is_generalised() ||
         (problem_type(original, call) >= 1 && problem_type(original, call) <= 3);
}

bool may_not_return(const Original& original, const Call& call) {
  const Routine& routine = *original.routine;
  if (!routine.rescales()) return false;
  const auto is_not_finite = [](auto x) { return !std::isfinite(x); };
  const char uplo = routine.finds_eigenvalues() ? call.modes[routine.mode_count - 1] : '\0';
  return matrix_has(original, call, 0, uplo, is_not_finite) ||
         (routine.id == Id::gelsd && matrix_has(original, call, 1, 0, is_not_finite));
}

constinit Precedents precedents{};

[[gnu::noinline]] void serve_large(Original& original, const Word* words, SizeEstimate estimate) {
  const Routine& routine = *original.routine;
  if (large_call.holds(words)) return original.forward(words);
  if (estimate.multiplications <= original.most_known_quick) return keep_quick(original, words, estimate);
  Call call = read_call(original, words);
  if (!has_valid_arguments(routine, call)) return keep_unusual(original, words, estimate, Kept::invalid);
  if (is_empty(routine, call)) return keep_unusual(original, words, estimate, Kept::empty);
  if (!has_enough_workspace(original, call)) return keep_unusual(original, words, estimate, Kept::invalid);
  if (!rounds_to_nearest()) return keep_unusual(original, words, estimate, Kept::rounding);

  call.waives_factors = routine.id == Id::gesv && call.matrices[0].data == matrix_with_waived_factors;
  const int callers_errno = errno;
  large_call.enter(words);
  Kept reason = has_a_devices_mode(original, call) ? Kept::no : Kept::mode;
  // Forced calls on one matrix all run in one place, unless only the left eigenvectors fail their check.
  if (reason == Kept::no && has_many_answers(routine, call) && (!is_forced() || routine.id == Id::geev))
    call.precedents = &precedents;
  // For a call that it gets, the runtime finds the precedent sooner, on its threads.
  const auto find_precedent = [&] {
    return call.precedents != nullptr ? &precedents.of(fingerprint_of(original, call)) : nullptr;
  };
  const bool is_covered = reason == Kept::no && !asks_for_less(routine, call) &&
                          original.decision_cache.covers(estimate.multiplications);
  Precedent* precedent = is_covered ? find_precedent() : nullptr;
  const bool stays_again = is_covered && (precedent == nullptr || precedent->device_id() == nullptr);
  if (reason == Kept::no && !stays_again) reason = offer_to_runtime(original, call, words, estimate);
  if (reason == Kept::inner) {
    original.forward(words);
  } else if (reason != Kept::no || stays_again) {
    if (!is_covered) precedent = find_precedent();
    if (precedent != nullptr) precedent->follow(nullptr);
    if (may_not_return(original, call)) large_call.leave();
    const Count count = report_counters != nullptr && !stays_again
                            ? count_call(original, estimate.largest_size, reason)
                            : Count{};
    const uint64_t began = nanoseconds_now();
    original.forward(words);
    const uint64_t spent = nanoseconds_now() - began;
    stays_again ? original.decision_cache.count(spent) : count.add_time(spent);
    if (reason == Kept::early) note_unplanned_work(spent);
  }
  large_call.leave();
  errno = callers_errno;
}

}  // namespace

void serve(Original& original, const Word* words, SizeEstimate estimate) {
  // The original's answer to a query suits it by definition, and shunt needs none of the caller's workspace.
  if (original.routine->workspace_count > 0 && is_query(original, words)) return original.forward(words);
  if (original.is_small(estimate))
    return keep(original, words, estimate, original.is_disabled ? Kept::disabled : Kept::small);
  serve_large(original, words, estimate);
}

}  // namespace shunt::blas
