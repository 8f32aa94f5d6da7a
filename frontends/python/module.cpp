#include "frontends/python/module.hpp"

#include <deque>

#include "frontends/array/bridge.hpp"
#include "frontends/python/array_object.hpp"

namespace shunt::python {
namespace {

struct Entry {
  PyMethodDef definition;
  size_t arity;
  std::function<Object(PyObject* const*)> call;
};

PyObject* call_entry(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) {
  const Entry& entry = *static_cast<Entry*>(PyCapsule_GetPointer(capsule, nullptr));
  if (std::cmp_not_equal(count, entry.arity))
    return PyErr_Format(PyExc_TypeError, "%s takes %zu arguments", entry.definition.ml_name, entry.arity);
  return guarded([&] { return entry.call(arguments); });
}

std::monostate join_package(PyObject* array_type, PyObject* asarray, PyObject* dtypes, PyObject* errors) {
  package() = {Py_NewRef(array_type), Py_NewRef(asarray), Py_NewRef(dtypes), Py_NewRef(errors)};
  return {};
}

}  // namespace

void Module::add_object(const char* name, const Object& object) {
  if (PyModule_AddObjectRef(module_, name, object.get()) != 0) throw Raised{};
}

void Module::add_call(const char* name, size_t arity, std::function<Object(PyObject* const*)> call) {
  static auto* const entries = new std::deque<Entry>;
  const auto function = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_entry));
  Entry& entry = entries->emplace_back(Entry{{name, function, METH_FASTCALL}, arity, std::move(call)});
  add_object(name, owned(PyCFunction_NewEx(&entry.definition,
                                           owned(PyCapsule_New(&entry, nullptr, nullptr)).get(), nullptr)));
}

}  // namespace shunt::python

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python asks for this name
PyMODINIT_FUNC PyInit__native() {
  using namespace shunt::python;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "shunt._native", nullptr, -1};
  return guarded([] {
    Object made = owned(PyModule_Create(&definition));
    Module module(made.get());
    module.add_object("Operators", make_array_type());
    module.add_object("version", to_python(std::string(SHUNT_VERSION)));
    module.add("join_package", join_package);
    add_array_functions(module);
    add_exchange_functions(module);
    add_runtime_functions(module);
    shunt::detail::set_waiter([](const std::function<void()>& work) { wait_for(work); });
    return made;
  });
}
