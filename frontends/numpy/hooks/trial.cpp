#include "frontends/numpy/hooks/trial.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

namespace shunt::numpy {

namespace {

constexpr Seconds shortest_spare_task = 100e-6;
constexpr int most_tasks_for_each_thread = 8;

Timings timings;
thread_local Context this_threads;
thread_local bool is_committed = false;

/// One thread at a time has the host's other threads, and the timings. The program's other threads keep the
/// cores busy by themselves, with the originals.
std::atomic<bool> is_turn_taken = false;

bool is_watched() { return *preload.report_counters != nullptr || preload.loads_at_once; }

bool take_turn() {
  if (this_threads.turns == 0 && is_turn_taken.exchange(true, std::memory_order_acquire)) return false;
  ++this_threads.turns;
  return true;
}

void end_turn() {
  if (--this_threads.turns == 0) is_turn_taken.store(false, std::memory_order_release);
}

// Short calls on arrays of one size give each thread the same part of them, unless they compute much more.
Split split_of(const Services& services, int most_threads, double size, Seconds expected, Seconds grain) {
  constexpr double elements_for_a_thread = 4096;
  const double by_size = size / elements_for_a_thread;
  const double by_time = expected / grain;
  const double wanted = expected < Timings::longest_short_call && by_time < 6 * by_size ? by_size : by_time;
  const int threads = static_cast<int>(std::clamp<double>(wanted, std::min(2, most_threads), most_threads));
  const double each = expected / threads / std::max(shortest_spare_task, 4 * grain);
  const int tasks = threads * static_cast<int>(std::clamp<double>(each, 1, most_tasks_for_each_thread));
  // A forced call is cut up however small it is, so that it proves the same code.
  return {&services, threads, preload.is_forced ? std::max(tasks, 3) : tasks};
}

// The limited API has no way to ask, and `PyGILState_Check` says yes once there has been a subinterpreter.
bool holds_the_gil() {
  static const auto current_state = [] {
    void* since_3_13 = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
    dlerror();
    return reinterpret_cast<PyThreadState* (*)()>(
        since_3_13 != nullptr ? since_3_13 : dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet"));
  }();
  const PyThreadState* state = current_state();
  return state != nullptr && state == PyGILState_GetThisThreadState();
}

/// Whether the exception that is set has come through the program's own code, such as a signal handler.
bool comes_from_the_program() {
  std::array<PyObject*, 3> failure{};
  PyErr_Fetch(failure.data(), &failure[1], &failure[2]);
  bool is_foreign = false;
  for (Object entry(Py_XNewRef(failure[2])); !is_absent(entry.get());
       entry.reset(PyObject_GetAttrString(entry.get(), "tb_next"))) {
    const Object frame(PyObject_GetAttrString(entry.get(), "tb_frame"));
    const Object globals(frame ? PyObject_GetAttrString(frame.get(), "f_globals") : nullptr);
    PyObject* name = globals ? PyDict_GetItemString(globals.get(), "__name__") : nullptr;
    const char* text =
        name != nullptr && PyUnicode_Check(name) ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
    const std::string_view module = text != nullptr ? text : "";
    constexpr std::string_view libraries[]{
        "_shunt_numpy",
        "numpy",
        "scipy",
    };
    is_foreign = is_foreign || std::ranges::count(libraries, module.substr(0, module.find('.'))) == 0;
  }
  PyErr_Restore(failure[0], failure[1], failure[2]);
  return is_foreign;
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
  return (this_threads.borrows_blas_threads ? services->run_on_blas_threads : services->run)(
      threads, count, [&](int64_t index) {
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

Seconds expected_time_of(const Work& work) {
  if (!take_turn()) return 0;
  const Seconds expected = timings.expected_time({work.key(), work.size, work.guess});
  end_turn();
  return expected;
}

Seconds host_time_of(const Work& work, int threads) {
  if (!take_turn()) return work.guess * work.size / threads;
  const Seconds expected = timings.host_time({work.key(), work.size, work.guess}, threads);
  end_turn();
  return expected;
}

PyObject* run_unraced(const Work& work, FunctionRef<PyObject*()> original) {
  const Seconds began = seconds_now();
  PyObject* result = original();
  if (result != nullptr && take_turn()) {
    timings.learn_unraced({work.key(), work.size, work.guess, work.grain, began}, seconds_now());
    end_turn();
  }
  return result;
}

std::optional<Split> split_for(Seconds expected) {
  const Services* services = services_for(expected, seconds_now()).services;
  if (services == nullptr) return note_missed_work(expected), std::nullopt;
  return split_of(*services, services->threads(), 0, expected, grain_of_a_loop);
}

WithoutTheGil::WithoutTheGil() : state_(holds_the_gil() ? PyEval_SaveThread() : nullptr) {}
WithoutTheGil::~WithoutTheGil() {
  if (state_ != nullptr) PyEval_RestoreThread(state_);
}

Trial::Trial(const Work& work)
    : work_(work),
      call_{work.key(), work.size, work.guess, work.grain, seconds_now()},
      outer_split_(this_threads.split),
      outer_name_(this_threads.name),
      records_before_(this_threads.records) {
  if (outer_name_ == nullptr) this_threads.name = work.name;
  const bool has_the_turn = take_turn();
  reason_ = has_the_turn ? reason_to_stay() : "another of the program's threads had the cores";
  if (reason_ == nullptr) this_threads.split = split();
  if (reason_ != nullptr && has_the_turn) end_turn();
}

const char* Trial::reason_to_stay() {
  const Seconds original = timings.expected_time(call_);
  const bool was_loaded = loaded_services() != nullptr;
  // The look at the memory limit would show beside a short call, so it waits until threads are wanted.
  const auto [services, obstacle] = services_for(was_loaded ? 0 : original, call_.began);
  if (services == nullptr) return obstacle;
  if (!was_loaded) call_.began = seconds_now();
  int threads = services->threads();
  if (threads < 2 && !preload.is_forced) return "the program may use only one thread";
  const bool ignores_timings = preload.is_forced || preload.is_reproducible;
  // Against them a call's threads would win, and the job would lose.
  if (!ignores_timings) threads = std::min(threads, services->cores_left(call_.began));
  if (!ignores_timings && threads < 2) return "other processes were using the cores";
  // A few results differ from the original's in their last bits, so for a reproducible run no timing may
  // choose.
  if (const char* reason = ignores_timings ? nullptr : timings.reason_to_stay(call_, threads)) return reason;
  if (const Access access = services_for(original, call_.began); access.services == nullptr)
    return access.obstacle;
  split_ = split_of(*services, threads, work_.size,
                    preload.is_reproducible ? work_.guess * work_.size : original, work_.grain);
  return nullptr;
}

void Trial::decline(const char* reason) {
  split_.reset();
  this_threads.split = outer_split_;
  end_turn();
  declined_ = seconds_now();
  reason_ = reason;
}

Trial::~Trial() {
  const Seconds now = seconds_now();
  if (!split_ && loaded_services() == nullptr) note_missed_work(now - call_.began);
  this_threads.split = outer_split_;
  Seconds original = 0;
  if (split_ || take_turn()) {
    using Way = Timings::Way;
    timings.learn(call_,
                  split_          ? Way::threads
                  : declined_ > 0 ? Way::original_after_threads_declined
                                  : Way::original,
                  std::max(call_.began, declined_), now);
    if (split_ && !preload.is_forced && work_.has_an_original)
      original = timings.time_to_claim(call_, split_->threads, now - call_.began);
    end_turn();
  }
  record(now, original);
  this_threads.name = outer_name_;
}

// The calls that an original makes have rows of their own, and those that shunt makes are part of its call.
void Trial::record(Seconds now, Seconds original) const {
  ReportCounters* counters = *preload.report_counters;
  if (!is_watched() || outer_split_ != nullptr || this_threads.records != records_before_) return;
  ++this_threads.records;
  if (split_) {
    return split_->services->record({this_threads.name, name_of(work_.type),
                                     preload.is_forced ? "forced" : "on several threads", now - call_.began,
                                     original});
  }
  if (counters == nullptr) return;
  ReportCounters::Row& row = counters->row_for(ReportCounters::make_key(
      ReportCounters::Kind::operation, this_threads.name, name_of(work_.type), "", "original", reason_));
  ++row.calls;
  row.nanoseconds += nanoseconds_of(now - call_.began);
}

Context& context() { return this_threads; }

void record_unraced(const char* name, int type, const char* reason, Seconds seconds) {
  ++this_threads.records;
  if (*preload.report_counters != nullptr)
    loaded_services()->record({name, name_of(type), reason, seconds, 0});
}

PyObject* race(const Work& work, FunctionRef<Object(const Split&)> own, FunctionRef<PyObject*()> original) {
  // Reading the clock would show beside such a call.
  if (!is_watched() && take_turn()) {
    const Seconds known = timings.original_time({work.key(), work.size});
    end_turn();
    if (known > 0 && known < work.grain) return original();
  }
  Trial trial(work);
  if (const Split* split = trial.split()) {
    if (Object result = own(*split)) return result.release();
    if (has_failed_for_good()) return nullptr;
    trial.decline();
  }
  return original();
}

void commit_to_this_call() { is_committed = true; }

// These say that the arguments are bad, or that shunt's way needs more than the original.
bool has_failed_for_good() {
  const bool was_committed = std::exchange(is_committed, false);
  if (PyErr_Occurred() == nullptr) return false;
  const std::array mismatches{PyExc_TypeError,       PyExc_ValueError,  PyExc_LookupError,
                              PyExc_ArithmeticError, PyExc_MemoryError, PyExc_AttributeError,
                              PyExc_RecursionError};
  if (was_committed || std::ranges::none_of(mismatches, PyErr_ExceptionMatches) || comes_from_the_program())
    return true;
  PyErr_Clear();
  return false;
}

void begin_trials() {
  timings.wait_for_new_blas_threads(seconds_now());
  pthread_atfork(nullptr, nullptr, [] { is_turn_taken = this_threads.turns > 0; });
}

}  // namespace shunt::numpy
