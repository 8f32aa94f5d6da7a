#include "frontends/numpy/statements/calls.hpp"

#include <dlfcn.h>

#include <cstring>
#include <unordered_map>
#include <utility>

#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/functions/known_functions.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/recording.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

struct Function {
  std::string name;
  FunctionRow row{};
  Object keeper;  ///< so that nothing else gets its address
};
auto& functions = *new std::unordered_map<const void*, Function>;

/// The limited API hides it.
struct BoundMethodLayout {
  PyObject head;
  PyObject* function;
  PyObject* self;
};

Function named(std::string owner, const std::string& name, PyObject* keeper) {
  if (has_word("numpy.core* numpy._core* numpy.fft", owner)) owner = "numpy";
  const auto* row = std::ranges::find_if(function_rows, [&](const FunctionRow& each) {
    return has_word(each.owners, owner) && has_word(each.names, name);
  });
  const bool is_known = row != std::end(function_rows);
  return {has_word("builtins class slot", owner) || owner.empty() ? name : owner + "." + name,
          is_known ? *row : FunctionRow{}, Object(is_known ? Py_XNewRef(keeper) : nullptr)};
}

/// Null for a module's function.
PyObject* self_of(PyObject* builtin) {
  PyObject* self = PyCFunction_Check(builtin) ? PyCFunction_GetSelf(builtin) : nullptr;
  // pybind11 keeps its records there.
  return self == nullptr || PyModule_Check(self) || PyCapsule_CheckExact(self) ||
                 full_name_of(Py_TYPE(self)).starts_with("pybind11")
             ? nullptr
             : self;
}

Function describe_builtin(PyObject* function, const char* name) {
  PyObject* self = self_of(function);
  if (PyCFunction_Check(function) && self == nullptr)
    return named(text_in(function, "__module__"), name, function);
  PyTypeObject* owner = self == nullptr      ? nullptr
                        : PyType_Check(self) ? reinterpret_cast<PyTypeObject*>(self)
                                             : Py_TYPE(self);
  if (owner != nullptr) owner = c_base_of(owner);
  const Object descriptor = owner != nullptr
                                ? Object(PyObject_GetAttrString(reinterpret_cast<PyObject*>(owner), name))
                                : shared(function);
  if (descriptor && Py_IS_TYPE(descriptor.get(), &PyMethodDescr_Type)) {
    owner =
        reinterpret_cast<PyTypeObject*>(borrowed(PyObject_GetAttrString(descriptor.get(), "__objclass__")));
  }
  return named(owner != nullptr ? std::string(full_name_of(owner)) : "", name, nullptr);
}

Function describe_c_type(PyTypeObject* type) {
  Function function = named("class", std::string(full_name_of(type)), reinterpret_cast<PyObject*>(type));
  if (PyType_IsSubtype(type, reinterpret_cast<PyTypeObject*>(PyExc_BaseException)) != 0)
    function = {function.name, {.effect = Effect::none}, shared(reinterpret_cast<PyObject*>(type))};
  return function;
}

// A program may make these by the thousand, each with arrays in its closure, so they are not remembered.

Effect effect_of_a_class(PyTypeObject* type) {
  if (category_of_instances(Py_TYPE(reinterpret_cast<PyObject*>(type))) == Category::unknown ||
      category_of_instances(type) == Category::unknown)
    return Effect::unknown;
  // One that derives from `float`, say, may read what it is given.
  return c_base_of(type) == &PyBaseObject_Type ? Effect::none : Effect::reads;
}

bool wraps_python_code(PyObject* function, std::string_view type) {
  const char* attribute = type == "functools.partial"              ? "func"
                          : type == "functools._lru_cache_wrapper" ? "__wrapped__"
                                                                   : nullptr;
  const Object inner(attribute != nullptr ? PyObject_GetAttrString(function, attribute) : nullptr);
  PyErr_Clear();
  return inner && is_a_python_function(inner.get());
}

Function describe_object(PyObject* function) {
  const std::string_view type = full_name_of(Py_TYPE(function));
  if (type == "numpy._ArrayFunctionDispatcher") {
    Function known = named(text_in(function, "__module__"), text_in(function, "__name__"), function);
    const Object inner(PyObject_GetAttrString(function, "_implementation"));
    const bool reduces = known.row.effect == Effect::reduces;
    if (inner && category_of(inner.get()) == Category::function && !is_installed(function) &&
        !(reduces && reduces_in_c)) {
      known.row.effect = Effect::forwards;
      if (reduces) known.row.recorder = nullptr;
      known.keeper = shared(function);
    }
    return known;
  }
  if (type.ends_with("cython_function_or_method") || type.ends_with("fused_cython_function"))
    return named(text_in(function, "__module__"), text_in(function, "__name__"), function);
  if (type == "fortran") {
    // Each extension has its own copy of the type. A user's routine may keep the address of an array.
    Dl_info library{};
    const bool is_scipys =
        dladdr(Py_TYPE(function), &library) != 0 && std::strstr(library.dli_fname, "/scipy/") != nullptr;
    return named(is_scipys ? "scipy.f2py" : "", "a Fortran routine", function);
  }
  if (type == "wrapper_descriptor") return named("slot", text_in(function, "__name__"), function);
  const bool forwards = type == "uarray._Function";
  return {std::string(type),
          {.effect = forwards ? Effect::forwards : Effect::unknown},
          forwards ? shared(function) : nullptr};
}

const Function& describe(PyObject* function) {
  const PyMethodDef* definition = definition_of_builtin(function);
  // Each type's `__new__` has the same definition.
  const bool is_shared = definition != nullptr && std::string_view(definition->ml_name) == "__new__";
  const void* key = definition != nullptr && !is_shared ? static_cast<const void*>(definition) : function;
  if (const auto found = functions.find(key); found != functions.end()) return found->second;
  Function made = definition != nullptr    ? describe_builtin(function, definition->ml_name)
                  : PyType_Check(function) ? describe_c_type(reinterpret_cast<PyTypeObject*>(function))
                                           : describe_object(function);
  if (is_shared) made.keeper = shared(function);
  PyErr_Clear();
  return functions[key] = std::move(made);
}

Trust touch(const Arguments& arguments, int inputs, Reach::Code code = Reach::Code::any) {
  Reach reach(code);
  const auto positional = static_cast<int>(arguments.positional().size());
  for (int index = 0; PyObject * value : arguments.values()) {
    const bool is_an_input =
        index < positional ? index < inputs : inputs > 0 && !equals(arguments.name_at(index), "out");
    is_an_input ? reach.read(value) : reach.write(value);
    ++index;
  }
  return reach.finish();
}

/// As in "{0.values[3]}".
bool has_a_compound_field(std::string_view text) {
  for (size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const size_t end = text.find_first_of(".[:!}", at);
    if (end != std::string_view::npos && (text[end] == '.' || text[end] == '[')) return true;
  }
  return false;
}

Trust prepare_for(const FunctionRow& row, const Arguments& arguments) {
  const std::span<PyObject* const> values = arguments.values();
  const auto is_unknown = [](PyObject* value) { return category_of(value) == Category::unknown; };
  const Reach::Code code = row.owners.starts_with("numpy") ? Reach::Code::any : Reach::Code::builtin;
  Reach reach(code);
  // Even a function that looks at no array may take one element for an index.
  for (PyObject* value : values) {
    if (row.effect != Effect::forwards && elements_in(value) == 1) before_reading(as_array(value));
  }
  switch (row.effect) {
    case Effect::sets_errstate: forget_error_state(); return Trust::full;
    case Effect::none: return Trust::full;
    case Effect::looks_up: return values.empty() || is_unknown(values[0]) ? distrust() : Trust::full;
    case Effect::views:
      for (PyObject* value : values.subspan(values.empty() ? 0 : 1)) reach.read(value);
      return values.empty() || is_unknown(values[0]) ? distrust() : reach.finish();
    case Effect::iterates:
      for (PyObject* value : values) reach.iterate(value);
      return reach.finish_and_pass_on();
    case Effect::forwards:
    case Effect::unwraps: return std::ranges::any_of(values, is_unknown) ? distrust() : Trust::full;
    case Effect::merges:
      for (PyObject* value : arguments.positional()) reach.read(PyDict_Check(value) ? nullptr : value);
      return reach.finish();
    case Effect::formats:
      return values.empty() || has_a_compound_field(text_of(values[0]))
                 ? distrust()
                 : touch(arguments, Arguments::most_arguments, code);
    case Effect::waits: interrupt(); [[fallthrough]];
    case Effect::reads: return touch(arguments, Arguments::most_arguments, code);
    case Effect::calls_a_method:
    case Effect::reduces:
    case Effect::writes: return touch(arguments, row.inputs);
    default: return distrust();
  }
}

/// Null unless the first is an array, and the second names one of its methods.
Object method_named_in(const Arguments& arguments) {
  const std::span<PyObject* const> given = arguments.positional();
  if (given.size() < 2 || !PyArray_CheckExact(given[0]) || !PyUnicode_CheckExact(given[1])) return nullptr;
  Object method(PyObject_GetAttr(reinterpret_cast<PyObject*>(&PyArray_Type), given[1]));
  PyErr_Clear();
  return method && Py_IS_TYPE(method.get(), &PyMethodDescr_Type) ? std::move(method) : nullptr;
}

Verdict prepare_ufunc(PyObject* function, const Arguments& arguments, bool may_record) {
  auto* ufunc = reinterpret_cast<PyUFuncObject*>(function);
  position().cause = ufunc->name;
  // `frompyfunc` has made it, of any function.
  if (ufunc->ntypes == 1 && ufunc->types[0] == NPY_OBJECT) return distrust();
  const bool is_a_transform =
      ufunc->core_enabled != 0 && has_word("fft ifft irfft rfft_n_even rfft_n_odd", ufunc->name);
  const bool is_a_product = ufunc->core_enabled != 0 && function == numpys("matmul");
  UfuncCall call{ufunc};
  Object result = !may_record      ? nullptr
                  : is_a_transform ? record_transform(function, arguments)
                  : is_a_product   ? record_product(function, arguments)
                  : ufunc->core_enabled != 0 || ufunc->nargs > most_operands ? nullptr
                  : call.read(arguments)                                     ? record_ufunc(call)
                                         : record_masked_ufunc(ufunc, arguments);
  if (result) return result;
  PyErr_Clear();
  // Some of those in `numpy.linalg` work in their inputs.
  return touch(arguments, ufunc->core_enabled == 0 || is_a_transform || is_a_product ? ufunc->nin : 0);
}

}  // namespace

Verdict prepare_call(PyObject* function, PyObject* self, FunctionRef<bool(Arguments&)> add_rest,
                     bool may_record) {
  const std::string_view type = full_name_of(Py_TYPE(function));
  if (type == "function") return Trust::full;
  if (type == "method") {
    const auto* bound = reinterpret_cast<BoundMethodLayout*>(function);
    const auto add_all = [&](Arguments& arguments) {
      return (self == nullptr || arguments.add(self)) && add_rest(arguments);
    };
    Verdict verdict = prepare_call(bound->function, bound->self, add_all, may_record);
    return verdict.other_function ? distrust() : std::move(verdict);
  }
  if (PyCFunction_Check(function) == 0 &&
      (category_of(function) == Category::instance || wraps_python_code(function, type)))
    return Trust::full;
  const bool is_a_slot = type == "method-wrapper";
  const Object inner(is_a_slot ? PyObject_GetAttrString(function, "__self__") : nullptr);
  auto* as_a_type = reinterpret_cast<PyTypeObject*>(function);
  const bool is_a_class = PyType_Check(function) && is_written_in_python(as_a_type);
  const Effect of_the_class = is_a_class ? effect_of_a_class(as_a_type) : Effect::unknown;
  if (of_the_class == Effect::none) return Trust::full;

  Arguments arguments;
  PyObject* own_self = is_a_slot ? inner.get() : self_of(function);
  if ((own_self != nullptr && !arguments.add(own_self)) || (self != nullptr && !arguments.add(self)) ||
      !add_rest(arguments)) {
    position().cause = "a call with many arguments";
    return PyType_Check(function) && !is_a_class && describe(function).row.effect == Effect::none
               ? Trust::full
               : distrust();
  }
  if (Py_IS_TYPE(function, &PyUFunc_Type)) return prepare_ufunc(function, arguments, may_record);
  if (is_a_slot) return touch(arguments, 0);
  if (is_a_class) return position().cause = "a class", prepare_for({.effect = of_the_class}, arguments);
  const Function& known = describe(function);
  position().cause = known.name.c_str();
  const FunctionRow row = known.row;
  if (const Object method = row.effect == Effect::calls_a_method ? method_named_in(arguments) : nullptr) {
    arguments.remove(1);
    return prepare_call(
        method.get(), nullptr, [&](Arguments& own) { return own = arguments, true; }, may_record);
  }
  if (Object result = may_record && row.recorder != nullptr ? row.recorder(function, arguments) : nullptr)
    return result;
  PyErr_Clear();
  // Where nothing is recorded, the hook is the better way.
  if (row.effect == Effect::unwraps && (!may_record || !warned_flags() || is_numpy_1()))
    return touch(arguments, 1);
  const auto may_override = [](PyObject* value) { return category_of(value) == Category::instance; };
  if (row.effect == Effect::unwraps && std::ranges::any_of(arguments.values(), may_override))
    return distrust();
  Verdict verdict = prepare_for(row, arguments);
  verdict.ends_the_watch = row.effect == Effect::ends_the_watch;
  if (row.effect == Effect::unwraps && verdict.trust == Trust::full)
    verdict.other_function = implementation_of(function);
  return verdict;
}

void forget_functions() {
  constexpr size_t most_functions = 4096;
  if (functions.size() > most_functions) std::exchange(functions, {});
}

}  // namespace shunt::numpy
