#include "frontends/numpy/hooks/trial.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "planner/policy.hpp"

// Every Python has it, but not in its limited API.
extern "C" int PyGILState_Check();  // NOLINT(readability-identifier-naming)

namespace shunt::numpy {

/// Of one kind and size of call. Times are for each unit of the size, and 0 until they are known.
struct Timings {
  [[nodiscard]] bool favours_threads(double margin) const {
    return own_calls < calls_to_judge || original == 0 || own < margin * original;
  }

  // The first calls start threads, import code and touch new memory.
  static constexpr int calls_to_judge = 3;

  uint64_t key;
  Seconds original;
  Seconds own;
  int own_calls;
  Seconds since_probe;
  int probes;
  int calls_left_in_probe;
};

namespace {

// A call that is guessed to be shorter is first left to the original, to learn its speed.
constexpr Seconds longest_to_learn_from = 500e-6;
constexpr BackOff reprobe{40, 5};
// Threads that have been idle are slow at first, and their caches are cold.
constexpr Seconds length_of_a_probe = 1e-3;
constexpr Seconds shortest_spare_task = 100e-6;
constexpr int most_tasks_for_each_thread = 8;

/// The arrays of short calls stay in the caches of the threads that last had them. An original that has to
/// fetch them from there takes several times as long as it would without shunt. So such calls are judged
/// together.
struct ShortCalls {
  static constexpr Seconds longest = 2e-3;

  /// While they gain as a whole, one that loses a little keeps its threads, for the sake of the next.
  [[nodiscard]] double margin_for(Seconds original) const {
    return original < longest && recent_gain > 0 ? 1.5 : 1;
  }
  [[nodiscard]] static Seconds time_to_settle(Seconds original) {
    return std::clamp(8 * original, 500e-6, 4e-3);
  }

  Seconds recent_gain = 0;
  Seconds end_of_last_on_threads = 0;
  /// Until then, all are left to the originals.
  Seconds end_of_probe = 0;
} short_calls;

std::array<Timings, 4096> all_timings;
thread_local Context this_threads;
thread_local bool is_committed = false;

/// One thread at a time has the host's other threads, and the timings. The program's other threads keep the
/// cores busy by themselves, with the originals.
std::atomic<bool> is_turn_taken = false;

bool take_turn() {
  if (this_threads.turns == 0 && is_turn_taken.exchange(true, std::memory_order_acquire)) return false;
  ++this_threads.turns;
  return true;
}

void end_turn() {
  if (--this_threads.turns == 0) is_turn_taken.store(false, std::memory_order_release);
}

Split split_of(const Services& services, int most_threads, Seconds expected, Seconds grain) {
  const int threads =
      static_cast<int>(std::clamp<double>(expected / grain, std::min(2, most_threads), most_threads));
  const double each = expected / threads / std::max(shortest_spare_task, 4 * grain);
  const int tasks = threads * static_cast<int>(std::clamp<double>(each, 1, most_tasks_for_each_thread));
  // A forced call is cut up however small it is, so that it proves the same code.
  return {&services, threads, preload.is_forced ? std::max(tasks, 3) : tasks};
}

Seconds blend(Seconds known, Seconds sample, double weight) {
  constexpr double most_growth = 4;
  return known == 0 ? sample : known + (weight * (std::min(sample, most_growth * known) - known));
}

}  // namespace

void Work::tell_apart_by_layout(PyArrayObject* array) {
  const int rank = PyArray_NDIM(array);
  const npy_intp inner = rank > 0 ? PyArray_DIM(array, rank - 1) : 0;
  const bool is_dense = rank > 0 && PyArray_STRIDE(array, rank - 1) == PyArray_ITEMSIZE(array);
  tell_apart_by(static_cast<uint64_t>(PyArray_TYPE(array)) << 16 | static_cast<uint64_t>(rank) << 8 |
                (PyArray_ISONESEGMENT(array) ? 1U : 0U) | (is_dense ? 2U : 0U) | (inner < 16 ? 4U : 0U));
}

uint64_t Work::key() const {
  Work sized = *this;
  sized.tell_apart_by(static_cast<uint64_t>(std::bit_width(static_cast<uint64_t>(size))));
  return sized.kind;
}

int Split::run(int64_t count, FunctionRef<void(int64_t)> task) const {
  return services->run(threads, count, [&](int64_t index) {
    Context& here = this_threads;
    const bool was_in_a_task = std::exchange(here.is_in_a_task, true);
    task(index);
    here.is_in_a_task = was_in_a_task;
  });
}

int Split::run_over(npy_intp size, npy_intp alignment, FunctionRef<void(npy_intp, npy_intp)> task) const {
  if (preload.is_forced && size < alignment * tasks) alignment = 1;
  const npy_intp units = (size + alignment - 1) / alignment;
  const npy_intp count = std::min<npy_intp>(tasks, units);
  const auto begin_of = [&](npy_intp index) { return std::min(size, units * index / count * alignment); };
  return run(count, [&](int64_t index) { task(begin_of(index), begin_of(index + 1)); });
}

std::optional<Split> split_for(Seconds expected) {
  const Services* services = services_for(expected, seconds_now()).services;
  if (services == nullptr) return note_missed_work(expected), std::nullopt;
  return split_of(*services, services->threads(), expected, grain_of_a_loop);
}

WithoutTheGil::WithoutTheGil() : state_(PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr) {}
WithoutTheGil::~WithoutTheGil() {
  if (state_ != nullptr) PyEval_RestoreThread(state_);
}

Trial::Trial(const Work& work)
    : work_(work),
      began_(seconds_now()),
      outer_split_(this_threads.split),
      outer_name_(this_threads.name),
      records_before_(this_threads.records) {
  if (outer_name_ == nullptr) this_threads.name = work.name;
  if (!take_turn()) {
    reason_ = "another of the program's threads had the cores";
  } else if ((reason_ = reason_to_stay()) != nullptr) {
    end_turn();
  } else {
    this_threads.split = split();
  }
}

const char* Trial::reason_to_stay() {
  key_ = work_.key();
  Timings& known = *(timings_ = &all_timings[key_ % all_timings.size()]);
  if (known.key != key_) known = {key_};
  const Seconds original = work_.size * (known.original > 0 ? known.original : work_.guess);

  const auto [services, obstacle] = services_for(original, began_);
  if (services == nullptr) return obstacle;
  // Loading the runtime is no part of the call's time.
  if (known.own_calls == 0) began_ = seconds_now();
  const int threads = services->threads();
  const Split split = split_of(*services, threads, original, work_.grain);
  if (preload.is_forced) return split_ = split, nullptr;
  if (threads < 2) return "the program may use only one thread";
  // Some results differ from the original's in their last bits, so no timing may choose.
  if (preload.is_reproducible) return split_ = split, nullptr;
  if (known.original == 0 && original < longest_to_learn_from) return "to learn its speed";

  if (original < 2 * work_.grain) return "too small to gain elsewhere";
  const bool is_short = original < ShortCalls::longest;
  const char* probing = "to check its speed again";
  if (is_short && began_ < short_calls.end_of_probe) return probing;
  if (known.calls_left_in_probe > 0) return --known.calls_left_in_probe, split_ = split, nullptr;

  const Seconds own = work_.size * known.own;
  const bool is_favoured = known.favours_threads(short_calls.margin_for(original));
  const int calls = static_cast<int>(std::clamp(length_of_a_probe / original, 1.0, 16.0));
  Seconds loss = known.original == 0 ? own * (threads - 1) : std::max(std::abs(own - original), original / 4);
  if (is_short) loss = is_favoured ? 2 * ShortCalls::time_to_settle(original) : calls * loss;
  const bool probes =
      known.own_calls >= Timings::calls_to_judge && known.since_probe > reprobe.after(known.probes) * loss;
  if (probes) {
    known.since_probe = 0;
    ++known.probes;
    if (is_favoured && is_short) short_calls.end_of_probe = began_ + loss;
    if (!is_favoured) known.calls_left_in_probe = calls - 1;
  }
  if (probes == is_favoured) return probes ? probing : "threads were no faster";
  return split_ = split, nullptr;
}

void Trial::decline() {
  split_.reset();
  this_threads.split = outer_split_;
  end_turn();
  declined_ = seconds_now();
  reason_ = "shunt cannot match it exactly for these arguments";
}

Trial::~Trial() {
  const Seconds now = seconds_now();
  if (!split_ && loaded_services() == nullptr) note_missed_work(now - began_);
  this_threads.split = outer_split_;
  if (split_ || (timings_ != nullptr && take_turn())) {
    if (timings_->key == key_) learn(now);
    record(now);
    end_turn();
  } else {
    record(now);
  }
  this_threads.name = outer_name_;
}

void Trial::learn(Seconds now) {
  Timings& known = *timings_;
  const Seconds original = known.original * work_.size;
  const double margin = short_calls.margin_for(original);
  const bool favoured_threads = known.favours_threads(margin);
  if (split_) {
    short_calls.end_of_last_on_threads = now;
    if (original > 0 && original < ShortCalls::longest)
      short_calls.recent_gain =
          (0.99 * short_calls.recent_gain) + std::max(original - (now - began_), -4 * original);
  } else {
    const Seconds sample = (now - std::max(began_, declined_)) / work_.size;
    const bool may_be_slowed =
        original > 0 && original < ShortCalls::longest &&
        began_ - short_calls.end_of_last_on_threads < ShortCalls::time_to_settle(original);
    if (sample < known.original || !may_be_slowed)
      known.original = blend(known.original, sample, sample < known.original ? 0.5 : 0.25);
  }
  if (split_ || declined_ > 0) {
    const Seconds sample = (now - began_) / work_.size;
    const bool is_early = ++known.own_calls <= Timings::calls_to_judge || !favoured_threads;
    known.own_calls = std::min(known.own_calls, Timings::calls_to_judge + 1);
    known.own = is_early && sample < known.own ? sample : blend(known.own, sample, 0.125);
  }
  known.since_probe += now - began_;
  if (known.favours_threads(margin) != favoured_threads) known.probes = 0;
}

// The calls that an original makes have rows of their own, and those that shunt makes are part of its call.
void Trial::record(Seconds now) const {
  ReportCounters* counters = *preload.report_counters;
  const bool is_watched = counters != nullptr || preload.loads_at_once;
  if (!is_watched || outer_split_ != nullptr || this_threads.records != records_before_) return;
  ++this_threads.records;
  if (split_) {
    const bool is_raced = !preload.is_forced && timings_->key == key_;
    return split_->services->record({this_threads.name, name_of(work_.type),
                                     preload.is_forced ? "forced" : "on several threads", now - began_,
                                     is_raced ? timings_->original * work_.size : 0});
  }
  if (counters == nullptr) return;
  ReportCounters::Row& row = counters->row_for(ReportCounters::make_key(
      ReportCounters::Kind::operation, this_threads.name, name_of(work_.type), "", "original", reason_));
  ++row.calls;
  row.nanoseconds += nanoseconds_of(now - began_);
}

Context& context() { return this_threads; }

void record_unraced(const char* name, int type, const char* reason, Seconds seconds) {
  ++this_threads.records;
  if (*preload.report_counters != nullptr)
    loaded_services()->record({name, name_of(type), reason, seconds, 0});
}

PyObject* race(const Work& work, FunctionRef<Object(const Split&)> own, FunctionRef<PyObject*()> original) {
  Trial trial(work);
  if (const Split* split = trial.split()) {
    if (Object result = own(*split)) return result.release();
    if (has_failed_for_good()) return nullptr;
    trial.decline();
  }
  return original();
}

void commit_to_this_call() { is_committed = true; }

// These say that the arguments are bad, or that shunt's way needs more than the original. Any other is a
// signal handler's, such as KeyboardInterrupt.
bool has_failed_for_good() {
  const bool was_committed = std::exchange(is_committed, false);
  if (PyErr_Occurred() == nullptr) return false;
  const std::array mismatches{PyExc_TypeError,       PyExc_ValueError,    PyExc_LookupError,
                              PyExc_ArithmeticError, PyExc_MemoryError,   PyExc_AttributeError,
                              PyExc_ImportError,     PyExc_RecursionError};
  if (was_committed || std::ranges::none_of(mismatches, PyErr_ExceptionMatches)) return true;
  PyErr_Clear();
  return false;
}

void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_turn_taken = this_threads.turns > 0; });
}

}  // namespace shunt::numpy
