// All that shunt knows of CPython beyond its limited API: where a frame keeps its stack, and how to hear of
// each instruction. It holds for 3.11 to 3.14.
#pragma once

#include "frontends/numpy/hooks/arrays.hpp"

namespace shunt::numpy {

/// 11 for 3.11.
inline int python_version() { return static_cast<int>((Py_Version >> 16) & 0xFF); }
inline bool knows_this_python() { return python_version() <= 14; }

/// Its locals, cells and free variables, which lie below its stack.
int variables_of(PyObject* code);
int line_of(PyObject* code, int offset);
/// `PY_INVALID_STACK_EFFECT`, which is `INT_MAX`, for an opcode that does not exist.
int stack_effect_of(int opcode, int argument, bool jumps);
/// No two types have the same one, and a type that is changed gets another. 0 if Python has none to give.
unsigned version_of(PyTypeObject* type);
/// Null at the bottom. Both are borrowed.
PyFrameObject* caller_of(PyFrameObject* frame);
PyObject* code_object_of(PyFrameObject* frame);

/// The values of a frame that is about to run an instruction, counted from the top.
class Stack {
 public:
  /// The height includes the variables.
  Stack(PyFrameObject* frame, int height);

  /// It may be null.
  PyObject* operator[](int depth) const;
  /// Whether nothing else has this array or its memory, so that NumPy may write a result there.
  [[nodiscard]] bool is_a_temporary(int depth) const;
  /// Gives the stack's reference to the old value, if it had one.
  Object replace(int depth, Object value);

 private:
  uintptr_t* top_;
};

/// Each gives false if it has set an exception, which the program then gets.
struct Listener {
  bool (*on_entry)(PyFrameObject* frame);
  /// For a return, a yield, or with null an exception.
  bool (*on_exit)(PyFrameObject* frame, PyObject* value);
  bool (*on_instruction)(PyFrameObject* frame, int offset);
  /// From Python 3.12 on, it is not told again of an instruction for which this is false.
  bool (*cares_for)(PyObject* code, int offset);
  /// In Python 3.11, this thread is about to run code that will not be heard of. No Python code may run yet.
  void (*on_new_thread)();
};

/// For all threads. False if a debugger, a profiler or a coverage tool is listening.
bool start_listening(const Listener& listener);
void stop_listening();
/// False if a tool has taken the listener's place.
bool is_listening();

}  // namespace shunt::numpy
