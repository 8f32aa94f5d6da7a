#include "frontends/python/objects.hpp"

#include <shunt/error.hpp>

namespace shunt::python {
namespace {

// A message may quote a path or a plugin's words, which need not be UTF-8.
void set_exception(PyObject* type, std::string_view message) {
  const Object text(PyUnicode_DecodeUTF8(std::to_address(message.begin()), std::ssize(message), "replace"));
  if (text) PyErr_SetObject(type, text.get());
}

}  // namespace

void raise(PyObject* type, const std::string& message) {
  set_exception(type, message);
  throw Raised{};
}

void refuse(const char* expected, PyObject* given) {
  PyErr_Format(PyExc_TypeError, "expected %s, but got %U", expected,
               owned(PyType_GetName(Py_TYPE(given))).get());
  throw Raised{};
}

Package& package() {
  static Package instance;
  return instance;
}

void translate_exception() try { throw; } catch (const Error& failure) {
  set_exception(PyTuple_GetItem(package().errors, static_cast<Py_ssize_t>(failure.kind())), failure.what());
} catch (const std::bad_alloc&) {
  PyErr_NoMemory();
} catch (const std::exception& failure) {
  set_exception(PyExc_RuntimeError, failure.what());
}

}  // namespace shunt::python
