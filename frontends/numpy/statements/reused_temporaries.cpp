#include "frontends/numpy/statements/reused_temporaries.hpp"

namespace shunt::numpy {
namespace {

// NumPy 1 goes by a number's value.
bool fits_in(PyObject* operand, PyArrayObject* array) {
  if (!is_numpy_1() || !is_a_number(operand))
    return PyArray_CanCastSafely(type_of(operand), PyArray_TYPE(array)) != 0;
  const Object number(PyArray_FROM_O(operand));
  return number && PyArray_CanCastArrayTo(as_array(number), PyArray_DESCR(array), NPY_SAFE_CASTING) != 0;
}

}  // namespace

PyObject* reused_operand(int slot, const Stack& stack) {
  const auto is_reused = [&](int depth) {
    constexpr npy_intp fewest_bytes = 256 << 10;
    PyObject* other = stack[1 - depth];
    if (!stack.is_a_temporary(depth) || PyArray_NBYTES(as_array(stack[depth])) < fewest_bytes) return false;
    PyArrayObject* array = as_array(stack[depth]);
    return is_plain(PyArray_DESCR(array)) && (is_a_number(other) || plain_array(other) != nullptr) &&
           fits_in(other, array) &&
           (slot != Py_nb_true_divide || PyArray_ISFLOAT(array) || PyArray_ISCOMPLEX(array)) &&
           (is_a_number(other) || PyArray_SAMESHAPE(array, as_array(other)));
  };
  // NumPy 2's own numbers go straight to the ufunc.
  if (slot == Py_nb_remainder || (!is_numpy_1() && PyArray_IsScalar(stack[1], Generic))) return nullptr;
  const bool commutes = slot == Py_nb_add || slot == Py_nb_multiply || slot == Py_nb_and ||
                        slot == Py_nb_or || slot == Py_nb_xor;
  return is_reused(1) ? stack[1] : commutes && is_reused(0) ? stack[0] : nullptr;
}

bool would_lie_otherwise(PyArrayObject* temporary, PyObject* other) {
  const int last = PyArray_NDIM(temporary) - 1;
  for (npy_intp axis = last, dense = PyArray_ITEMSIZE(temporary); axis >= 0;
       dense *= PyArray_DIMS(temporary)[axis--]) {
    if (PyArray_DIMS(temporary)[axis] == 1 && PyArray_STRIDES(temporary)[axis] != dense) return true;
  }
  if (PyArray_IS_C_CONTIGUOUS(temporary) || is_a_number(other)) return false;
  const auto lies_inside = [](PyArrayObject* array, int axis, int outer) {
    return std::abs(PyArray_STRIDE(array, axis)) < std::abs(PyArray_STRIDE(array, outer));
  };
  for (int axis = 0; axis < PyArray_NDIM(temporary); ++axis) {
    for (int later = axis + 1; later < PyArray_NDIM(temporary); ++later) {
      if (lies_inside(temporary, axis, later) != lies_inside(as_array(other), axis, later)) return true;
    }
  }
  return false;
}

}  // namespace shunt::numpy
