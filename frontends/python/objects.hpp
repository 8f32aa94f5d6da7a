// Python's objects and exceptions in C++. Only the stable ABI is used, so one build serves every later
// Python.
#pragma once

#include <Python.h>

#include <memory>
#include <string>
#include <utility>

namespace shunt::python {

/// A Python exception is set.
struct Raised {};

[[noreturn]] void raise(PyObject* type, const std::string& message);
/// "expected an integer, but got str"
[[noreturn]] void refuse(const char* expected, PyObject* given);

struct Release {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

/// Takes over a new reference. Throws if it is null.
inline Object owned(PyObject* object) {
  if (object == nullptr) throw Raised{};
  return Object(object);
}
inline Object shared(PyObject* object) { return Object(Py_NewRef(object)); }

/// What the package's Python half has given to this one.
struct Package {
  PyObject* array_type = nullptr;
  PyObject* asarray = nullptr;
  PyObject* dtypes = nullptr;  ///< by their numbers
  PyObject* errors = nullptr;  ///< by Error::Kind
};
Package& package();

/// Sets the Python exception that stands for the one being handled.
void translate_exception();

/// Whether this thread is in a function of the module's, and has the GIL. Other code in the process may use
/// arrays too.
inline thread_local bool is_called_by_python = false;

class CalledByPython {
 public:
  explicit CalledByPython(bool is_so) : before_(std::exchange(is_called_by_python, is_so)) {}
  CalledByPython(const CalledByPython&) = delete;
  CalledByPython& operator=(const CalledByPython&) = delete;
  ~CalledByPython() { is_called_by_python = before_; }

 private:
  bool before_;
};

/// For a function that Python calls.
template <class Work>
PyObject* guarded(const Work& work) try {
  const CalledByPython called(true);
  return work().release();
} catch (const Raised&) {
  return nullptr;
} catch (const std::exception&) {
  translate_exception();
  return nullptr;
}

}  // namespace shunt::python
