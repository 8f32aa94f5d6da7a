// The functions that are a few ufuncs and selections.
#include <cstdlib>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/recording.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

Object apply(const char* ufunc, const std::array<PyObject*, most_operands>& operands) {
  return record_ufunc({reinterpret_cast<PyUFuncObject*>(numpys(ufunc)), operands});
}

}  // namespace

Object record_where_call(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "", ""});
  return given && given->back() != nullptr ? record_where((*given)[0], (*given)[1], (*given)[2]) : nullptr;
}

Object record_abs(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({""});
  return given && plain_array(given->front()) != nullptr ? apply("absolute", {given->front()}) : nullptr;
}

Object record_outer(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "", ""});
  const std::optional<OuterCall> outer =
      given ? OuterCall::of((*given)[0], (*given)[1], (*given)[2]) : std::nullopt;
  return outer ? record_ufunc(outer->call) : nullptr;
}

Object record_conjugate(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({""});
  PyArrayObject* array = given ? plain_array(given->front()) : nullptr;
  if (array == nullptr) return nullptr;
  return PyArray_ISCOMPLEX(array) ? apply("conjugate", {as_object(array)}) : shared(as_object(array));
}

Object record_round(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "decimals", "out"});
  if (!given) return nullptr;
  const auto [operand, decimals_given, target] = *given;
  PyArrayObject* array = recordable(operand);
  if (array == nullptr || !PyArray_ISFLOAT(array) || !is_absent(target) ||
      (decimals_given != nullptr && !PyLong_CheckExact(decimals_given)))
    return nullptr;
  const long decimals = decimals_given != nullptr ? PyLong_AsLong(decimals_given) : 0;
  if (decimals == 0) return apply("rint", {operand});
  // Beyond that, a power of ten is not exact.
  constexpr long most_decimals = 22;
  if (PyErr_Occurred() != nullptr || decimals > most_decimals || decimals < -most_decimals ||
      !PyArray_IS_C_CONTIGUOUS(array))
    return nullptr;
  double power = 1;
  for (long digit = 0; digit < std::abs(decimals); ++digit) power *= 10;
  const Object scale(PyFloat_FromDouble(power));
  const Object scaled = apply(decimals > 0 ? "multiply" : "divide", {operand, scale.get()});
  const Object whole = scaled ? apply("rint", {scaled.get()}) : nullptr;
  return whole ? apply(decimals > 0 ? "divide" : "multiply", {whole.get(), scale.get()}) : nullptr;
}

Object record_copyto(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"dst", "src", "casting", "where"});
  if (!given) return nullptr;
  const auto [target, value, casting, mask] = *given;
  if (recordable(target) == nullptr || value == nullptr ||
      (recordable(value) == nullptr && !is_a_number(value)))
    return nullptr;
  const bool is_allowed =
      casting != nullptr ? equals(casting, "unsafe")
                         : PyArray_CanCastTypeTo(dtype_of(type_of(value)), PyArray_DESCR(as_array(target)),
                                                 NPY_SAME_KIND_CASTING) != 0;
  const bool is_recorded =
      is_allowed && (mask == nullptr || mask == Py_True ? record_assignment(as_array(target), value)
                                                        : record_selection(as_array(target), mask, value));
  return is_recorded ? shared(Py_None) : nullptr;
}

// The elements that the mask leaves out must raise no flag, which is what programs use it for. So they are
// computed from ones. NumPy skips them, which is faster for a dear function, or if nothing is there to fuse
// with.
Object record_masked_ufunc(PyUFuncObject* ufunc, const Arguments& arguments) {
  const auto given = arguments.bind({"", "", "out", "where"}, ufunc->nin);
  if (!given || !has_word("add subtract multiply divide reciprocal sqrt", ufunc->name)) return nullptr;
  PyObject* target = (*given)[2];
  PyObject* mask = (*given)[3];
  PyArrayObject* output = recordable(target);
  const auto fits_the_output = [&](PyObject* operand) {
    PyArrayObject* array = recordable(operand);
    return array != nullptr && PyArray_SAMESHAPE(array, output) &&
           (operand == target || !may_overlap(array, output));
  };
  if (output == nullptr || PyArray_NDIM(output) == 0 || !PyArray_ISFLOAT(output) ||
      !can_be_shared_out(output) || !operand_for(output) || !fits_the_output(mask) ||
      type_of(mask) != NPY_BOOL || std::ssize(arguments.positional()) != ufunc->nin ||
      !is_worth_recording(0, arguments.values(), output) ||
      std::ranges::all_of(arguments.positional(), is_a_number))
    return nullptr;
  const Object one(PyLong_FromLong(1));
  std::array<Object, 2> inputs;
  for (size_t index = 0; PyObject * input : arguments.positional()) {
    // In NumPy 1, a large integer widens the loop's type.
    const bool is_real = PyFloat_CheckExact(input) || (PyLong_CheckExact(input) && !is_numpy_1());
    if (!is_real && (!fits_the_output(input) || type_of(input) != type_of(target))) return nullptr;
    const Object typed = is_real ? number_as(input, type_of(target)) : shared(input);
    inputs[index] =
        typed ? record_where(mask, typed.get(), number_as(one.get(), type_of(target)).get()) : nullptr;
    if (!inputs[index++]) return nullptr;
  }
  const Object values = record_ufunc({ufunc, {inputs[0].get(), inputs[1].get()}});
  return values && record_selection(output, mask, values.get()) ? shared(target) : nullptr;
}

Object record_sum_of_a_list(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({""});
  PyObject* list = given ? given->front() : nullptr;
  if (list == nullptr || (!PyList_CheckExact(list) && !PyTuple_CheckExact(list))) return nullptr;
  const Object terms(PySequence_Tuple(list));
  constexpr Py_ssize_t most_terms = 64;
  if (!terms || PyTuple_Size(terms.get()) == 0 || PyTuple_Size(terms.get()) > most_terms) return nullptr;
  // If NumPy had to take over half way, it would repeat the warnings of the first half.
  PyObject* first = PyTuple_GetItem(terms.get(), 0);
  for (Py_ssize_t index = 0; index < PyTuple_Size(terms.get()); ++index) {
    PyArrayObject* term = recordable(PyTuple_GetItem(terms.get(), index));
    if (term == nullptr || !PyArray_IS_C_CONTIGUOUS(term) || !PyArray_SAMESHAPE(term, as_array(first)) ||
        !is_worth_recording(size_of(term), {&first, 1}) || !operand_for(term))
      return nullptr;
  }
  Object total(PyLong_FromLong(0));
  for (Py_ssize_t index = 0; total && index < PyTuple_Size(terms.get()); ++index)
    total = apply("add", {total.get(), PyTuple_GetItem(terms.get(), index)});
  return total;
}

}  // namespace shunt::numpy
