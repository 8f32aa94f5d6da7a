#include "frontends/numpy/statements/watch.hpp"

#include <unistd.h>

#include <utility>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/trial.hpp"
#include "frontends/numpy/statements/counted_loops.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/instructions.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/offers.hpp"
#include "frontends/numpy/statements/pending.hpp"
#include "frontends/numpy/statements/watch_budget.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

struct Frame {
  PyFrameObject* object;
  const Code* code;
  Trust trust = Trust::full;  ///< of its latest instruction
  bool is_confined = false;   ///< C code below it is at work on arrays
  bool is_shunts = false;     ///< it runs for a hook, whose arrays are up to date
  bool records = false;
  Site users_site;
};

/// The end of a loop's round. Tapes that all end at the outermost one are alike, so they share their plans.
struct LoopEnd {
  auto operator<=>(const LoopEnd&) const = default;

  ptrdiff_t shallowness = PTRDIFF_MIN;
  int offset = 0;
};

struct Watch {
  bool is_on = false;
  bool is_busy = false;
  PyThreadState* thread = nullptr;  ///< null once another has run
  /// Those that have begun or gone on since the watch has. It knows nothing of their callers.
  std::vector<Frame> frames;
  LoopEnd outermost_loop;
  WatchBudget budget;
};
Watch& watch = *new Watch;

/// The GIL alone does not keep other threads out, since NumPy's functions let go of it while a tape runs.
template <class Work>
void exclusively(const Work& work) {
  watch.is_busy = true;
  work();
  watch.is_busy = false;
}

bool is_the_watched_thread() { return watch.is_on && PyThreadState_Get() == watch.thread; }
bool on_another_thread();

/// For work inside the interpreter's callback. Python code that ran there, such as a finaliser or what shows
/// a warning, would not be heard of. False if the program is to get an exception.
template <class Work>
bool unobserved(const Work& work) {
  const bool collects = PyGC_Disable() != 0;
  bool warns = false;
  exclusively([&] {
    work();
    warns = has_warnings();
    if (warns) position().cause = "a warning", barrier();
  });
  protect_pages(true);
  if (collects) PyGC_Enable();
  if (PyErr_Occurred() != nullptr || !deliver_outcome()) return false;
  return !warns || is_the_watched_thread() || on_another_thread();
}

void end_watch() {
  barrier();
  watch.budget.end(take_gain());
  watch.is_on = false;
  watch.frames.clear();
  stop_listening();
}

bool barrier_for(const char* cause) {
  return unobserved([&] { position().cause = cause, barrier(); });
}

bool end_watch_for(const char* cause) {
  return unobserved([&] { position().cause = cause, end_watch(); });
}

/// For a thread other than the watched one, which could do anything next. False if there is nothing to do.
bool take_over_the_watch() {
  while (watch.is_on && !context().is_in_a_task) {
    // The watched thread now stops too. Otherwise it could add to a tape that this one is running, or be busy
    // each time that this one has the GIL.
    watch.thread = nullptr;
    if (!watch.is_busy) return true;
    // Once Python is ending, a daemon thread never gets the GIL again.
    if (Py_IsInitialized() == 0) break;
    const WithoutTheGil released;
    usleep(200);
  }
  return false;
}

bool on_another_thread() { return !take_over_the_watch() || end_watch_for("another thread"); }

/// The next thread that is heard of ends the watch, and shows the warnings.
void on_new_thread() {
  if (!take_over_the_watch()) return;
  const bool collects = PyGC_Disable() != 0;
  exclusively([] { position().cause = "another thread", barrier(); });
  if (collects) PyGC_Enable();
}

Frame& frame_for(PyFrameObject* object) {
  if (!watch.frames.empty() && watch.frames.back().object == object) return watch.frames.back();
  const Code& code = code_of(code_object_of(object));
  watch.frames.assign({{.object = object, .code = &code, .records = code.origin == Origin::user}});
  return watch.frames.back();
}

bool on_entry(PyFrameObject* object) {
  if (!is_the_watched_thread()) return on_another_thread();
  if (knows_too_many_codes()) return end_watch_for("much new code");
  const Code& code = code_of(code_object_of(object));
  Frame frame{object, &code};
  Frame outside{.trust = Trust::none};
  Frame& caller = watch.frames.empty() ? outside : watch.frames.back();
  frame.is_confined = caller.is_confined || caller.trust == Trust::confined;
  frame.is_shunts = code.origin == Origin::shunt || (caller.is_shunts && code.origin != Origin::user);
  const bool works_for_the_user =
      code.origin == Origin::numpy && caller.records && caller.trust != Trust::confined;
  frame.records = !caller.is_shunts && (code.origin == Origin::user || works_for_the_user);
  frame.users_site = caller.users_site;
  watch.frames.push_back(frame);
  watch.budget.count_call();
  if (code.origin != Origin::warnings) return true;
  // It is about to show a warning, which must come after the earlier ones, or to change what becomes of
  // those.
  return unobserved([] {
    position().cause = "warnings";
    interrupt();
    forget_error_state();
  });
}

bool on_exit(PyFrameObject* object, PyObject* value) {
  if (!is_the_watched_thread()) return on_another_thread();
  const bool was_shunts = frame_for(object).is_shunts;
  watch.frames.pop_back();
  if (watch.frames.empty())
    return caller_of(object) == nullptr ? end_watch_for("the end") : barrier_for("a return");
  Frame& caller = watch.frames.back();
  if (was_shunts) return true;
  // The other operand's turn comes next.
  if (caller.trust == Trust::none || caller.is_shunts || value == Py_NotImplemented)
    return barrier_for("a return into C code");
  if (caller.trust == Trust::full || value == nullptr) return true;
  return unobserved([&] {
    position().cause = "a return into C code";
    Reach reach(caller.trust == Trust::confined ? Reach::Code::any : Reach::Code::builtin);
    // `sum` adds into a temporary, for one.
    const bool may_write =
        caller.trust == Trust::confined || (caller.trust == Trust::inspects && PyArray_CheckExact(value));
    (reach.*(may_write                         ? &Reach::write
             : caller.trust == Trust::inspects ? &Reach::read
                                               : &Reach::iterate))(value);
    // The C code may keep an array, and look at it again after more Python code has run.
    if (reach.finish() != Trust::inspects) caller.trust = Trust::confined;
  });
}

void run_if_due(const Frame& frame, const Instruction& instruction, int offset) {
  if (is_too_long()) return run_pending();
  if (!instruction.closes_a_loop || frame.code->origin != Origin::user) return;
  const LoopEnd here{-std::ssize(watch.frames), offset};
  watch.outermost_loop = std::max(watch.outermost_loop, here);
  if (here < watch.outermost_loop || !is_long()) return;
  run_pending();
}

/// A statement may use the arrays that C code further down is at work on, so each return to that is a
/// barrier.
void end_confinement() {
  for (Frame& frame : watch.frames) {
    frame.is_confined = false;
    if (frame.trust == Trust::confined) frame.trust = Trust::none;
  }
}

[[gnu::noinline]] void prepare(Frame& frame, int offset) {
  const Instruction& instruction = frame.code->at(offset);
  if (frame.code->origin == Origin::user) frame.users_site = {frame.code, offset};
  position() = {{frame.code, offset}, frame.users_site};
  if (!has_pending()) watch.outermost_loop = {};
  watch.budget.note_place(uses_a_device());
  if (watch.budget.is_in_doubt(take_gain())) {
    run_pending();
    if (!watch.budget.allows_going_on(take_gain(), bytes_away()))
      return position().cause = "much work on no large array", end_watch();
  }
  run_if_due(frame, instruction, offset);

  const Stack stack(frame.object, instruction.height);
  for (int depth = 0; depth < instruction.depth; ++depth) {
    if (is_a_list_of_warnings(stack[depth])) position().cause = "warnings", interrupt(), forget_error_state();
  }
  if (instruction.action == Action::iteration) note_iteration(stack[instruction.argument], work_so_far());
  const uint64_t statements_before = statements_so_far();
  const Verdict verdict = prepare_instruction(instruction, stack, frame.records);
  if (instruction.action != Action::harmless) frame.trust = verdict.trust;
  if (frame.is_confined && statements_so_far() > statements_before) end_confinement();
  watch.budget.count_preparation(statements_so_far() - statements_before, Reach::take_visits());
  if (verdict.ends_the_watch) end_watch();
}

bool matters(const Instruction& instruction) {
  return instruction.action != Action::harmless || instruction.closes_a_loop;
}

bool on_instruction(PyFrameObject* object, int offset) {
  if (!is_the_watched_thread()) return on_another_thread();
  Frame& frame = frame_for(object);
  watch.budget.count_instruction();
  return frame.is_shunts || !matters(frame.code->at(offset)) || unobserved([&] { prepare(frame, offset); });
}

bool cares_for(PyObject* code, int offset) {
  const Code* latest = watch.frames.empty() ? nullptr : watch.frames.back().code;
  return matters((latest != nullptr && latest->object.get() == code ? *latest : code_of(code)).at(offset));
}

bool is_called_by_the_user() {
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr; frame = caller_of(frame)) {
    const Origin origin = code_of(code_object_of(frame)).origin;
    if (origin != Origin::numpy) return origin == Origin::user;
  }
  return false;
}

void begin_watch() {
  // Under a tight limit on memory, say, a statement might fail long after the program has gone on.
  const bool may_begin = services_for(0, seconds_now()).services != nullptr && is_called_by_the_user();
  watch.budget.begin(python_version());
  if (!may_begin) return;
  position() = {};
  if (knows_too_many_codes()) forget_codes();
  forget_functions();
  forget_error_state();
  watch_deaths();
  watch.thread = PyThreadState_Get();
  watch.is_on =
      warned_flags() && start_listening({on_entry, on_exit, on_instruction, cares_for, on_new_thread});
}

void consider_watching(Seconds seconds) {
  if (watch.is_busy) return;
  if (watch.is_on) {
    if (is_the_watched_thread() && !is_listening()) exclusively(end_watch);
  } else if (watch.budget.allows_beginning(seconds) && loaded_services() != nullptr &&
             context().name == nullptr && Py_IsInitialized() != 0) {
    exclusively(begin_watch);
  }
}

}  // namespace

PyObject* hook_statements(PyObject* /*module*/, PyObject* arguments) {
  PyObject* core = nullptr;
  PyObject* warnings = nullptr;
  PyObject* opcodes = nullptr;
  PyObject* jumps = nullptr;
  PyObject* library = nullptr;
  PyObject* packages = nullptr;
  int squares_for_two = 0;
  int fuses_complex_products = 0;
  int has_short_cuts = 0;
  int is_a_test = 0;
  if (PyArg_ParseTuple(arguments, "OOO!OUO!pppp", &core, &warnings, &PyDict_Type, &opcodes, &jumps, &library,
                       &PyList_Type, &packages, &squares_for_two, &fuses_complex_products, &has_short_cuts,
                       &is_a_test) == 0)
    return nullptr;
  // What is recorded hangs on timings, and a device's last bits are not the host's.
  if (!knows_this_python() || preload.is_reproducible) Py_RETURN_FALSE;
  std::vector<std::string> names(static_cast<size_t>(PyList_Size(packages)));
  for (size_t index = 0; index < names.size(); ++index)
    names[index] = text_of(PyList_GetItem(packages, static_cast<Py_ssize_t>(index)));
  describe_python(opcodes, jumps, text_of(library), std::move(names));
  describe_numpy(fuses_complex_products != 0);
  find_error_state(core, warnings);
  reduces_in_c = has_short_cuts != 0;
  protects_pages = is_a_test != 0;
  watch.budget = WatchBudget(preload.is_forced);
  if (!prepare_operators(core, squares_for_two != 0)) return nullptr;
  after_a_large_ufunc = consider_watching;
  Py_RETURN_TRUE;
}

}  // namespace shunt::numpy
