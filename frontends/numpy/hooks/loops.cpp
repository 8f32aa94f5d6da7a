#include "frontends/numpy/hooks/loops.hpp"

#include <map>

namespace shunt::numpy {
namespace {

/// What NumPy gives to compilers that call its loops. The capsule's name changes with it.
struct CallInfo {
  decltype(Loop::function) function;
  void* context;
  void* own_data;
  npy_bool needs_the_gil;
  npy_bool raises_no_flags;
};
constexpr const char* call_info_name = "numpy_1.24_ufunc_call_info";

Object tuple_of(std::span<const int> types) {
  Object tuple(PyTuple_New(std::ssize(types)));
  for (Py_ssize_t index = 0; tuple && index < std::ssize(types); ++index) {
    const int type = types[static_cast<size_t>(index)];
    const std::array<void*, 4> others{Py_None, &PyLong_Type, &PyFloat_Type, &PyComplex_Type};
    PyTuple_SetItem(tuple.get(), index,
                    Py_NewRef(static_cast<PyObject*>(type < 0 ? others[no_type - type] : dtype_of(type))));
  }
  return tuple;
}

std::optional<Loop> find_loop(PyUFuncObject* ufunc, const Types& given, int dtype) {
  auto* object = reinterpret_cast<PyObject*>(ufunc);
  const auto count = static_cast<size_t>(ufunc->nargs);
  Types signature;
  for (int operand = 0; operand < most_operands; ++operand)
    signature[operand] = operand < ufunc->nin ? no_type : dtype;
  const Object resolve(PyObject_GetAttrString(object, "_resolve_dtypes_and_context"));
  const Object arguments(Py_BuildValue("(N)", tuple_of(std::span(given).first(count)).release()));
  const Object keywords(
      dtype == no_type
          ? PyDict_New()
          : Py_BuildValue("{sN}", "signature", tuple_of(std::span(signature).first(count)).release()));
  if (!resolve || !arguments || !keywords) return std::nullopt;
  Object found(PyObject_Call(resolve.get(), arguments.get(), keywords.get()));
  PyObject* dtypes = nullptr;
  PyObject* capsule = nullptr;
  if (!found || PyArg_ParseTuple(found.get(), "O!O", &PyTuple_Type, &dtypes, &capsule) == 0)
    return std::nullopt;

  Types types{};
  for (size_t operand = 0; operand < count; ++operand) {
    const std::optional<int> type = plain_type_in(PyTuple_GetItem(dtypes, static_cast<Py_ssize_t>(operand)));
    if (!type) return std::nullopt;
    types[operand] = *type;
  }
  if (!Object(PyObject_CallMethod(object, "_get_strided_loop", "O", capsule))) return std::nullopt;
  const auto* info = static_cast<const CallInfo*>(PyCapsule_GetPointer(capsule, call_info_name));
  if (info == nullptr || info->needs_the_gil != 0) return std::nullopt;
  Py_INCREF(capsule);
  return Loop{info->function, info->context, info->own_data, info->raises_no_flags == 0, types};
}

}  // namespace

const Loop* loop_of(PyUFuncObject* ufunc, const Types& given, int dtype) {
  // A library such as mkl_umath replaces NumPy's loops.
  uintptr_t present_loops = 0;
  for (int index = 0; index < ufunc->ntypes; ++index)
    present_loops += reinterpret_cast<uintptr_t>(ufunc->functions[index]);
  const std::tuple key(ufunc, present_loops, given, dtype);
  static auto& known = *new std::map<std::remove_const_t<decltype(key)>, std::optional<Loop>>;
  auto found = known.find(key);
  if (found == known.end()) found = known.try_emplace(key, find_loop(ufunc, given, dtype)).first;
  const std::optional<Loop>& loop = found->second;
  return loop ? &*loop : nullptr;
}

}  // namespace shunt::numpy
