// Python's and NumPy's objects in C++. One build serves Python 3.11 and NumPy 1.26, and all later ones.
//
// This module has no C++ exceptions: Python ends a daemon thread by unwinding its stack without the GIL, and
// no destructor may then run. A function that fails gives nothing, and may have set a Python exception.
#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL shunt_array_api
#define PY_UFUNC_UNIQUE_SYMBOL shunt_ufunc_api
#ifndef SHUNT_IMPORTS_NUMPY
#define NO_IMPORT
#endif
#include <numpy/arrayobject.h>
#include <numpy/random/bitgen.h>
#include <numpy/ufuncobject.h>

#include <memory>
#include <optional>
#include <shunt/dtype.hpp>
#include <span>

namespace shunt::numpy {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

inline Object shared(PyObject* object) { return Object(Py_NewRef(object)); }

/// Gives a new reference up, to something that another object keeps alive.
template <class Pointee>
Pointee* borrowed(Pointee* reference) {
  Py_XDECREF(reinterpret_cast<PyObject*>(reference));
  return reference;
}

inline PyArrayObject* as_array(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }
inline PyArrayObject* as_array(const Object& object) { return as_array(object.get()); }
inline PyObject* as_object(PyArrayObject* array) { return reinterpret_cast<PyObject*>(array); }

bool import_numpy();
/// NumPy 1 lets the value of a number decide the type of a result.
inline bool is_numpy_1() { return PyArray_RUNTIME_VERSION < NPY_2_0_API_VERSION; }

/// What a public function of NumPy's calls if no argument overrides it. The function itself first runs Python
/// code, and with that any signal handler that is due.
Object implementation_of(PyObject* dispatcher);

/// What `np.errstate` has set on this thread. These two run no Python code, and the second keeps an
/// exception.
Object saved_error_state();
void set_error_state(PyObject* state);

inline bool is_absent(PyObject* argument) { return argument == nullptr || argument == Py_None; }

inline npy_intp size_of(PyArrayObject* array) {
  npy_intp size = 1;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) size *= PyArray_DIM(array, axis);
  return size;
}
/// 0 for anything but an `ndarray` itself.
inline npy_intp elements_in(PyObject* object) {
  return PyArray_CheckExact(object) ? size_of(as_array(object)) : 0;
}

/// Bool or a number of at most 128 bits, in the machine's byte order and with no metadata.
bool is_plain(PyArray_Descr* dtype);
/// Null unless it is an `ndarray` itself, aligned, and of a plain type.
PyArrayObject* plain_array(PyObject* object);
/// Nothing unless the argument names a plain type.
std::optional<int> plain_type_in(PyObject* argument);

/// They are never freed.
PyArray_Descr* dtype_of(int type);
npy_intp bytes_of(int type);
const char* name_of(int type);
/// shunt's name for a plain type.
DType runtime_type_of(int type);
bool are_equivalent(int type, int other);

/// Python's int, float or complex, which takes its type from the other operands.
bool is_weak(PyObject* object);
/// Of an `ndarray` itself, or a number. For anything else it is that of objects.
int type_of(PyObject* number);
/// A weak number, a bool, or one of NumPy's with no axes.
bool is_a_number(PyObject* object);
/// An array with no axes. Nothing if the conversion could fail or warn.
Object number_as(PyObject* number, int type);
/// `np.result_type`.
std::optional<int> common_type_of(std::span<PyObject* const> operands);
/// A Python int, counted from the end if it is negative.
std::optional<int> axis_in(PyObject* argument, int rank);

/// Without strides, it is in C order.
Object new_array(int type, std::span<const npy_intp> shape, const npy_intp* strides = nullptr);

/// Whether the ranges of their addresses meet.
bool may_overlap(PyArrayObject* x, PyArrayObject* y, bool counts_touching = false);
/// Whether threads can write it: it is writeable, and each element has a place of its own.
bool can_be_shared_out(PyArrayObject* array);

/// Warns, raises or does nothing, as `np.errstate` says for a ufunc of this name. False if it has raised.
bool report_flags(const char* name, int flags);

}  // namespace shunt::numpy
