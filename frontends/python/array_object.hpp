// Python's array. Arrays of C++ are immutable, so a write gives the object a new value. A view has none of
// its own, and reads and writes that of the array that it is a part of.
#pragma once

#include "frontends/python/conversions.hpp"

namespace shunt::python {

/// The type that the package's `Array` derives from.
Object make_array_type();

bool is_an_array(PyObject* object);
Array value_of(PyObject* array);
/// The value of the array that it is a view of, or else its own.
Array whole_value_of(PyObject* array);

/// The same as `value_of`, for a read. It takes what `array_in` does.
Array value_to_read(PyObject* array);
/// `array[indices] = value`. It `waits` if it must count a mask.
void update_at(PyObject* array, const std::vector<Array>& indices, PyObject* value, bool waits);

// These give views. For a shape that no view can have, the first gives a new array, or None if `may_copy` is
// false.
Object reshaped(PyObject* array, const Shape& shape, bool may_copy);
Object permuted(PyObject* array, const Shape& axes);

}  // namespace shunt::python
