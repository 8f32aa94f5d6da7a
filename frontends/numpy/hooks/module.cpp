// `_native`, through which the table in Python installs the hooks. _native.pyi describes its functions.
#include <algorithm>

#include "core/settings/layers.hpp"
#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/watch.hpp"

namespace shunt::numpy {
namespace {

struct NativeHook {
  std::string_view way;
  decltype(Hook::serve) serve;
};

constexpr NativeHook native_hooks[]{{"array", serve_array},
                                    {"asarray", serve_asarray},
                                    {"ascontiguousarray", serve_ascontiguousarray},
                                    {"asfortranarray", serve_asfortranarray},
                                    {"astype", serve_astype},
                                    {"copy", serve_copy},
                                    {"copyto", serve_copyto},
                                    {"fill", serve_fill},
                                    {"flatten", serve_flatten},
                                    {"name", serve_by_name},
                                    {"outer", serve_outer},
                                    {"python", serve_in_python},
                                    {"ravel", serve_ravel},
                                    {"reduce", serve_reduce},
                                    {"reshape", serve_reshape},
                                    {"take", serve_take},
                                    {"where", serve_where}};

PyObject* truth(bool holds) { return PyBool_FromLong(holds ? 1 : 0); }
PyObject* kept_or_null(PyObject* object) { return is_absent(object) ? nullptr : Py_NewRef(object); }

PyObject* hook_function(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  const char* name = nullptr;
  const char* way = nullptr;
  const char* measure = nullptr;
  Hook hook;
  if (PyArg_ParseTuple(arguments, "OsssndOO", &function, &name, &way, &measure, &hook.least, &hook.guess,
                       &hook.on_a_device, &hook.on_threads) == 0)
    return nullptr;
  const NativeHook* native = std::ranges::find(native_hooks, way, &NativeHook::way);
  if (native == std::end(native_hooks))
    return PyErr_Format(PyExc_ValueError, "there is no hook named %s", way);
  hook.name = name;
  hook.serve = native->serve;
  constexpr std::string_view measures[]{"elements", "inner_elements", "pairs",
                                        "product",  "stack",          "terms",
                                        "size",     "size_after_one", "size_after_two"};
  const auto* found = std::ranges::find(measures, measure);
  if (found == std::end(measures))
    return PyErr_Format(PyExc_ValueError, "there is no measure named %s", measure);
  hook.measure = static_cast<Measure>(found - std::begin(measures));
  hook.least = least_size(hook.least);
  hook.on_a_device = kept_or_null(hook.on_a_device);
  hook.on_threads = kept_or_null(hook.on_threads);
  return truth(install(function, std::move(hook)));
}

PyObject* hook_a_ufunc(PyObject* /*module*/, PyObject* arguments) {
  PyObject* ufunc = nullptr;
  PyObject* guard = nullptr;
  if (PyArg_ParseTuple(arguments, "OO", &ufunc, &guard) == 0) return nullptr;
  return truth(hook_ufunc(ufunc, is_absent(guard) ? nullptr : guard));
}

PyObject* hook_a_gufunc(PyObject* /*module*/, PyObject* arguments) {
  PyObject* gufunc = nullptr;
  const char* name = nullptr;
  const char* kind = nullptr;
  if (PyArg_ParseTuple(arguments, "Oss", &gufunc, &name, &kind) == 0) return nullptr;
  Py_INCREF(arguments);  // for the name
  return truth(hook_loops(gufunc, name, kind));
}

bool is_enabled(unsigned layers) { return (preload.disabled_layers & layers) != layers; }

PyObject* hook_arrays(PyObject* /*module*/, PyObject* /*unused*/) {
  if (is_enabled(memory_layer)) hook_memory();
  return truth(!is_enabled(ufuncs_layer | functions_layer) ||
               hook_indexing(is_enabled(ufuncs_layer), is_enabled(functions_layer)));
}

PyObject* is_a_layer_enabled(PyObject* /*module*/, PyObject* name) {
  const char* text = PyUnicode_AsUTF8AndSize(name, nullptr);
  return text != nullptr ? truth(is_enabled(layers_in(text).value_or(0))) : nullptr;
}

PyObject* this_split(PyObject* /*module*/, PyObject* /*unused*/) {
  return Py_BuildValue("ii", context().split->threads, context().split->tasks);
}

PyMethodDef functions[]{
    {"hook_function", hook_function, METH_VARARGS},
    {"hook_ufunc", hook_a_ufunc, METH_VARARGS},
    {"hook_gufunc", hook_a_gufunc, METH_VARARGS},
    {"hook_arrays", hook_arrays, METH_NOARGS},
    {"hook_statements", hook_statements, METH_VARARGS},
    {"is_enabled", is_a_layer_enabled, METH_O},
    {"has_runtime", [](PyObject*, PyObject*) { return truth(loaded_services() != nullptr); }, METH_NOARGS},
    {"is_plain", [](PyObject*, PyObject* object) { return truth(plain_array(object) != nullptr); }, METH_O},
    {"can_be_shared_out",
     [](PyObject*, PyObject* object) {
       return truth(plain_array(object) != nullptr && can_be_shared_out(as_array(object)));
     },
     METH_O},
    {"has_room_for",
     [](PyObject*, PyObject* bytes) {
       return truth(loaded_services()->has_room_for(PyLong_AsSize_t(bytes)));
     },
     METH_O},
    {"split", this_split, METH_NOARGS},
    {"outermost_name", [](PyObject*, PyObject*) { return PyUnicode_FromString(context().name); },
     METH_NOARGS},
    {"commit", [](PyObject*, PyObject*) { return commit_to_this_call(), Py_NewRef(Py_None); }, METH_NOARGS},
    {"run_tasks", run_tasks, METH_VARARGS},
    {"with_own_threads", with_own_threads, METH_VARARGS},
    {"offload", offload, METH_VARARGS},
    {"distribute", distribute, METH_VARARGS},
    {"count_in_bins", count_in_bins, METH_VARARGS},
    {"running_sum", running_sum, METH_VARARGS},
    {"draw", draw, METH_VARARGS},
    {"draw_from_twister", draw_from_twister, METH_VARARGS},
    {}};

}  // namespace
}  // namespace shunt::numpy

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python asks for this name
PyMODINIT_FUNC PyInit__native() {
  using namespace shunt::numpy;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_shunt_numpy._native", nullptr, -1, functions};
  const std::optional<Allocator> allocator = import_numpy() ? default_allocator() : std::nullopt;
  if (!allocator) return nullptr;
  if (!find_preload(&PyArray_Type, *allocator))
    return PyErr_Format(PyExc_ImportError, "shunt's preload is not in this process, or is of another build");
  begin_trials();
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr) PyModule_AddIntConstant(module, "is_forced", preload.is_forced ? 1 : 0);
  return module;
}
