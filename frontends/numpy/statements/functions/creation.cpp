// The functions that make, fill and convert arrays.
#include <utility>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/recording.hpp"

namespace shunt::numpy {
namespace {

bool is_an_integer(PyObject* object) {
  return PyLong_CheckExact(object) || PyArray_IsScalar(object, SignedInteger);
}

std::optional<int> type_in(PyObject* given, int usual) {
  return is_absent(given) ? usual : plain_type_in(given);
}

/// Whether the call can neither warn nor read an array, so that shunt may try it.
bool is_plain_creation(const Arguments& arguments, size_t first = 0) {
  return std::ranges::all_of(arguments.values().subspan(first), [](PyObject* value) {
    return value == Py_None || PyBool_Check(value) || order_in(value, NPY_CORDER) || integers_given(value) ||
           plain_type_in(value);
  });
}

Object filled_with_zeros(Object result) {
  const std::optional<Operand> output = result ? operand_for(as_array(result)) : std::nullopt;
  if (!output) return nullptr;
  Statement& statement = begin_statement(Statement::Kind::zeros, "zeros", *output);
  statement.add_input({nullptr, output->type, output->dtype});
  end_statement(statement, static_cast<double>(output->memory->bytes) / 8);
  return result;
}

Object copy_of(PyObject* given, std::optional<int> type, std::optional<NPY_ORDER> order) {
  PyArrayObject* array = recordable(given);
  if (array == nullptr || !type || !order || !can_convert(PyArray_TYPE(array), *type) ||
      PyArray_NDIM(array) == 0 || !is_worth_recording(size_of(array), {&given, 1}))
    return nullptr;
  const std::optional<Operand> input = operand_for(array);
  Object result =
      new_result([&] { return PyArray_NewLikeArray(array, *order, PyArray_DescrFromType(*type), 0); });
  const std::optional<Operand> output = result ? operand_for(as_array(result)) : std::nullopt;
  if (!input || !output) return nullptr;
  add_copy(*output, *input);
  return result;
}

/// The array itself, if it is as the call wants it.
Object itself_or_a_copy(PyObject* given, PyObject* dtype, std::optional<NPY_ORDER> order, bool must_copy) {
  PyArrayObject* array = plain_array(given);
  if (array == nullptr)
    return is_absent(dtype) && order && order != NPY_FORTRANORDER ? record_stack(given) : nullptr;
  const std::optional<int> type = type_in(dtype, PyArray_TYPE(array));
  if (!type || !order) return nullptr;
  const bool lies_right =
      order == NPY_KEEPORDER ||
      PyArray_CHKFLAGS(array, order == NPY_CORDER ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS) != 0;
  if (must_copy || !lies_right || !are_equivalent(*type, PyArray_TYPE(array)))
    return copy_of(given, type, order);
  return is_absent(dtype) || (PyArray_DESCR(array) == dtype_of(*type)) ? shared(given) : nullptr;
}

}  // namespace

std::optional<Extents> integers_given(PyObject* given) {
  const bool is_many = given != nullptr && (PyTuple_CheckExact(given) || PyList_CheckExact(given));
  if (given == nullptr || (is_many && PySequence_Size(given) > Extents::most_axes)) return std::nullopt;
  Extents integers;
  for (Py_ssize_t index = 0; index < (is_many ? PySequence_Size(given) : 1); ++index) {
    const Object item = is_many ? Object(PySequence_GetItem(given, index)) : shared(given);
    if (!is_an_integer(item.get())) return std::nullopt;
    integers.push_back(PyNumber_AsSsize_t(item.get(), PyExc_OverflowError));
  }
  return PyErr_Occurred() == nullptr ? std::optional(integers) : std::nullopt;
}

Object record_empty(PyObject* function, const Arguments& arguments) {
  const bool is_like_another = PyCFunction_Check(function) == 0;
  PyObject* model = is_like_another && !arguments.positional().empty() ? arguments.values()[0] : nullptr;
  if ((is_like_another && plain_array(model) == nullptr) ||
      !is_plain_creation(arguments, is_like_another ? 1 : 0) || !warned_flags())
    return nullptr;
  const Object make = is_like_another ? implementation_of(function) : shared(function);
  Object result =
      make ? new_result([&] { return arguments.pass_to(make.get(), nullptr).release(); }) : nullptr;
  // Programs that read a larger one rely on the zeros that the system has put there.
  const bool needs_zeros = result &&
                           static_cast<size_t>(PyArray_NBYTES(as_array(result))) >= fewest_bytes_born_zero &&
                           position().site.code->origin != Origin::numpy;
  return needs_zeros ? filled_with_zeros(std::move(result)) : std::move(result);
}

Object record_zeros(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"shape", "dtype", "order"});
  const std::optional<Extents> shape = given ? integers_given((*given)[0]) : std::nullopt;
  double size = shape ? 1 : 0;
  for (int axis = 0; shape && axis < shape->rank; ++axis) size *= static_cast<double>((*shape)[axis]);
  if (!is_plain_creation(arguments) || size < 1 || size > 0x1p48 ||
      !is_worth_recording(static_cast<npy_intp>(size), {}))
    return nullptr;
  return filled_with_zeros(new_result([&] { return arguments.pass_to(numpys("empty"), nullptr).release(); }));
}

Object record_copy(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "order"});
  return given ? copy_of((*given)[0], type_of((*given)[0]), order_in((*given)[1], NPY_CORDER)) : nullptr;
}

Object record_astype(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "dtype", "order", "copy"}, 3);
  if (!given) return nullptr;
  const auto [array, dtype, order, copy] = *given;
  return is_absent(dtype) || (copy != nullptr && !PyBool_Check(copy))
             ? nullptr
             : itself_or_a_copy(array, dtype, order_in(order, NPY_KEEPORDER), copy != Py_False);
}

Object record_array(PyObject* function, const Arguments& arguments) {
  const auto given = arguments.bind({"object", "dtype", "order", "copy", "subok", "ndmin"}, 2);
  if (!given) return nullptr;
  const auto [array, dtype, order, copy, keeps_subclasses, least_axes] = *given;
  const bool copies = copy == nullptr || copy == Py_True;
  if ((!copies && copy != (is_numpy_1() ? Py_False : Py_None)) ||
      (keeps_subclasses != nullptr && !PyBool_Check(keeps_subclasses)))
    return nullptr;
  if (least_axes != nullptr && !PyLong_CheckExact(least_axes)) return nullptr;
  const long least = least_axes != nullptr ? PyLong_AsLong(least_axes) : 0;
  if (least < 0) return nullptr;
  if (least <= (plain_array(array) != nullptr ? PyArray_NDIM(as_array(array)) : 0))
    return itself_or_a_copy(array, dtype, order_in(order, NPY_KEEPORDER), copies);
  const bool gives_a_view = plain_array(array) != nullptr && !copies && is_absent(dtype) && is_absent(order);
  return gives_a_view ? arguments.pass_to(function, nullptr) : nullptr;
}

Object record_asarray(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "dtype", "order"});
  return given ? itself_or_a_copy((*given)[0], (*given)[1], order_in((*given)[2], NPY_KEEPORDER), false)
               : nullptr;
}

Object record_ascontiguousarray(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "dtype"});
  return given && given->front() != nullptr && !is_a_number(given->front())
             ? itself_or_a_copy((*given)[0], (*given)[1], NPY_CORDER, false)
             : nullptr;
}

Object record_fill(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", ""});
  const bool is_recorded = given && (*given)[1] != nullptr && recordable((*given)[0]) != nullptr &&
                           is_a_number((*given)[1]) && record_assignment(as_array((*given)[0]), (*given)[1]);
  return is_recorded ? shared(Py_None) : nullptr;
}

Object record_fill_diagonal(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "val"});
  if (!given) return nullptr;
  const auto [operand, value] = *given;
  PyArrayObject* matrix = recordable(operand);
  if (matrix == nullptr || PyArray_NDIM(matrix) != 2 || !can_be_shared_out(matrix) || value == nullptr ||
      !is_a_number(value))
    return nullptr;
  const Object diagonal(PyArray_Diagonal(matrix, 0, 0, 1));
  if (diagonal) PyArray_ENABLEFLAGS(as_array(diagonal), NPY_ARRAY_WRITEABLE);
  return diagonal && record_assignment(as_array(diagonal), value) ? shared(Py_None) : nullptr;
}

}  // namespace shunt::numpy
