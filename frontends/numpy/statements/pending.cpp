#include "frontends/numpy/statements/pending.hpp"

#include <utility>

#include "frontends/numpy/hooks/trial.hpp"
#include "frontends/numpy/statements/downloads.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/host/host_run.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/offers.hpp"

namespace shunt::numpy {
namespace {

constexpr Seconds time_of_a_statement = 0.2e-6;
// Longer tapes fuse no better, and the work is bounded so that Ctrl-C does not wait.
constexpr size_t usual_statements = 512;
constexpr Seconds usual_seconds = 0.25;
constexpr size_t usual_retained_bytes = size_t{8} << 20;
constexpr Seconds time_to_record_and_lower = 5e-6;
// Each costs a trip, so a loop over elements gets the whole array.
constexpr int most_reads_of_parts = 16;

/// The first part of a tape.
struct Prefix {
  size_t statements = 0;
  size_t allocations = 0;
  Seconds estimate = 0;
};

struct State {
  Tape tape;
  Seconds estimate = 0;
  size_t largest_bytes = 0;
  uint64_t statements_so_far = 0;
  std::array<PyObject*, 3> failure{};
  std::vector<FlagWarning> warnings;
  Seconds gain = 0;
  bool ran_last_on_a_device = false;

  int reads_of_parts = 0;

  /// What runs in the background stays on the tape, so that the host can still run it if the device fails.
  std::optional<Offer> offer;
  Prefix offered;
};
State& state = *new State;

void keep_failure() {
  if (state.failure[0] == nullptr) PyErr_Fetch(state.failure.data(), &state.failure[1], &state.failure[2]);
  PyErr_Clear();
}

void put_on_the_tape(const AllocationPtr& allocation) {
  allocation->index = state.tape.allocations.size();
  state.tape.allocations.push_back(allocation);
  state.largest_bytes = std::max(state.largest_bytes, allocation->bytes);
}

template <class Visit>
void for_each_use(const Statement& statement, const Visit& visit) {
  for (const Operand& input : statement.inputs()) {
    if (input.memory != nullptr) visit(*input.memory, &Allocation::is_read);
  }
  visit(*statement.output.memory, &Allocation::is_written);
}

/// Gives the bytes that it has moved.
size_t download(Allocation& allocation, const Operand* part = nullptr) {
  if (allocation.is_on_host) return 0;
  const Seconds began = seconds_now();
  protect_pages(false);
  const size_t bytes = bring_to_the_host(allocation, part);
  if (bytes == 0) PyErr_NoMemory(), keep_failure();
  note_download(seconds_now() - began);
  return bytes;
}

void bring_all_back() {
  const Seconds began = seconds_now();
  size_t bytes = 0;
  bool drops_a_copy = false;
  for (const AllocationPtr& allocation : all_tracked()) {
    drops_a_copy = drops_a_copy || allocation->value != nullptr;
    bytes += download(*allocation);
    forget(*allocation);
  }
  if (drops_a_copy) report_interruption(bytes, seconds_now() - began);
}

/// Takes the statements that have run off the tape.
void retire(const Prefix& done, const char* device) {
  Tape& tape = state.tape;
  const auto statements = std::span(tape.statements).first(done.statements);
  report_lines(statements, device);
  const std::vector<AllocationPtr> before = std::exchange(tape.allocations, {});
  state.largest_bytes = 0;
  for (const AllocationPtr& allocation : before) {
    allocation->is_read = allocation->is_written = false;
    if (allocation->index < done.allocations) allocation->is_new = false;
  }
  for (const Statement& later : std::span(tape.statements).subspan(done.statements)) {
    for_each_use(later, [&](Allocation& allocation, bool Allocation::* use) {
      if (!allocation.is_on_the_tape()) put_on_the_tape(before[allocation.index]);
      allocation.*use = true;
    });
  }
  for (const AllocationPtr& allocation : before) {
    if (!allocation->is_on_the_tape() && allocation->value == nullptr) forget(*allocation);
  }
  state.estimate = done.statements < tape.statements.size() ? state.estimate - done.estimate : 0;
  state.reads_of_parts = 0;

  for (const Statement& statement : statements) {
    if ((statement.raised_flags & statement.warned_flags) != 0) state.warnings.emplace_back(statement);
    Py_DECREF(static_cast<PyObject*>(statement.globals));
  }
  tape.statements.erase(tape.statements.begin(), tape.statements.begin() + std::ssize(statements));
}

Prefix whole_tape() { return {state.tape.statements.size(), state.tape.allocations.size(), state.estimate}; }

/// False if the host is to run the tape.
bool finish(Offer offer) {
  const Prefix offered = std::exchange(state.offered, {});
  const auto [device, seconds, gain] = offer.finish();
  if (device == nullptr) return false;
  const auto statements = std::span(state.tape.statements).first(offered.statements);
  for (Allocation* scattered : note_stale_views(statements, state.tape.allocations)) download(*scattered);
  for (Statement& statement : statements) statement.seconds = seconds * statement.estimate / offered.estimate;
  // The watch is not to end for what it costs while the arrays are away.
  state.gain += gain + (time_to_record_and_lower * static_cast<double>(offered.statements));
  state.ran_last_on_a_device = true;
  retire(offered, device);
  return true;
}

/// False if the host is to run the tape.
bool run_on_a_device(Occasion occasion) {
  if (std::optional<Offer> earlier = std::exchange(state.offer, std::nullopt);
      earlier && !finish(std::move(*earlier)))
    return false;
  if (state.tape.statements.empty()) return true;
  Offer offer(state.tape, state.estimate, occasion);
  if (offer.is_empty()) return false;
  state.offered = whole_tape();
  if (!offer.is_in_the_background()) return finish(std::move(offer));
  if (protects_pages) offer.wait();
  state.offer = std::move(offer);
  return true;
}

void run_here(Occasion occasion) {
  constexpr Seconds time_of_an_eager_call = 0.5e-6;
  for (const AllocationPtr& allocation : state.tape.allocations) {
    download(*allocation);
    if (allocation->is_written) allocation->value = nullptr;
  }
  std::shared_ptr<void> prediction = predict(state.tape, state.estimate, occasion);
  const Seconds began = seconds_now();
  const Seconds saved = run_on_the_host(state.tape);
  prediction.reset();
  keep_failure();
  const Seconds taken = seconds_now() - began;
  note_host_run(state.tape, state.estimate, taken);
  // Even if nothing is fused, so small a share does not show.
  constexpr double share_to_spare = 0.05;
  constexpr Seconds time_to_schedule = 2e-6;
  state.gain += (share_to_spare * taken) - time_to_schedule;
  if (saved > 0)
    state.gain += saved + (time_of_an_eager_call * static_cast<double>(state.tape.statements.size()));
  state.ran_last_on_a_device = state.ran_last_on_a_device && bytes_away() > 0;
  retire(whole_tape(), "cpu");
}

void run(Occasion occasion) {
  if (state.tape.statements.empty()) return;
  if (occasion != Occasion::length) report_interruption(0, 0);
  retain_all(true);
  protect_pages(false);
  if (!run_on_a_device(occasion)) run_here(occasion);
  retain_all(false);
  begin_a_tape();
}

void bring_back(Allocation& allocation, const Operand* part) {
  const Seconds began = seconds_now();
  if (const size_t bytes = download(allocation, part)) report_interruption(bytes, seconds_now() - began);
}

/// Nothing unless the array is a small part of the allocation, and the program reads few such.
std::optional<Operand> small_part(PyArrayObject* array, Allocation& allocation) {
  if (protects_pages || plain_array(as_object(array)) == nullptr ||
      PyArray_NDIM(array) > Extents::most_axes ||
      static_cast<size_t>(PyArray_NBYTES(array)) > allocation.bytes / 8 ||
      ++state.reads_of_parts > most_reads_of_parts)
    return std::nullopt;
  return view_of(array, allocation);
}

}  // namespace

Statement& begin_statement(Statement::Kind kind, const char* name, const Operand& output) {
  Statement& statement = state.tape.statements.emplace_back(Statement{kind, name, output});
  statement.warned_flags = warned_flags().value_or(0);
  statement.globals = Py_NewRef(PyEval_GetGlobals());
  statement.site = position().site;
  statement.users_site = position().users_site;
  return statement;
}

void end_statement(Statement& statement, double work) {
  for_each_use(statement, [](Allocation& allocation, bool Allocation::* use) {
    if (!allocation.is_on_the_tape() && allocation.is_alive) put_on_the_tape(share(allocation));
    allocation.*use = true;
  });
  // Each element of a column takes a whole line of the cache.
  const auto is_scattered = [](const Operand& view) {
    return view.memory != nullptr && std::ranges::none_of(view.strides.span(), [](int64_t stride) {
             return stride != 0 && std::abs(stride) < 64;
           });
  };
  if (is_scattered(statement.output) || is_scattered(statement.operands[0]))
    work += 4 * static_cast<double>(statement.output.shape.product());
  statement.estimate = time_of_a_statement + (time_of_an_addition * work);
  state.estimate += statement.estimate;
  ++state.statements_so_far;
  // It may use some of the gain that it is likely to bring, before that is known.
  constexpr double share_in_advance = 0.01;
  state.gain += share_in_advance * statement.estimate;
}

Operand dense_view(Operand view, const Extents& shape) {
  view.shape = view.strides = shape;
  int64_t bytes = bytes_of(view.type);
  for (int axis = shape.rank - 1; axis >= 0; bytes *= shape[axis--])
    view.strides[axis] = shape[axis] > 1 ? bytes : 0;
  return view;
}

Operand temporary(int type, const Extents& shape) {
  Operand view = dense_view({nullptr, type, runtime_type_of(type)}, shape);
  put_on_the_tape(std::make_shared<Allocation>(Allocation{
      nullptr, static_cast<size_t>(shape.product() * bytes_of(type)), view.dtype, shape, false, true}));
  view.memory = state.tape.allocations.back().get();
  return view;
}

bool has_pending() { return state.tape.statements.size() > state.offered.statements; }
uint64_t statements_so_far() { return state.statements_so_far; }

void count_a_resident_call() { ++state.statements_so_far; }

bool is_long() {
  // The test mode has many short tapes, so that short programs run some in the background.
  return state.tape.statements.size() - state.offered.statements >=
             (protects_pages ? 12 : usual_statements) ||
         state.estimate - state.offered.estimate >= usual_seconds || retained_bytes() >= usual_retained_bytes;
}

// In the middle of an expression, a run stores temporaries that would have been fused away.
bool is_too_long() {
  return state.tape.statements.size() - state.offered.statements >= 8 * usual_statements ||
         state.estimate - state.offered.estimate >= 8 * usual_seconds ||
         retained_bytes() > std::max(4 * usual_retained_bytes, state.largest_bytes);
}

size_t bytes_away() {
  size_t bytes = 0;
  for (const AllocationPtr& allocation : all_tracked())
    bytes += allocation->value != nullptr ? allocation->bytes : 0;
  return bytes;
}

bool uses_a_device() { return state.ran_last_on_a_device || state.offer; }

Seconds take_gain() { return std::exchange(state.gain, 0); }

void run_pending() { run(Occasion::length); }
void interrupt() { run(Occasion::request); }

void before_reading(PyArrayObject* array) {
  const Allocation* before = allocation_of(array);
  if (before == nullptr || size_of(array) == 0) return;
  if (before->is_written) interrupt();
  Allocation* allocation = allocation_of(array);
  if (allocation == nullptr || allocation->is_on_host) return;
  const std::optional<Operand> part = small_part(array, *allocation);
  bring_back(*allocation, part ? &*part : nullptr);
}

void before_writing(PyArrayObject* array) {
  const Allocation* before = allocation_of(array);
  if (before != nullptr && before->is_on_the_tape()) interrupt();
  Allocation* allocation = allocation_of(array);
  if (allocation == nullptr) return;
  bring_back(*allocation, nullptr);
  forget(*allocation);
}

void barrier() {
  run(Occasion::barrier);
  if (tracks_any()) bring_all_back();
  forget_error_state();
  note_barrier();
}

bool has_warnings() { return !state.warnings.empty(); }

bool deliver_outcome() {
  if (state.failure[0] == nullptr) {
    return state.warnings.empty() ||
           std::ranges::all_of(std::exchange(state.warnings, {}), &FlagWarning::show);
  }
  const auto [type, value, traceback] = std::exchange(state.failure, {});
  PyErr_Restore(type, value, traceback);
  return false;
}

}  // namespace shunt::numpy
