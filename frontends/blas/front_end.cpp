#include <fmt/core.h>
#include <pthread.h>

#include "core/base/bounded_cache.hpp"
#include "core/base/text.hpp"
#include "core/operations/operations.hpp"
#include "frontends/blas/eigenvalue_order.hpp"
#include "frontends/blas/original.hpp"
#include "frontends/blas/protocol.hpp"
#include "frontends/blas/routine_check.hpp"
#include "frontends/blas/sampling.hpp"
#include "frontends/blas/thread_limit.hpp"
#include "planner/cost_model.hpp"
#include "planner/policy.hpp"
#include "runtime/evaluate/runtime.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/limits.hpp"
#include "runtime/os/process.hpp"

namespace shunt::blas {
namespace {

// How far a timing predicts. Further out, a fixed delay in it would be multiplied along with the work.
constexpr double reach_of_a_timing = 8;

/// What the runtime knows of one original routine.
struct Record {
  Record(const Original& original, bool for_less, Inventory& inventory)
      : thread_limit(original.function), device(make_original_device(original, for_less, inventory)) {
    if (!for_less && (original.routine->finds_eigenvalues() || original.routine->id == Id::geev))
      of_calls_for_less = std::make_unique<Record>(original, true, inventory);
  }

  uint64_t life = process::life();
  ThreadLimit thread_limit;
  std::unique_ptr<Device> device;
  /// They take the original less time than their size says.
  std::unique_ptr<Record> of_calls_for_less;

  std::atomic<Seconds> time_offloaded = 0;  ///< in calls that ran elsewhere, since it last ran one
  std::atomic<double> share_saved = 1;      ///< of its expected time, by the last of those
  std::atomic<int> reprobes = 0;
  std::atomic<int> failures_in_a_row = 0;
  std::atomic<int64_t> calls_to_sit_out = 0;
  /// By a matrix's fingerprint and the call's modes, for the latest that came again.
  BoundedCache<size_t, std::shared_ptr<const Orientation>> orientations{64};
  std::once_flag is_classified;
  bool is_tuned = false;
};

Record& record_of(Original& original, Runtime& runtime) {
  void* existing = original.record;
  if (existing != nullptr && static_cast<Record*>(existing)->life == process::life())
    return *static_cast<Record*>(existing);
  auto made = std::make_unique<Record>(original, false, runtime.inventory());
  if (!original.record.compare_exchange_strong(existing, made.get())) return *static_cast<Record*>(existing);
  return *made.release();
}

// For vectors, syev and gesvd iterate on one core. Divide and conquer is many times as fast in any library,
// and so is a blocked QR beside LINPACK's.
bool keeps_cpu_work(Record& record, const Original& original, const Kernel& kernel) {
  const Id id = original.routine->id;
  if (original.routine->is_linpack() ||
      ((id == Id::syev || id == Id::heev || id == Id::gesvd) && kernel.modes[0] != 'N'))
    return false;
  std::call_once(record.is_classified, [&] { record.is_tuned = has_tuned_blas(original); });
  return record.is_tuned;
}

Runtime::Call request_for(Record& record, const Original& original, const Lowered& lowered,
                          RoutineCheck& check) {
  return {.fallback = *record.device,
          .outputs = lowered.destinations(),
          .result_check = &check,
          .fallback_keeps_cpu_work = [&] { return keeps_cpu_work(record, original, lowered.kernel()); },
          .cores = record.thread_limit.now()};
}

/// Nothing if no call of about this size has been timed.
std::optional<Seconds> expected_time(const Record& record, const Lowered& lowered) {
  const std::shared_ptr<const Corrections> known = record.device->history().corrections();
  const RateCurve* curve = correction_for(known.get(), lowered.kernel());
  const Seconds size = compute_time(*record.device->profile(), lowered.graph(), lowered.kernel()).value_or(0);
  if (curve == nullptr || size > reach_of_a_timing * curve->points().back().work) return std::nullopt;
  return curve->predict(size);
}

std::optional<Recorder::Run> reason_to_stay(Record& record, const Original& original, const Call& call,
                                            const Lowered& lowered) {
  std::optional<Seconds> expected = expected_time(record, lowered);
  if (!expected && sample_speed(original, call, *record.device)) expected = expected_time(record, lowered);
  if (!expected) return {{.reason = "to learn its speed", .may_gain_elsewhere = true}};
  // An estimate that is too slow would otherwise never be corrected. The share that this costs keeps halving.
  // A first call at a new size is slow, so a close decision is the likeliest to be wrong, and cheap to check.
  constexpr double least_share_lost = 0.125;
  const Seconds loss = *expected * std::max(record.share_saved.load(), least_share_lost);
  const Seconds due = reprobe_of_the_original.after(record.reprobes) * loss;
  // In a pool of workers, the original's threads hold up all the others too.
  if (record.time_offloaded < due ||
      (loss > least_saving_to_ask_for_the_load && record.time_offloaded < due * threads_for_each_core()))
    return std::nullopt;
  ++record.reprobes;
  return {{.reason = "to check its speed again", .may_gain_elsewhere = true}};
}

// A program that tests matrices by factoring them would otherwise pay twice for each.
void sit_out_longer(Record& record) {
  record.calls_to_sit_out = static_cast<int64_t>(calls_after_a_rerun.after(record.failures_in_a_row++)) - 1;
}

Precedent* precedent_of(const Original& original, const Call& call) {
  if (call.precedents == nullptr) return nullptr;
  constexpr int64_t elements_in_a_share = 1 << 17;
  const int64_t shares =
      1 + (call.sizes[0] * call.sizes[original.routine->size_count - 1] / elements_in_a_share);
  std::atomic<uint64_t> sum = 0;
  run_on_copy_threads(static_cast<size_t>(shares), [&](size_t share) {
    sum += fingerprint_of(original, call, static_cast<int64_t>(share), shares);
  });
  return &call.precedents->of(sum);
}

size_t key_of_orientation(const Precedent& precedent, const Call& call) {
  return precedent.fingerprint() ^ std::hash<std::string_view>{}(call.modes);
}

/// For a call that the original has answered, although the matrix has a precedent.
void note_orientation(Record& record, const Precedent& precedent, const Original& original, const Call& call,
                      const Lowered& lowered) {
  if (std::shared_ptr<const Orientation> found = Orientation::of(*original.routine, call, lowered))
    record.orientations.store(key_of_orientation(precedent, call), std::move(found));
}

/// Whether that leaves no choice of where the call runs.
bool bind_to(const Precedent* precedent, Record& record, const Call& call, RoutineCheck& check,
             Runtime::Call& request) {
  if (precedent == nullptr || !precedent->exists()) return false;
  request.bound_to = precedent->device_id();
  if (request.bound_to != nullptr) return true;
  if (auto orientation = record.orientations.find(key_of_orientation(*precedent, call))) {
    check.agree_with(std::move(*orientation));
    return false;
  }
  request.stays_on_fallback = {.reason = kept_with_its_precedent, .may_gain_elsewhere = true};
  return true;
}

RunOutcome run_where_soonest(Runtime& runtime, Record& record, Original& original, const Call& call,
                             double size, const Lowered& lowered, RoutineCheck& routine_check,
                             Runtime::Call& request) {
  const bool is_for_less = asks_for_less(*original.routine, call);
  const DecisionCache::Unplanned unplanned =
      is_for_less ? DecisionCache::Unplanned{} : original.decision_cache.take(size);
  runtime.calibrator().add_work(seconds_of(unplanned.nanoseconds));
  request.equal_calls = 1 + unplanned.equal_calls;
  std::optional<Recorder::Run>& reason = request.stays_on_fallback;
  const bool sits_out = record.calls_to_sit_out > 0;
  if (sits_out) --record.calls_to_sit_out;
  reason = sits_out ? Recorder::Run{"earlier matrices had to come back to it"}
                    : reason_to_stay(record, original, call, lowered);
  RunOutcome outcome = runtime.run_call(lowered.graph(), request);

  if (!reason && !is_for_less && outcome.ended_on_fallback && outcome.went_as_placed &&
      !runtime.watches_every_call()) {
    original.decision_cache.remember(size, outcome.row, nanoseconds_of(outcome.run.predicted_seconds),
                                     nanoseconds_of(outcome.run.seconds));
  }
  record.time_offloaded = outcome.ended_on_fallback ? 0 : record.time_offloaded + outcome.run.seconds;
  if (const Seconds expected = outcome.run.rival_seconds.value; expected > 0 && !outcome.ended_on_fallback)
    record.share_saved = 1 - (outcome.run.seconds / expected);
  if (sits_out) return outcome;
  if (outcome.result_was_discarded ||
      (outcome.ended_on_fallback && !routine_check.fallback_went_to_the_end())) {
    sit_out_longer(record);
  } else {
    record.failures_in_a_row = 0;
  }
  return outcome;
}

bool is_quick(const Record& record, const Lowered& lowered, const RunOutcome& outcome) {
  constexpr Seconds shortest_to_gain = 200e-6;
  const bool stays_for_good = outcome.ended_on_fallback && !outcome.run.may_gain_elsewhere;
  const Seconds bound = stays_for_good ? shortest_seconds_to_plan : shortest_to_gain;
  return outcome.run.seconds < 2 * bound && expected_time(record, lowered).value_or(HUGE_VAL) < bound;
}

/// A thread cannot be cancelled inside the program's own BLAS either.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

Kept serve(Original& original, const Call& call, const Word* words) {
  if (process::is_own_thread()) return Kept::inner;
  const Stopwatch stopwatch;
  const NoCancellation no_cancellation;
  flush_log();
  CallInProgress in_progress(original, call, words);
  bool is_done = false;
  try {
    Runtime& runtime = Runtime::instance();
    const bool is_for_less = asks_for_less(*original.routine, call);
    Record& usual = record_of(original, runtime);
    Record& record = is_for_less ? *usual.of_calls_for_less : usual;
    const Lowered lowered(original, call);
    RoutineCheck routine_check(original, call, lowered);
    if (original.routine->rescales() && !routine_check.has_moderate_numbers()) return Kept::not_finite;

    const double size = estimate_size(original, words).multiplications;
    const std::shared_ptr<const Options> options = runtime.options();
    const bool ignores_timings = !options->force.empty() || options->reproducible;
    Runtime::Call request = request_for(record, original, lowered, routine_check);
    Precedent* precedent = precedent_of(original, call);
    const bool is_bound = bind_to(precedent, record, call, routine_check, request);
    const RunOutcome outcome =
        ignores_timings || is_bound
            ? runtime.run_call(lowered.graph(), request)
            : run_where_soonest(runtime, record, original, call, size, lowered, routine_check, request);
    is_done = true;
    in_progress.add_flags(outcome.raised_flags);
    const bool is_turned = !outcome.ended_on_fallback && !routine_check.turns().empty();
    if (!outcome.ended_on_fallback) lowered.deliver();
    if (is_turned) turn_vectors(lowered, routine_check.turns());
    if (precedent != nullptr) {
      const bool is_the_originals = outcome.ended_on_fallback && routine_check.fallback_went_to_the_end();
      const bool has_an_order = original.routine->id == Id::geev;
      if (is_bound && is_the_originals) note_orientation(record, *precedent, original, call, lowered);
      if (has_an_order && !outcome.ended_on_fallback) note_order(precedent->fingerprint(), original, call);
      if (!(has_an_order && is_the_originals && put_in_noted_order(precedent->fingerprint(), original, call)))
        precedent->follow(outcome.ended_on_fallback || is_turned ? nullptr : outcome.device->id().c_str());
    }
    if (!ignores_timings && !is_for_less && !runtime.watches_every_call() &&
        is_quick(record, lowered, outcome))
      original.most_known_quick = std::max(original.most_known_quick.load(), size);
    runtime.recorder().add_overhead(stopwatch.elapsed() - outcome.run.seconds);
  } catch (const std::exception& failure) {
    // The runtime itself finishes whatever has begun to write the output.
    log_line(LogLevel::info, fmt::format("a call was left to the original: {}", failure.what()));
  }
  return is_done ? Kept::no : Kept::unaccelerated;
}

Kept set_up(uint64_t nanoseconds_spent, bool is_preloaded) try {
  if (is_preloaded) process::mark_preloaded();
  const bool has_room = !is_preloaded || has_room_for_the_runtime();
  Settings settings = settings_from_environment();
  // It then only writes the report. To check a list of devices, it would start threads and processes.
  if (!has_room) settings.devices = settings.force = "";
  Runtime& runtime = Runtime::instance(&settings);
  runtime.calibrator().leave_peer_links_alone();
  runtime.calibrator().add_work(seconds_of(nanoseconds_spent));
  process::let_children_begin_anew(is_preloaded && runtime.inventory().isolates());
  return has_room ? Kept::no : Kept::no_room;
} catch (const std::exception& failure) {
  // The program's end cuts a driver's start short, which is no fault.
  log_line(process::is_exiting() ? LogLevel::info : LogLevel::warning,
           fmt::format("{}. The program goes on unaccelerated.", without_full_stop(failure.what())));
  return Kept::unaccelerated;
}

Kept open(const ReportCounters* report_counters, uint64_t nanoseconds_spent, bool is_preloaded) {
  process::notice_an_unannounced_fork();
  if (process::in_forked_child()) return Kept::forked;
  struct Opening {
    std::once_flag once;
    Kept outcome = Kept::no;
  };
  Opening& opening = process::own<Opening>();
  std::call_once(opening.once, [&] {
    const NoCancellation no_cancellation;
    std::fenv_t callers{};
    std::feholdexcept(&callers);
    opening.outcome = set_up(nanoseconds_spent, is_preloaded);
    std::fesetenv(&callers);
  });
  if (opening.outcome != Kept::unaccelerated) Runtime::instance().add_report_counters(report_counters);
  const bool has_lost_its_room = opening.outcome == Kept::no && is_preloaded && !has_room_for_the_runtime();
  return has_lost_its_room ? Kept::no_room : opening.outcome;
}

}  // namespace

extern "C" SHUNT_API const FrontEnd shunt_blas_front_end_9{open, serve, process::begin_exit,
                                                           process::end_with_the_programs_threads};

}  // namespace shunt::blas
