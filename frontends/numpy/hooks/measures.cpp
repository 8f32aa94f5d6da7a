// How large a hooked call is. Every call is measured, so this is quick, and takes any arguments.
#include <algorithm>
#include <bitset>
#include <climits>

#include "frontends/numpy/hooks/hook.hpp"
#include "frontends/numpy/hooks/trial.hpp"

namespace shunt::numpy {
namespace {

npy_intp draws_in(PyObject* size) {
  if (size == nullptr || size == Py_None) return 0;
  if (!PyTuple_CheckExact(size) && !PyList_CheckExact(size)) {
    const bool is_an_integer =
        PyLong_CheckExact(size) || (PyArray_IsScalar(size, Integer) && PyIndex_Check(size) != 0);
    return is_an_integer ? PyNumber_AsSsize_t(size, nullptr) : elements_in(size);
  }
  npy_intp product = 1;
  for (Py_ssize_t axis = 0; axis < PySequence_Size(size); ++axis) {
    PyObject* length = (PyTuple_CheckExact(size) ? PyTuple_GetItem : PyList_GetItem)(size, axis);
    if (PySequence_Check(length) != 0 || __builtin_mul_overflow(product, draws_in(length), &product))
      return 0;
  }
  return product;
}

npy_intp terms_of_stacks(PyObject* left, PyObject* right) {
  const auto rank_of = [](PyObject* each) {
    return elements_in(each) > 0 ? PyArray_NDIM(as_array(each)) : 0;
  };
  const auto [lower, higher] = std::minmax({rank_of(left), rank_of(right)});
  if (lower < 2 || higher < 3) return 0;
  return std::max(elements_in(left) * PyArray_DIM(as_array(right), rank_of(right) - 1),
                  elements_in(right) * PyArray_DIM(as_array(left), rank_of(left) - 2));
}

/// A letter counts where it first stands, and an ellipsis where it stands for most.
npy_intp terms_of_einsum(std::string_view subscripts, std::span<PyObject* const> operands) {
  std::bitset<UCHAR_MAX + 1> is_counted;
  double terms = 1;
  double most_unnamed = 1;
  subscripts = subscripts.substr(0, subscripts.find('-'));
  for (PyObject* operand : operands) {
    const std::string_view term = subscripts.substr(0, subscripts.find(','));
    subscripts.remove_prefix(std::min(subscripts.size(), term.size() + 1));
    const auto letters = std::ranges::count_if(term, [](char each) { return each >= 'A'; });
    if (elements_in(operand) == 0 || letters > PyArray_NDIM(as_array(operand))) return 0;
    const npy_intp* length = PyArray_DIMS(as_array(operand));
    auto unnamed_axes = PyArray_NDIM(as_array(operand)) - letters;
    double unnamed = 1;
    for (const char each : term) {
      for (; each == '.' && unnamed_axes > 0; --unnamed_axes) unnamed *= static_cast<double>(*length++);
      if (each < 'A') continue;
      if (!is_counted[static_cast<unsigned char>(each)]) terms *= static_cast<double>(*length);
      is_counted.set(static_cast<unsigned char>(each));
      ++length;
    }
    most_unnamed = std::max(most_unnamed, unnamed);
  }
  return static_cast<npy_intp>(std::min(terms * most_unnamed, 0x1p62));
}

}  // namespace

npy_intp measured(const Call& call) {
  const std::span<PyObject* const> values = call.values();
  if (values.empty() || (call.hook.measure == Measure::inner_elements && context().name == nullptr)) return 0;
  npy_intp size = 0;
  if (call.hook.measure == Measure::product) {
    return values.size() == 3 &&
                   !__builtin_mul_overflow(elements_in(values[1]), elements_in(values[2]), &size)
               ? size
               : 0;
  }
  if (call.hook.measure == Measure::pairs) {
    const npy_intp own = elements_in(values[0]);
    if (own == 0 || PyArray_NDIM(as_array(values[0])) != 2) return 0;
    const bool has_second =
        values.size() > 1 && elements_in(values[1]) > 0 && PyArray_NDIM(as_array(values[1])) == 2;
    return PyArray_DIM(as_array(values[0]), 0) * (has_second ? elements_in(values[1]) : own / 2);
  }
  if (call.hook.measure == Measure::stack) {
    size = elements_in(values[0]);
    return size > 0 && PyArray_NDIM(as_array(values[0])) > 2 ? size : 0;
  }
  if (call.hook.measure == Measure::terms) {
    if (call.has_keywords()) return 0;
    if (!PyUnicode_CheckExact(values[0]))
      return values.size() == 2 ? terms_of_stacks(values[0], values[1]) : 0;
    const char* subscripts = PyUnicode_AsUTF8AndSize(values[0], nullptr);
    if (subscripts == nullptr) PyErr_Clear();
    return subscripts != nullptr ? terms_of_einsum(subscripts, values.subspan(1)) : 0;
  }
  if (call.hook.measure == Measure::size)
    return std::max(draws_in(call.argument(1, "size")), draws_in(call.argument(3, "out")));
  for (PyObject* value : values) size = std::max(size, elements_in(value));
  if (call.hook.measure == Measure::size_after_one || call.hook.measure == Measure::size_after_two) {
    return std::max(size,
                    draws_in(call.argument(call.hook.measure == Measure::size_after_one ? 2 : 3, "size")));
  }
  if (call.hook.on_threads == nullptr) return size;
  for (PyObject* value : values) {
    const bool is_a_list = PyList_CheckExact(value);
    if ((is_a_list || PyTuple_CheckExact(value)) && Py_SIZE(value) > 0)
      size = std::max(size, elements_in((is_a_list ? PyList_GetItem : PyTuple_GetItem)(value, 0)));
  }
  return size;
}

}  // namespace shunt::numpy
