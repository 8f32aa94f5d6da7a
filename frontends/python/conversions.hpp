// Arguments from Python, and results for it.
#pragma once

#include <shunt/shunt.hpp>

#include "frontends/python/objects.hpp"

namespace shunt::python {

/// Nothing unless it is a bool, an int, a float or a complex.
std::optional<Scalar> number_in(PyObject* object);
int64_t integer_in(PyObject* object);
std::string text_in(PyObject* object);
DType dtype_in(PyObject* object);
/// What is no array yet goes through `asarray`.
Array array_in(PyObject* object);

Argument argument_in(PyObject* object);
/// Also raises for an integer beyond 64 bits beside an array of integers.
std::pair<Argument, Argument> operands_in(PyObject* x, PyObject* y);

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Pair = std::same_as<T, std::pair<typename T::first_type, typename T::second_type>>;

template <class T>
T from_python(PyObject* object);

template <class T>
std::vector<T> items_in(PyObject* object) {
  const Object all = owned(PySequence_Tuple(object));
  std::vector<T> items;
  items.reserve(static_cast<size_t>(PyTuple_Size(all.get())));
  for (Py_ssize_t i = 0; i < PyTuple_Size(all.get()); ++i)
    items.push_back(from_python<T>(PyTuple_GetItem(all.get(), i)));
  return items;
}

template <class T>
T from_python(PyObject* object) {
  if constexpr (std::same_as<T, PyObject*>) {
    return object;
  } else if constexpr (std::same_as<T, Array>) {
    return array_in(object);
  } else if constexpr (std::same_as<T, Argument>) {
    return argument_in(object);
  } else if constexpr (std::same_as<T, Scalar>) {
    if (const std::optional<Scalar> number = number_in(object)) return *number;
    if (PyObject_HasAttrString(object, "item") == 0) refuse("a number", object);
    return from_python<Scalar>(owned(PyObject_CallMethod(object, "item", nullptr)).get());
  } else if constexpr (std::same_as<T, bool>) {
    const int truth = PyObject_IsTrue(object);
    if (truth < 0) throw Raised{};
    return truth != 0;
  } else if constexpr (std::same_as<T, double>) {
    const double number = PyFloat_AsDouble(object);
    if (PyErr_Occurred() != nullptr) throw Raised{};
    return number;
  } else if constexpr (std::same_as<T, DType>) {
    return dtype_in(object);
  } else if constexpr (std::same_as<T, int64_t> || std::is_enum_v<T>) {
    return static_cast<T>(integer_in(object));
  } else if constexpr (std::same_as<T, std::string>) {
    return text_in(object);
  } else if constexpr (Optional<T>) {
    return object == Py_None ? T{} : T{from_python<typename T::value_type>(object)};
  } else if constexpr (Pair<T>) {
    const Object both = owned(PySequence_Tuple(object));
    if (PyTuple_Size(both.get()) != 2) refuse("a pair", object);
    return {from_python<typename T::first_type>(PyTuple_GetItem(both.get(), 0)),
            from_python<typename T::second_type>(PyTuple_GetItem(both.get(), 1))};
  } else if constexpr (std::same_as<T, Shape>) {
    return PySequence_Check(object) != 0 ? Shape(items_in<int64_t>(object)) : Shape(integer_in(object));
  } else if constexpr (std::same_as<T, Axes>) {
    return object == Py_None ? Axes() : Axes(from_python<Shape>(object));
  } else {
    return items_in<typename T::value_type>(object);
  }
}

Object to_python(Array value);
Object to_python(DType dtype);
Object to_python(const std::string& text);
inline Object to_python(Object object) { return object; }
inline Object to_python(std::monostate /*nothing*/) { return shared(Py_None); }
inline Object to_python(int64_t number) { return owned(PyLong_FromLongLong(number)); }

/// A tuple.
template <class T>
Object to_python(const std::vector<T>& items) {
  Object tuple = owned(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; const T& item : items) PyTuple_SetItem(tuple.get(), i++, to_python(item).release());
  return tuple;
}

}  // namespace shunt::python
