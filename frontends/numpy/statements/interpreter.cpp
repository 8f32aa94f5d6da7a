#include "frontends/numpy/statements/interpreter.hpp"

#include <atomic>
#include <cstring>
#include <thread>
#include <utility>

// Each is weak, so that the module loads into a Python that lacks it.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
#pragma GCC visibility push(default)
extern "C" {
using Tracer = int (*)(PyObject*, PyFrameObject*, int event, PyObject* value);
[[gnu::weak]] void PyThreadState_EnterTracing(PyThreadState* thread);
[[gnu::weak]] void PyThreadState_LeaveTracing(PyThreadState* thread);
[[gnu::weak]] PyThreadState* PyInterpreterState_ThreadHead(PyInterpreterState* interpreter);
[[gnu::weak]] PyThreadState* PyThreadState_Next(PyThreadState* thread);
struct ArenaAllocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*free)(void* context, void* memory, size_t bytes);
};
[[gnu::weak]] void PyObject_GetArenaAllocator(ArenaAllocator* allocator);
[[gnu::weak]] void PyObject_SetArenaAllocator(ArenaAllocator* allocator);
[[gnu::weak]] PyFrameObject* PyFrame_GetBack(PyFrameObject* frame);
[[gnu::weak]] PyObject* _PyType_Lookup(PyTypeObject* type, PyObject* name);
[[gnu::weak]] int PyFrame_GetLasti(PyFrameObject* frame);
[[gnu::weak]] int PyCode_Addr2Line(PyCodeObject* code, int offset);
[[gnu::weak]] int PyCompile_OpcodeStackEffectWithJump(int opcode, int argument, int jumps);
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)

namespace shunt::numpy {
namespace {

template <class Field>
Field& field_of(void* structure, size_t offset) {
  return *reinterpret_cast<Field*>(static_cast<char*>(structure) + offset);
}

void* running_frame_of(PyFrameObject* frame) { return field_of<void*>(frame, 24); }
uintptr_t* variables_in(PyFrameObject* frame) {
  return &field_of<uintptr_t>(running_frame_of(frame), python_version() < 14 ? 72 : 80);
}
/// Python 3.14 marks a value that the stack only borrows.
constexpr uintptr_t borrowed_bit = 1;

Listener listener;

// Python 3.11 has only a trace function for each thread.

char& traces_opcodes(PyFrameObject* frame) { return field_of<char>(frame, 45); }
Tracer profiler_of(PyThreadState* thread) { return field_of<Tracer>(thread, 64); }
Tracer& tracer_of(PyThreadState* thread) { return field_of<Tracer>(thread, 72); }

bool has_a_frame_stack(PyThreadState* thread) { return field_of<void*>(thread, 296) != nullptr; }

bool has_a_frame(PyThreadState* thread) { return field_of<void*>(field_of<void*>(thread, 56), 8) != nullptr; }

int trace(PyObject* /*unused*/, PyFrameObject* frame, int event, PyObject* value) {
  enum : uint8_t { entry = 0, exit = 3, instruction = 7 };
  if (event == instruction) return listener.on_instruction(frame, PyFrame_GetLasti(frame)) ? 0 : -1;
  if (event != entry && event != exit) return 0;
  traces_opcodes(frame) = event == entry ? 1 : 0;
  return (event == entry ? listener.on_entry(frame) : listener.on_exit(frame, value)) ? 0 : -1;
}

/// Null while there is no listener.
PyInterpreterState* traced_interpreter = nullptr;

// A thread of C code gets a new state for each callback, which has no trace function. The only sign of that
// is the memory that it asks for, for its first frame. It must stay untraced: it would spin from a signal
// until the main thread has handled that, and the main thread may be waiting for it.
void notice_new_threads() {
  static ArenaAllocator pythons{};
  if (pythons.allocate != nullptr) return;
  PyObject_GetArenaAllocator(&pythons);
  ArenaAllocator own = pythons;
  own.allocate = [](void* context, size_t bytes) {
    constexpr size_t fewest_bytes_for_objects = size_t{256} << 10;
    thread_local bool is_telling = false;
    if (traced_interpreter != nullptr && bytes < fewest_bytes_for_objects &&
        !std::exchange(is_telling, true)) {
      PyThreadState* thread = PyThreadState_Get();
      if (PyInterpreterState_Get() == traced_interpreter && !has_a_frame_stack(thread))
        listener.on_new_thread();
      is_telling = false;
    }
    return pythons.allocate(context, bytes);
  };
  PyObject_SetArenaAllocator(&own);
}

// A thread of C code that is about to call Python needs no GIL to put its state first, and fills it in
// afterwards.
PyThreadState* first_thread() {
  PyThreadState* first = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
  const auto has = [&](size_t offset) {
    return std::atomic_ref(field_of<void*>(first, offset)).load() != nullptr;
  };
  constexpr size_t next_thread = 8;
  constexpr size_t c_frame = 56;
  while (first != PyThreadState_Get() && !(has(next_thread) && has(c_frame))) std::this_thread::yield();
  return first;
}

// A debugger that came later would be puzzled by events for opcodes. No code of the program's may run here,
// since it could let a thread end. So there is no collection, and no call of `_PyEval_SetTrace`, which runs
// audit hooks.
void trace_all_threads(bool is_on) {
  const bool collects = PyGC_Disable() != 0;
  for (PyThreadState* thread = first_thread(); thread != nullptr; thread = PyThreadState_Next(thread)) {
    for (PyFrameObject* frame = borrowed(PyThreadState_GetFrame(thread)); frame != nullptr;
         frame = caller_of(frame))
      traces_opcodes(frame) = is_on ? 1 : 0;
    if (is_on ? !has_a_frame_stack(thread) : tracer_of(thread) != trace) continue;
    PyThreadState_EnterTracing(thread);
    tracer_of(thread) = is_on ? trace : nullptr;
    PyThreadState_LeaveTracing(thread);  // which tells its interpreter loop
  }
  traced_interpreter = is_on ? PyInterpreterState_Get() : nullptr;
  if (collects) PyGC_Enable();
}

bool start_tracing() {
  for (PyThreadState* thread = first_thread(); thread != nullptr; thread = PyThreadState_Next(thread)) {
    if (tracer_of(thread) != nullptr || profiler_of(thread) != nullptr) return false;
    // C code that keeps its thread's state between callbacks can be neither traced nor noticed.
    if (has_a_frame_stack(thread) && !has_a_frame(thread)) return false;
  }
  notice_new_threads();
  trace_all_threads(true);
  return PyErr_Occurred() == nullptr;
}

// Later ones have `sys.monitoring`.

constexpr int own_tool = 4;
PyObject* disabling = nullptr;
long monitored_events = 0;

PyObject* none_if(bool went_well) { return went_well ? Py_NewRef(Py_None) : nullptr; }

PyObject* monitor_entry(PyObject* /*unused*/, PyObject* const* /*values*/, Py_ssize_t /*count*/) {
  return none_if(listener.on_entry(PyEval_GetFrame()));
}
PyObject* monitor_return(PyObject* /*unused*/, PyObject* const* values, Py_ssize_t /*count*/) {
  return none_if(listener.on_exit(PyEval_GetFrame(), values[2]));
}
PyObject* monitor_unwinding(PyObject* /*unused*/, PyObject* const* /*values*/, Py_ssize_t /*count*/) {
  return none_if(listener.on_exit(PyEval_GetFrame(), nullptr));
}
PyObject* monitor_instruction(PyObject* /*unused*/, PyObject* const* values, Py_ssize_t /*count*/) {
  const auto offset = static_cast<int>(PyLong_AsLong(values[1]));
  if (!listener.cares_for(values[0], offset)) return Py_NewRef(disabling);
  return none_if(listener.on_instruction(PyEval_GetFrame(), offset));
}

PyMethodDef callback_for(const char* event, PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {event, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), METH_FASTCALL};
}

bool register_callbacks(PyObject* monitoring) {
  static PyMethodDef callbacks[]{
      callback_for("PY_START", monitor_entry),         callback_for("PY_RESUME", monitor_entry),
      callback_for("PY_THROW", monitor_entry),         callback_for("PY_RETURN", monitor_return),
      callback_for("PY_YIELD", monitor_return),        callback_for("PY_UNWIND", monitor_unwinding),
      callback_for("INSTRUCTION", monitor_instruction)};
  const Object events(PyObject_GetAttrString(monitoring, "events"));
  if (!events || !Object(PyObject_CallMethod(monitoring, "use_tool_id", "is", own_tool, "shunt")))
    return false;
  for (PyMethodDef& callback : callbacks) {
    const Object event(PyObject_GetAttrString(events.get(), callback.ml_name));
    if (!event || !Object(PyObject_CallMethod(monitoring, "register_callback", "iON", own_tool, event.get(),
                                              PyCFunction_New(&callback, nullptr))))
      return false;
    monitored_events |= PyLong_AsLong(event.get());
  }
  disabling = PyObject_GetAttrString(monitoring, "DISABLE");
  return disabling != nullptr;
}

bool monitor(long events) {
  PyObject* monitoring = PySys_GetObject("monitoring");
  return monitoring != nullptr &&
         Object(PyObject_CallMethod(monitoring, "set_events", "il", own_tool, events));
}

bool start_monitoring() {
  PyObject* monitoring = PySys_GetObject("monitoring");
  if (monitoring == nullptr) return false;
  // These are the numbers of debuggers, coverage tools and profilers.
  for (const int tool : {0, 1, 2}) {
    if (Object(PyObject_CallMethod(monitoring, "get_tool", "i", tool)).get() != Py_None) return false;
  }
  for (const char* older_kind : {"gettrace", "getprofile"}) {
    PyObject* getter = PySys_GetObject(older_kind);
    if (getter == nullptr || Object(PyObject_CallNoArgs(getter)).get() != Py_None) return false;
  }
  return (disabling != nullptr || register_callbacks(monitoring)) && monitor(monitored_events);
}

}  // namespace

int variables_of(PyObject* code) { return field_of<int>(code, python_version() == 11 ? 76 : 72); }

int line_of(PyObject* code, int offset) {
  return PyCode_Addr2Line(reinterpret_cast<PyCodeObject*>(code), offset);
}

int stack_effect_of(int opcode, int argument, bool jumps) {
  return PyCompile_OpcodeStackEffectWithJump(opcode, argument, jumps ? 1 : 0);
}

unsigned version_of(PyTypeObject* type) {
  const unsigned& version = field_of<unsigned>(type, 384);
  if (version != 0) return version;
  // Looking anything up gives it one.
  static PyObject* const name = PyUnicode_InternFromString("__init__");
  _PyType_Lookup(type, name);
  return version;
}

PyFrameObject* caller_of(PyFrameObject* frame) { return borrowed(PyFrame_GetBack(frame)); }

PyObject* code_object_of(PyFrameObject* frame) {
  return reinterpret_cast<PyObject*>(borrowed(PyFrame_GetCode(frame)));
}

Stack::Stack(PyFrameObject* frame, int height) : top_(variables_in(frame) + height - 1) {}

PyObject* Stack::operator[](int depth) const {
  return reinterpret_cast<PyObject*>(top_[-depth] & ~borrowed_bit);  // NOLINT(performance-no-int-to-ptr)
}

bool Stack::is_a_temporary(int depth) const {
  PyObject* value = (*this)[depth];
  return (top_[-depth] & borrowed_bit) == 0 && PyArray_CheckExact(value) && Py_REFCNT(value) == 1 &&
         PyArray_CHKFLAGS(as_array(value), NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE) != 0;
}

Object Stack::replace(int depth, Object value) {
  PyObject* old = (top_[-depth] & borrowed_bit) == 0 ? (*this)[depth] : nullptr;
  top_[-depth] = reinterpret_cast<uintptr_t>(value.release());
  return Object(old);
}

bool start_listening(const Listener& its_listener) {
  listener = its_listener;
  if (python_version() == 11 ? start_tracing() : start_monitoring()) return true;
  PyErr_Clear();
  return false;
}

void stop_listening() {
  python_version() == 11 ? trace_all_threads(false) : static_cast<void>(monitor(0));
  PyErr_Clear();
}

bool is_listening() { return python_version() > 11 || tracer_of(PyThreadState_Get()) == trace; }

}  // namespace shunt::numpy
