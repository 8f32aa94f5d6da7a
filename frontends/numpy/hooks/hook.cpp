#include "frontends/numpy/hooks/hook.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <utility>

namespace shunt::numpy {
namespace {

// The limited API hides these structures. Their beginnings have not changed since Python 3.8.
struct TypeLayout {
  PyVarObject head;
  const char* name;
  Py_ssize_t sizes[2];
  destructor dealloc;
  Py_ssize_t vectorcall_offset;
  void* earlier_slots[6];
  void** mapping_slots;
};
struct BuiltinLayout {
  PyObject head;
  PyMethodDef* definition;
};
struct DescriptorLayout {
  PyObject head;
  PyObject* type_and_names[3];
  PyMethodDef* definition;
};

constexpr unsigned long has_vectorcall = 1UL << 11;
constexpr size_t most_hooks = 192;

std::array<Hook, most_hooks>& hooks = *new std::array<Hook, most_hooks>;
size_t hook_count = 0;
thread_local const Bypass* innermost_bypass = nullptr;

PyObject* serve_if_large(const Call& call, bool is_whole) {
  const npy_intp size = is_whole ? measured(call) : 0;
  if (size < call.hook.least || context().is_in_a_task || Bypass::covers(call.hook)) return call.original();
  return call.hook.serve(call, size);
}

/// For `METH_FASTCALL` and for vectorcall, which differ only in a flag of the count.
[[gnu::noinline]] PyObject* with_a_vector(const Hook& hook, PyObject* self, PyObject* const* values,
                                          size_t flagged_count, PyObject* names) {
  if (!hook.takes_keywords) names = nullptr;
  const auto original = [&] {
    return reinterpret_cast<Vectorcall>(hook.original)(self, values, flagged_count, names);
  };
  Call call(hook, original);
  return serve_if_large(
      call, (!hook.is_a_method || call.add(self)) && call.add(values, count_in(flagged_count), names));
}

[[gnu::noinline]] PyObject* with_a_tuple(const Hook& hook, PyObject* self, PyObject* tuple,
                                         PyObject* keywords) {
  if (!hook.takes_keywords) keywords = nullptr;
  const auto original = [&] {
    return reinterpret_cast<PyCFunctionWithKeywords>(hook.original)(self, tuple, keywords);
  };
  Call call(hook, original);
  return serve_if_large(call, (!hook.is_a_method || call.add(self)) && call.add(tuple, keywords));
}

template <size_t Index>
PyObject* enter_with_a_vector(PyObject* self, PyObject* const* values, size_t flagged_count,
                              PyObject* names) {
  return with_a_vector(hooks[Index], self, values, flagged_count, names);
}
template <size_t Index>
PyObject* enter_with_a_tuple(PyObject* self, PyObject* tuple, PyObject* keywords) {
  return with_a_tuple(hooks[Index], self, tuple, keywords);
}

/// C code has no closure, so each hook has functions of its own.
constexpr auto entries = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array{std::pair(&enter_with_a_vector<Index>, &enter_with_a_tuple<Index>)...};
}(std::make_index_sequence<most_hooks>{});

/// The interpreter calls these through their definitions, whatever their vectorcall is.
PyMethodDef* definition_of(PyObject* function, bool& is_a_method) {
  is_a_method = Py_IS_TYPE(function, &PyMethodDescr_Type);
  if (PyMethodDef* builtins = definition_of_builtin(function)) return builtins;
  // Cython's own kind of method begins like a builtin, unless it was built for the limited API.
  const std::string_view kind = full_name_of(Py_TYPE(function));
  if (!kind.ends_with("cython_function_or_method") && !kind.ends_with("fused_cython_function"))
    return nullptr;
  PyMethodDef* definition = reinterpret_cast<BuiltinLayout*>(function)->definition;
  Dl_info in_a_library{};
  is_a_method = dladdr(definition, &in_a_library) != 0;
  return is_a_method ? definition : nullptr;
}

}  // namespace

bool Arguments::add(PyObject* value) {
  if (count_ == most_arguments) return false;
  values_[count_++] = value;
  positional_ = count_;
  return true;
}

bool Arguments::add(PyObject* const* values, Py_ssize_t positional, PyObject* names) {
  const Py_ssize_t count = positional + (names != nullptr ? PyTuple_Size(names) : 0);
  if (count_ + count > most_arguments) return false;
  positional_ = count_ + static_cast<int>(positional);
  for (Py_ssize_t index = 0; index < count; ++index) values_[count_++] = values[index];
  tuple_of_names_ = names;
  return true;
}

bool Arguments::add(PyObject* tuple, PyObject* keywords) {
  const Py_ssize_t positional = PyTuple_Size(tuple);
  if (count_ + positional + (keywords != nullptr ? PyDict_Size(keywords) : 0) > most_arguments) return false;
  for (Py_ssize_t index = 0; index < positional; ++index) add(PyTuple_GetItem(tuple, index));
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; keywords != nullptr && PyDict_Next(keywords, &place, &name, &value) != 0;
       ++count_) {
    names_[count_] = name;
    values_[count_] = value;
  }
  return true;
}

void Arguments::remove(int position) {
  for (auto* list : {&values_, &names_}) std::shift_left(list->begin() + position, list->begin() + count_, 1);
  --count_;
  --positional_;
}

PyObject* Arguments::argument(int position, const char* name) const {
  for (int index = positional_; index < count_; ++index) {
    if (equals(name_at(index), name)) return values_[index];
  }
  return position < positional_ ? values_[position] : nullptr;
}

PyObject* Arguments::name_at(int index) const {
  return tuple_of_names_ != nullptr ? PyTuple_GetItem(tuple_of_names_, index - positional_) : names_[index];
}

bool Arguments::bind(std::span<const char* const> names, int positional, std::span<PyObject*> bound) const {
  if (positional_ > positional) return false;
  std::copy_n(values_.begin(), positional_, bound.begin());
  for (int index = positional_; index < count_; ++index) {
    const auto found = std::ranges::find_if(
        names, [&](const char* name) { return name[0] != '\0' && equals(name_at(index), name); });
    if (found == names.end() || std::exchange(bound[found - names.begin()], values_[index]) != nullptr)
      return false;
  }
  return true;
}

Object Arguments::pass_to(PyObject* function, PyObject* first, PyObject* replaced,
                          PyObject* replacement) const {
  const int skipped = first != nullptr ? 1 : 0;
  const Object tuple(PyTuple_New(skipped + positional_));
  const Object keywords(PyDict_New());
  if (!tuple || !keywords) return nullptr;
  if (first != nullptr) PyTuple_SetItem(tuple.get(), 0, Py_NewRef(first));
  for (int index = 0; index < count_; ++index) {
    PyObject* value = values_[index] == replaced ? replacement : values_[index];
    if (index < positional_) {
      PyTuple_SetItem(tuple.get(), skipped + index, Py_NewRef(value));
    } else if (PyDict_SetItem(keywords.get(), name_at(index), value) != 0) {
      return nullptr;
    }
  }
  return Object(PyObject_Call(function, tuple.get(), keywords.get()));
}

Vectorcall* vectorcall_of(PyObject* object) {
  const Py_ssize_t offset = reinterpret_cast<TypeLayout*>(Py_TYPE(object))->vectorcall_offset;
  if ((PyType_GetFlags(Py_TYPE(object)) & has_vectorcall) == 0 || offset <= 0) return nullptr;
  auto* slot = reinterpret_cast<Vectorcall*>(reinterpret_cast<char*>(object) + offset);
  return *slot != nullptr ? slot : nullptr;
}

void** mapping_slots_of(PyTypeObject* type) {
  void** slots = reinterpret_cast<TypeLayout*>(type)->mapping_slots;
  const bool is_as_expected = slots != nullptr && slots[1] == PyType_GetSlot(type, Py_mp_subscript) &&
                              slots[2] == PyType_GetSlot(type, Py_mp_ass_subscript);
  return is_as_expected ? slots : nullptr;
}

destructor& destructor_of(PyTypeObject* type) { return reinterpret_cast<TypeLayout*>(type)->dealloc; }

std::string_view full_name_of(PyTypeObject* type) { return reinterpret_cast<TypeLayout*>(type)->name; }

PyMethodDef* definition_of_builtin(PyObject* function) {
  if (Py_IS_TYPE(function, &PyMethodDescr_Type))
    return reinterpret_cast<DescriptorLayout*>(function)->definition;
  return PyCFunction_Check(function) ? reinterpret_cast<BuiltinLayout*>(function)->definition : nullptr;
}

bool is_installed(PyObject* function) { return std::ranges::count(hooks, function, &Hook::function) > 0; }

bool install(PyObject* function, Hook hook) {
  if (hook_count == most_hooks || is_installed(function)) return false;
  const auto& [vector_entry, tuple_entry] = entries[hook_count];
  void** slot = nullptr;
  void* entry = reinterpret_cast<void*>(vector_entry);
  PyMethodDef* definition = definition_of(function, hook.is_a_method);
  if (definition != nullptr && !hook.is_a_method && vectorcall_of(function) != nullptr) {
    // A builtin's hash follows from its definition's pointer, and it may be in a set already. With any flag
    // beyond its convention, the interpreter takes no short cut past its vectorcall.
    definition->ml_flags |= METH_COEXIST;
    definition = nullptr;
  }
  if (definition != nullptr) {
    const int convention = definition->ml_flags & ~METH_KEYWORDS;
    if (convention != METH_FASTCALL && convention != METH_VARARGS) return false;
    hook.takes_keywords = (definition->ml_flags & METH_KEYWORDS) != 0;
    slot = reinterpret_cast<void**>(&definition->ml_meth);
    if (convention == METH_VARARGS) entry = reinterpret_cast<void*>(tuple_entry);
  } else if (!PyType_Check(function)) {
    slot = reinterpret_cast<void**>(vectorcall_of(function));
  }
  if (slot == nullptr) return false;
  hook.function = Py_NewRef(function);
  hook.original = std::exchange(*slot, entry);
  hooks[hook_count++] = std::move(hook);
  return true;
}

Bypass::Bypass(const Hook& hook) : hook_(hook), outer_(std::exchange(innermost_bypass, this)) {}
Bypass::~Bypass() { innermost_bypass = outer_; }

bool Bypass::covers(const Hook& hook) {
  for (const Bypass* bypass = innermost_bypass; bypass != nullptr; bypass = bypass->outer_) {
    if (&bypass->hook_ == &hook) return true;
  }
  return false;
}

}  // namespace shunt::numpy
