#include "frontends/numpy/statements/pending.hpp"

#include <unistd.h>

#include <cfenv>
#include <cfloat>
#include <utility>

#include "frontends/numpy/hooks/trial.hpp"
#include "frontends/numpy/statements/device_balance.hpp"
#include "frontends/numpy/statements/downloads.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/host/host_run.hpp"
#include "frontends/numpy/statements/lines.hpp"

namespace shunt::numpy {
namespace {

constexpr Seconds time_of_an_addition = 0.25e-9;
constexpr Seconds time_of_a_statement = 0.2e-6;
// Longer tapes fuse no better, and the work is bounded so that Ctrl-C does not wait.
constexpr size_t usual_statements = 512;
constexpr Seconds usual_seconds = 0.25;
constexpr size_t usual_retained_bytes = size_t{8} << 20;
// It takes about so long to put a statement into a graph, and the host must need more for a device to gain.
constexpr Seconds time_to_lower = 5e-6;
constexpr Seconds shortest_tape_to_offer = 300e-6;
// Each costs a trip, so a loop over elements gets the whole array.
constexpr int most_reads_of_parts = 16;

struct State {
  Tape tape;
  Seconds estimate = 0;
  size_t largest_bytes = 0;
  uint64_t statements_so_far = 0;
  bool is_running = false;
  std::array<PyObject*, 3> failure{};
  std::vector<FlagWarning> warnings;
  Seconds gain = 0;

  double host_time_over_estimate = 0.5;
  DeviceBalance balance;
  TapeOffer offer;
  int reads_of_parts = 0;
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

void note_use(Allocation& allocation, bool Allocation::* use) {
  if (!allocation.is_on_the_tape() && allocation.is_alive) put_on_the_tape(share(allocation));
  allocation.*use = true;
}

/// Gives the bytes that it has moved.
size_t download(Allocation& allocation, const Operand* part = nullptr) {
  if (allocation.is_on_host) return 0;
  const Seconds began = seconds_now();
  protect_pages(false);
  const size_t bytes = bring_to_the_host(allocation, part);
  if (bytes == 0) PyErr_NoMemory(), keep_failure();
  state.balance.add_cost(seconds_now() - began);
  return bytes;
}

// A device rounds to nearest, and keeps the smallest numbers.
bool has_default_arithmetic() {
  volatile double smallest = DBL_MIN;
  return std::fegetround() == FE_TONEAREST && smallest / 2 > 0;
}

/// Null if the host is to run the tape.
const char* run_on_a_device(bool results_go_to_the_host) {
  Tape& tape = state.tape;
  const bool is_away =
      std::ranges::any_of(tape.allocations, [](const AllocationPtr& each) { return each->value != nullptr; });
  const Seconds on_the_host = state.estimate * state.host_time_over_estimate;
  const bool is_large = on_the_host > std::max(shortest_tape_to_offer,
                                               time_to_lower * static_cast<double>(tape.statements.size()));
  // Such a call is offered by its own hook, which streams it through the device.
  const bool is_one_call = tape.statements.size() == 1 && results_go_to_the_host;
  if (!preload.is_forced && !is_away && (!is_large || is_one_call)) return nullptr;
  if (!preload.is_forced && !state.balance.allows_an_offer(is_away))
    return ++state.offer.earlier_tapes, nullptr;
  const Seconds began = seconds_now();
  const Services* services = services_for(on_the_host, began).services;
  if (services == nullptr || !services->may_have_a_device() || !has_default_arithmetic()) return nullptr;

  state.offer.host_seconds = on_the_host;
  state.offer.results_go_to_the_host = results_go_to_the_host;
  const char* device = services->offer_tape(tape, state.offer);
  state.offer.earlier_tapes = 0;
  const Seconds taken = seconds_now() - began;
  if (device == nullptr) return state.balance.add_cost(taken), nullptr;
  for (Allocation* scattered : note_stale_views(tape)) download(*scattered);
  state.balance.add_run(on_the_host, taken, !is_away);
  state.gain +=
      std::max(0.0, on_the_host - taken) + (time_to_lower * static_cast<double>(tape.statements.size()));
  for (Statement& statement : tape.statements)
    statement.seconds = taken * statement.estimate / state.estimate;
  return device;
}

void run_here() {
  // A temporary that is stored is written and read once more, by all threads together.
  constexpr Seconds time_to_store_a_byte = 0.03e-9;
  constexpr Seconds time_of_an_eager_call = 0.5e-6;
  for (const AllocationPtr& allocation : state.tape.allocations) {
    download(*allocation);
    if (allocation->is_written) allocation->value = nullptr;
  }
  const Seconds began = seconds_now();
  const double unstored_bytes = run_on_the_host(state.tape);
  keep_failure();
  const Seconds taken = seconds_now() - began;
  state.balance.add_host_work(taken);
  if (taken > shortest_tape_to_offer)
    state.host_time_over_estimate += (taken / state.estimate - state.host_time_over_estimate) / 4;
  if (unstored_bytes > 0) {
    state.gain += (time_to_store_a_byte * unstored_bytes / loaded_services()->threads()) +
                  (time_of_an_eager_call * static_cast<double>(state.tape.statements.size()));
  }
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

void run(bool results_go_to_the_host) {
  Tape& tape = state.tape;
  if (tape.statements.empty()) return;
  state.is_running = true;
  retain_all(true);
  protect_pages(false);
  const char* device = run_on_a_device(results_go_to_the_host);
  if (device == nullptr) run_here();
  report_lines(tape, device != nullptr ? device : "cpu");
  for (const AllocationPtr& allocation : tape.allocations) {
    allocation->is_new = allocation->is_read = allocation->is_written = false;
    if (allocation->value == nullptr) forget(*allocation);
  }
  retain_all(false);
  tape.allocations.clear();
  begin_a_tape();
  state.estimate = 0;
  state.largest_bytes = 0;
  state.reads_of_parts = 0;

  for (const Statement& statement : tape.statements) {
    if ((statement.raised_flags & statement.warned_flags) != 0) state.warnings.emplace_back(statement);
    Py_DECREF(static_cast<PyObject*>(statement.globals));
  }
  tape.statements.clear();
  state.is_running = false;
}

void run_at_once(bool results_go_to_the_host) {
  if (!state.tape.statements.empty()) report_interruption(0, 0);
  run(results_go_to_the_host);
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

void describe_numpy(bool fuses_complex_products) {
  state.offer.fuses_complex_products = fuses_complex_products;
}

Statement& begin_statement(Statement::Kind kind, const char* name, const Operand& output) {
  Statement& statement = state.tape.statements.emplace_back(Statement{kind, name, output});
  statement.warned_flags = warned_flags().value_or(0);
  statement.globals = Py_NewRef(PyEval_GetGlobals());
  statement.site = position().site;
  statement.users_site = position().users_site;
  return statement;
}

void end_statement(Statement& statement, double work) {
  for (const Operand& input : statement.inputs()) {
    if (input.memory != nullptr) note_use(*input.memory, &Allocation::is_read);
  }
  note_use(*statement.output.memory, &Allocation::is_written);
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
  // Even if nothing is fused, so small a share does not show.
  constexpr double share_to_spare = 0.05;
  state.gain += share_to_spare * statement.estimate * state.host_time_over_estimate;
}

Operand temporary(int type, const Extents& shape) {
  Operand view{nullptr, type, runtime_type_of(type), 0, shape, shape};
  int64_t bytes = bytes_of(type);
  for (int axis = shape.rank - 1; axis >= 0; bytes *= shape[axis--])
    view.strides[axis] = shape[axis] > 1 ? bytes : 0;
  put_on_the_tape(std::make_shared<Allocation>(
      Allocation{nullptr, static_cast<size_t>(bytes), view.dtype, shape, false, true}));
  view.memory = state.tape.allocations.back().get();
  return view;
}

bool has_pending() { return !state.tape.statements.empty(); }
uint64_t statements_so_far() { return state.statements_so_far; }

bool is_long() {
  return state.tape.statements.size() >= usual_statements || state.estimate >= usual_seconds ||
         retained_bytes() >= usual_retained_bytes;
}

// In the middle of an expression, a run stores temporaries that would have been fused away.
bool is_too_long() {
  return state.tape.statements.size() >= 8 * usual_statements || state.estimate >= 8 * usual_seconds ||
         retained_bytes() > std::max(4 * usual_retained_bytes, state.largest_bytes);
}

size_t bytes_away() {
  size_t bytes = 0;
  for (const AllocationPtr& allocation : all_tracked())
    bytes += allocation->value != nullptr ? allocation->bytes : 0;
  return bytes;
}

Seconds take_gain() { return std::exchange(state.gain, 0); }

void run_pending() { run(false); }
void interrupt() { run_at_once(false); }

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
  run_at_once(true);
  if (tracks_any()) bring_all_back();
  forget_error_state();
  state.offer.missed_saving = 0;
}

void wait_for_a_running_tape() {
  while (state.is_running) {
    const WithoutTheGil released;
    usleep(200);
  }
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
