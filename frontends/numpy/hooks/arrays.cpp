#define SHUNT_IMPORTS_NUMPY
#include "frontends/numpy/hooks/arrays.hpp"

#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <complex>
#include <map>
#include <string>
#include <vector>

namespace shunt::numpy {
namespace {

PyObject* result_type = nullptr;
PyObject* core_module = nullptr;
PyArray_Descr* dtypes[NPY_HALF + 1];

bool is_plain(int type) { return (type <= NPY_CDOUBLE && type != NPY_LONGDOUBLE) || type == NPY_HALF; }

std::optional<std::complex<double>> value_of(PyObject* number) {
  if (PyFloat_CheckExact(number)) return PyFloat_AsDouble(number);
  if (PyLong_CheckExact(number)) {
    const double value = PyLong_AsDouble(number);
    return PyErr_Occurred() == nullptr ? std::optional<std::complex<double>>(value) : std::nullopt;
  }
  const Object wide(PyArray_FROM_OTF(number, NPY_CDOUBLE, NPY_ARRAY_ALIGNED));
  if (!wide) return std::nullopt;
  return *static_cast<std::complex<double>*>(PyArray_DATA(as_array(wide)));
}

int kind_of(int type) {
  return PyTypeNum_ISCOMPLEX(type) ? 3 : PyTypeNum_ISFLOAT(type) ? 2 : type != NPY_BOOL ? 1 : 0;
}

bool fits(double value, int type, bool is_an_integer) {
  // NumPy's versions round a larger integer in different ways.
  if (is_an_integer && std::abs(value) >= 0x1p53) return false;
  if (type == NPY_BOOL) return true;
  const auto bits = static_cast<int>(8 * bytes_of(type));
  if (PyTypeNum_ISUNSIGNED(type)) return value >= 0 && value < std::ldexp(1, bits);
  if (PyTypeNum_ISSIGNED(type)) return value >= -std::ldexp(1, bits - 1) && value < std::ldexp(1, bits - 1);
  if (type == NPY_DOUBLE || type == NPY_CDOUBLE || value == 0 || !std::isfinite(value)) return true;
  const auto [least, most] =
      type == NPY_HALF ? std::pair(0x1p-14, 65504.0) : std::pair<double, double>(FLT_MIN, FLT_MAX);
  return std::abs(value) >= least && std::abs(value) <= most;
}

std::pair<const char*, const char*> addresses_of(PyArrayObject* array) {
  const char* begin = PyArray_BYTES(array);
  const char* end = begin + PyArray_ITEMSIZE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

}  // namespace

bool import_numpy() {
  if (_import_array() < 0 || _import_umath() < 0) return false;
  for (int type = 0; type <= NPY_HALF; ++type)
    dtypes[type] = is_plain(type) ? PyArray_DescrFromType(type) : nullptr;
  const Object module(PyImport_ImportModule("numpy"));
  const Object dispatcher(module ? PyObject_GetAttrString(module.get(), "result_type") : nullptr);
  result_type = dispatcher ? implementation_of(dispatcher.get()).release() : nullptr;
  core_module =
      PyImport_ImportModule(is_numpy_1() ? "numpy.core._multiarray_umath" : "numpy._core._multiarray_umath");
  return result_type != nullptr && core_module != nullptr;
}

Object implementation_of(PyObject* dispatcher) {
  return Object(PyObject_GetAttrString(dispatcher, "_implementation"));
}

Object saved_error_state() {
  // NumPy 1 changes its list in place.
  if (is_numpy_1()) {
    const Object list(PyObject_CallMethod(core_module, "geterrobj", nullptr));
    return Object(list ? PySequence_List(list.get()) : nullptr);
  }
  const Object variable(PyObject_GetAttrString(core_module, "_extobj_contextvar"));
  return Object(variable ? PyObject_CallMethod(variable.get(), "get", nullptr) : nullptr);
}

void set_error_state(PyObject* state) {
  std::array<PyObject*, 3> failure{};
  PyErr_Fetch(failure.data(), &failure[1], &failure[2]);
  const Object owner =
      is_numpy_1() ? shared(core_module) : Object(PyObject_GetAttrString(core_module, "_extobj_contextvar"));
  // NumPy 1 counts the threads whose state is not the default, and setting that twice would upset the count.
  const Object present = saved_error_state();
  if (owner && present && state != nullptr && PyObject_RichCompareBool(present.get(), state, Py_EQ) == 0)
    Object(PyObject_CallMethod(owner.get(), is_numpy_1() ? "seterrobj" : "set", "(O)", state));
  PyErr_Restore(failure[0], failure[1], failure[2]);
}

bool is_plain(PyArray_Descr* dtype) {
  return dtype->type_num >= 0 && is_plain(dtype->type_num) && PyArray_ISNBO(dtype->byteorder) &&
         PyDataType_METADATA(dtype) == nullptr;
}

PyArrayObject* plain_array(PyObject* object) {
  if (object == nullptr || !PyArray_CheckExact(object)) return nullptr;
  PyArrayObject* array = as_array(object);
  return PyArray_ISALIGNED(array) && is_plain(PyArray_DESCR(array)) ? array : nullptr;
}

// Converting any other way to name a type may warn, which the original would then do again.
std::optional<int> plain_type_in(PyObject* argument) {
  if (PyArray_DescrCheck(argument)) {
    auto* dtype = reinterpret_cast<PyArray_Descr*>(argument);
    return is_plain(dtype) ? std::optional(dtype->type_num) : std::nullopt;
  }
  const std::pair<PyTypeObject*, int> pythons[]{{&PyFloat_Type, NPY_DOUBLE},
                                                {&PyLong_Type, NPY_LONG},
                                                {&PyComplex_Type, NPY_CDOUBLE},
                                                {&PyBool_Type, NPY_BOOL}};
  for (const auto& [python, type] : pythons) {
    if (argument == reinterpret_cast<PyObject*>(python)) return type;
  }
  for (const PyArray_Descr* dtype : dtypes) {
    if (dtype == nullptr) continue;
    const char short_name[]{dtype->kind, static_cast<char>('0' + bytes_of(dtype->type_num)), '\0'};
    const auto is_named = [&](const char* name) {
      return PyUnicode_CompareWithASCIIString(argument, name) == 0;
    };
    if (argument == reinterpret_cast<PyObject*>(dtype->typeobj) ||
        (PyUnicode_CheckExact(argument) &&
         (is_named(name_of(dtype->type_num)) || (bytes_of(dtype->type_num) < 10 && is_named(short_name)))))
      return dtype->type_num;
  }
  return std::nullopt;
}

PyArray_Descr* dtype_of(int type) { return dtypes[type]; }
npy_intp bytes_of(int type) { return PyDataType_ELSIZE(dtypes[type]); }

const char* name_of(int type) {
  constexpr const char* names[]{"bool",    "int8",  "uint8",     "int16",     "uint16", "int32",
                                "uint32",  "int64", "uint64",    "int64",     "uint64", "float32",
                                "float64", "",      "complex64", "complex128"};
  return type == NPY_HALF ? "float16" : type >= 0 && type <= NPY_CDOUBLE ? names[type] : "";
}

DType runtime_type_of(int type) {
  constexpr DType types[]{boolean, int8,  uint8,  int16,   uint16,  int32,   uint32,    int64,
                          uint64,  int64, uint64, float32, float64, float64, complex64, complex128};
  return type == NPY_HALF ? float16 : types[type];
}

bool are_equivalent(int type, int other) {
  return type == other || (dtypes[type]->kind == dtypes[other]->kind && bytes_of(type) == bytes_of(other));
}

bool is_weak(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyComplex_CheckExact(object);
}

int type_of(PyObject* number) {
  if (PyArray_CheckExact(number)) return PyArray_TYPE(as_array(number));
  if (PyFloat_CheckExact(number)) return NPY_DOUBLE;
  if (PyLong_CheckExact(number)) return NPY_LONG;
  if (PyComplex_CheckExact(number)) return NPY_CDOUBLE;
  if (PyBool_Check(number)) return NPY_BOOL;
  for (const PyArray_Descr* dtype : dtypes) {
    if (dtype != nullptr && dtype->typeobj == Py_TYPE(number)) return dtype->type_num;
  }
  return NPY_OBJECT;
}

bool is_a_number(PyObject* object) {
  if (!PyArray_CheckExact(object)) return is_plain(type_of(object));
  return PyArray_NDIM(as_array(object)) == 0 && plain_array(object) != nullptr;
}

Object number_as(PyObject* number, int type) {
  const int own = type_of(number);
  if (is_weak(number) || own != type) {
    if (type != NPY_BOOL && kind_of(own) > kind_of(type)) return nullptr;
    const std::optional<std::complex<double>> value = value_of(number);
    if (!value || !fits(value->real(), type, kind_of(own) == 1) || !fits(value->imag(), type, false))
      return nullptr;
  }
  // It is a copy, since the call may write where the number lies.
  return Object(PyArray_FROM_OTF(number, type, NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSURECOPY));
}

std::optional<int> common_type_of(std::span<PyObject* const> operands) {
  const auto at = [&](size_t index) { return index < operands.size() ? operands[index] : nullptr; };
  const Object found(PyObject_CallFunctionObjArgs(result_type, at(0), at(1), at(2), at(3), nullptr));
  return found ? plain_type_in(found.get()) : std::nullopt;
}

std::optional<int> axis_in(PyObject* argument, int rank) {
  if (!PyLong_CheckExact(argument)) return std::nullopt;
  int overflow = 0;
  const long axis = PyLong_AsLongAndOverflow(argument, &overflow);
  if (overflow != 0 || axis < -rank || axis >= rank) return std::nullopt;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Object new_array(int type, std::span<const npy_intp> shape, const npy_intp* strides) {
  return Object(PyArray_New(&PyArray_Type, static_cast<int>(shape.size()), shape.data(), type, strides,
                            nullptr, 0, 0, nullptr));
}

bool may_overlap(PyArrayObject* x, PyArrayObject* y, bool counts_touching) {
  const auto [begin, end] = addresses_of(x);
  const auto [other_begin, other_end] = addresses_of(y);
  if (counts_touching && (begin == other_end || other_begin == end)) return true;
  return std::less<>()(begin, other_end) && std::less<>()(other_begin, end);
}

bool can_be_shared_out(PyArrayObject* array) {
  // NumPy sets this on a result of `broadcast_arrays`, to warn of the first write.
  constexpr unsigned warns_on_write = 1U << 31;
  if (!PyArray_ISWRITEABLE(array) || (static_cast<unsigned>(PyArray_FLAGS(array)) & warns_on_write) != 0)
    return false;
  if (PyArray_ISONESEGMENT(array)) return true;
  std::vector<std::pair<npy_intp, npy_intp>> axes;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1)
      axes.emplace_back(std::abs(PyArray_STRIDE(array, axis)), PyArray_DIM(array, axis));
  }
  std::ranges::sort(axes);
  npy_intp reach = PyArray_ITEMSIZE(array);
  for (const auto& [stride, length] : axes) {
    if (stride < reach) return false;
    reach += (length - 1) * stride;
  }
  return true;
}

// A ufunc of that name raises the flags again. So NumPy itself does the rest, in whatever way its version
// has.
bool report_flags(const char* name, int flags) {
  if (flags == 0) return true;
  static PyUFuncGenericFunction loops[]{
      [](char** data, const npy_intp* /*sizes*/, const npy_intp* /*steps*/, void* /*unused*/) {
        std::feraiseexcept(static_cast<int>(*reinterpret_cast<long*>(data[0])));
      }};
  static void* const no_data[]{nullptr};
  static constexpr char types[]{NPY_LONG, NPY_LONG};
  static auto& made = *new std::map<std::string, PyObject*>;
  auto& [its_name, ufunc] = *made.try_emplace(name).first;
  if (ufunc == nullptr)
    ufunc = PyUFunc_FromFuncAndData(loops, no_data, types, 1, 1, 1, PyUFunc_None, its_name.c_str(), "", 0);
  return ufunc != nullptr && Object(PyObject_CallFunction(ufunc, "i", flags));
}

}  // namespace shunt::numpy
