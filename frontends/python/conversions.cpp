#include "frontends/python/conversions.hpp"

#include "frontends/python/array_object.hpp"

namespace shunt::python {

std::optional<Scalar> number_in(PyObject* object) {
  if (is_an_array(object)) return std::nullopt;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyComplex_Check(object))
    return std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  if (!PyLong_Check(object)) return std::nullopt;
  int sign_if_too_large = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(object, &sign_if_too_large);
  if (sign_if_too_large == 0) return integer;
  const uint64_t natural = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return natural;
  PyErr_Clear();
  return from_python<double>(object);
}

int64_t integer_in(PyObject* object) {
  const int64_t integer = PyLong_AsLongLong(object);
  if (integer == -1 && PyErr_Occurred() != nullptr) throw Raised{};
  return integer;
}

std::string text_in(PyObject* object) {
  PyObject* converted = nullptr;
  if (PyUnicode_FSConverter(object, static_cast<void*>(&converted)) == 0) throw Raised{};
  return PyBytes_AsString(owned(converted).get());
}

DType dtype_in(PyObject* object) {
  for (shunt_dtype number = 0; number < PyTuple_Size(package().dtypes); ++number) {
    if (PyTuple_GetItem(package().dtypes, number) == object) return DType{number};
  }
  refuse("a type of shunt's, such as shunt.float32", object);
}

Array array_in(PyObject* object) {
  if (is_an_array(object)) return value_of(object);
  return value_of(owned(PyObject_CallFunctionObjArgs(package().asarray, object, nullptr)).get());
}

Argument argument_in(PyObject* object) {
  const std::optional<Scalar> number = number_in(object);
  if (!number) return array_in(object);
  // NumPy's float64 and complex128 derive from Python's types, but count in promotion as arrays do.
  if (PyObject_CheckBuffer(object) == 0) return *number;
  return full({}, *number, PyFloat_Check(object) ? float64 : complex128);
}

std::pair<Argument, Argument> operands_in(PyObject* x, PyObject* y) {
  for (const auto& [array, number] : {std::pair(x, y), std::pair(y, x)}) {
    int sign_if_too_large = 0;
    if (PyLong_CheckExact(number)) PyLong_AsLongLongAndOverflow(number, &sign_if_too_large);
    if (sign_if_too_large == 0 || !is_an_array(array)) continue;
    const DType dtype = whole_value_of(array).dtype();
    if (is_floating(dtype) || is_complex(dtype)) continue;
    PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred() == nullptr) continue;
    PyErr_Clear();
    throw Error("an integer of more than 64 bits does not fit in " + std::string(name_of(dtype)),
                Error::Kind::overflow);
  }
  return {argument_in(x), argument_in(y)};
}

Object to_python(DType dtype) {
  return shared(PyTuple_GetItem(package().dtypes, static_cast<Py_ssize_t>(dtype)));
}
Object to_python(const std::string& text) {
  return owned(PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text)));
}

}  // namespace shunt::python
