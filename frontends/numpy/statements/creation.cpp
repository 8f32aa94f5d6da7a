// The functions that make, copy and rearrange arrays.
#include <utility>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/bytecode.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/recorded_functions.hpp"
#include "frontends/numpy/statements/recording.hpp"

namespace shunt::numpy {
namespace {

bool is_an_integer(PyObject* object) {
  return PyLong_CheckExact(object) || PyArray_IsScalar(object, SignedInteger);
}

/// An integer, or a tuple or a list of a few.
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

std::optional<NPY_ORDER> order_in(PyObject* given, NPY_ORDER usual) {
  if (is_absent(given)) return usual;
  if (equals(given, "C")) return NPY_CORDER;
  if (equals(given, "F")) return NPY_FORTRANORDER;
  return equals(given, "K") ? std::optional(NPY_KEEPORDER) : std::nullopt;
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
Object itself_or_a_copy(PyObject* given, PyObject* dtype, PyObject* order_given, bool must_copy) {
  PyArrayObject* array = plain_array(given);
  const std::optional<int> type = array != nullptr ? type_in(dtype, PyArray_TYPE(array)) : std::nullopt;
  const std::optional<NPY_ORDER> order = order_in(order_given, NPY_KEEPORDER);
  if (!type || !order) return nullptr;
  const bool lies_right =
      order == NPY_KEEPORDER ||
      PyArray_CHKFLAGS(array, order == NPY_CORDER ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS) != 0;
  if (must_copy || !lies_right || !are_equivalent(*type, PyArray_TYPE(array)))
    return copy_of(given, type, order);
  return is_absent(dtype) || (PyArray_DESCR(array) == dtype_of(*type)) ? shared(given) : nullptr;
}

Operand slice_of(Operand view, int axis, int64_t begin, int64_t length) {
  view.offset += begin * view.strides[axis];
  view.shape[axis] = length;
  if (length == 1) view.strides[axis] = 0;
  return view;
}

void add_rolled(const Operand& output, const Operand& input, const Extents& shifts, int axis) {
  if (axis == shifts.rank) return add_copy(output, input);
  const int64_t shift = shifts[axis];
  const int64_t rest = input.shape[axis] - shift;
  add_rolled(slice_of(output, axis, shift, rest), slice_of(input, axis, 0, rest), shifts, axis + 1);
  if (shift > 0)
    add_rolled(slice_of(output, axis, 0, shift), slice_of(input, axis, rest, shift), shifts, axis + 1);
}

}  // namespace

Object record_empty(PyObject* function, const Arguments& arguments) {
  const bool is_like_another = PyCFunction_Check(function) == 0;
  PyObject* model = is_like_another && !arguments.positional().empty() ? arguments.values()[0] : nullptr;
  if ((is_like_another && plain_array(model) == nullptr) ||
      !is_plain_creation(arguments, is_like_another ? 1 : 0) || !warned_flags())
    return nullptr;
  Object result = new_result([&] { return arguments.pass_to(function, nullptr).release(); });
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
             : itself_or_a_copy(array, dtype, order, copy != Py_False);
}

Object record_array(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"object", "dtype", "order", "copy", "subok"}, 2);
  if (!given) return nullptr;
  const auto [array, dtype, order, copy, keeps_subclasses] = *given;
  const bool copies = copy == nullptr || copy == Py_True;
  if ((!copies && copy != (is_numpy_1() ? Py_False : Py_None)) ||
      (keeps_subclasses != nullptr && !PyBool_Check(keeps_subclasses)))
    return nullptr;
  return itself_or_a_copy(array, dtype, order, copies);
}

Object record_asarray(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "dtype", "order"});
  return given ? itself_or_a_copy((*given)[0], (*given)[1], (*given)[2], false) : nullptr;
}

Object record_reshape(PyObject* /*function*/, const Arguments& arguments) {
  const std::span<PyObject* const> values = arguments.positional();
  PyArrayObject* array = values.size() > 1 ? plain_array(values[0]) : nullptr;
  if (array == nullptr || !PyArray_IS_C_CONTIGUOUS(array) || allocation_of(array) == nullptr) return nullptr;
  const size_t keywords = arguments.values().size() - values.size();
  PyObject* order = arguments.argument(Arguments::most_arguments, "order");
  if (keywords != (order != nullptr ? 1 : 0) || order_in(order, NPY_CORDER) != NPY_CORDER ||
      !std::ranges::all_of(values.subspan(1),
                           [](PyObject* each) { return integers_given(each).has_value(); }))
    return nullptr;
  return arguments.pass_to(
      Object(PyObject_GetAttrString(reinterpret_cast<PyObject*>(&PyArray_Type), "reshape")).get(), nullptr);
}

Object record_ravel(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "order"});
  if (!given) return nullptr;
  PyArrayObject* array = plain_array((*given)[0]);
  const std::optional<NPY_ORDER> order = order_in((*given)[1], NPY_CORDER);
  return array != nullptr && order && order != NPY_FORTRANORDER && PyArray_IS_C_CONTIGUOUS(array)
             ? Object(PyArray_Ravel(array, *order))
             : nullptr;
}

Object record_copyto(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"dst", "src", "casting"});
  if (!given) return nullptr;
  const auto [target, value, casting] = *given;
  if (recordable(target) == nullptr || value == nullptr ||
      (recordable(value) == nullptr && !is_a_number(value)))
    return nullptr;
  const bool is_allowed =
      casting != nullptr ? equals(casting, "unsafe")
                         : PyArray_CanCastTypeTo(dtype_of(type_of(value)), PyArray_DESCR(as_array(target)),
                                                 NPY_SAME_KIND_CASTING) != 0;
  return is_allowed && record_assignment(as_array(target), value) ? shared(Py_None) : nullptr;
}

Object record_fill(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", ""});
  const bool is_recorded = given && (*given)[1] != nullptr && recordable((*given)[0]) != nullptr &&
                           is_a_number((*given)[1]) && record_assignment(as_array((*given)[0]), (*given)[1]);
  return is_recorded ? shared(Py_None) : nullptr;
}

Object record_roll(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"a", "shift", "axis"});
  if (!given) return nullptr;
  PyArrayObject* array = recordable((*given)[0]);
  if (array == nullptr || !is_worth_recording(size_of(array), {given->data(), 1})) return nullptr;
  const int rank = PyArray_NDIM(array);
  const std::optional<Extents> shifts = integers_given((*given)[1]);
  const std::optional<Extents> axes = is_absent((*given)[2]) && rank == 1 && PyArray_ISONESEGMENT(array)
                                          ? Extents(std::array<int64_t, 1>{})
                                          : integers_given((*given)[2]);
  const std::optional<Operand> input = operand_for(array);
  if (!shifts || !axes || !input || axes->rank == 0 || (shifts->rank != axes->rank && shifts->rank != 1))
    return nullptr;
  Extents along(std::span<const int64_t>(Extents().along).first(static_cast<size_t>(rank)));
  for (int index = 0; index < axes->rank; ++index) {
    if ((*axes)[index] < -rank || (*axes)[index] >= rank) return nullptr;
    const auto axis = static_cast<int>(((*axes)[index] + rank) % rank);
    const int64_t length = input->shape[axis];
    along[axis] = (along[axis] + ((*shifts)[std::min(index, shifts->rank - 1)] % length) + length) % length;
  }
  Object result = new_result([&] { return PyArray_NewLikeArray(array, NPY_KEEPORDER, nullptr, 0); });
  const std::optional<Operand> output = result ? operand_for(as_array(result)) : std::nullopt;
  if (!output) return nullptr;
  add_rolled(*output, *input, along, 0);
  // Without an axis, NumPy's result is a view.
  return is_absent((*given)[2]) ? Object(PyArray_View(as_array(result), nullptr, nullptr))
                                : std::move(result);
}

Object record_concatenate(PyObject* /*function*/, const Arguments& arguments) {
  constexpr Py_ssize_t most_parts = 64;
  const auto given = arguments.bind({"", "axis", "out", "dtype", "casting"}, 3);
  if (!given) return nullptr;
  const auto [list, axis_given, target, dtype, casting] = *given;
  if (list == nullptr || (!PyTuple_CheckExact(list) && !PyList_CheckExact(list)) ||
      PySequence_Size(list) > most_parts || !is_absent(target) || !is_absent(dtype) ||
      (casting != nullptr && !equals(casting, "same_kind")))
    return nullptr;
  std::vector<PyObject*> parts(static_cast<size_t>(PySequence_Size(list)));
  for (size_t index = 0; index < parts.size(); ++index)
    parts[index] = borrowed(PySequence_GetItem(list, static_cast<Py_ssize_t>(index)));
  PyArrayObject* first = !parts.empty() ? recordable(parts[0]) : nullptr;
  const int rank = first != nullptr ? PyArray_NDIM(first) : 0;
  const std::optional<int> axis = axis_given != nullptr ? axis_in(axis_given, rank) : 0;
  if (rank == 0 || !axis) return nullptr;
  Extents shape({PyArray_DIMS(first), static_cast<size_t>(rank)});
  shape[*axis] = 0;
  for (PyObject* part : parts) {
    PyArrayObject* array = recordable(part);
    if (array == nullptr || PyArray_TYPE(array) != PyArray_TYPE(first) || PyArray_NDIM(array) != rank)
      return nullptr;
    // Then the result is in C order.
    npy_intp outer_stride = NPY_MAX_INTP;
    for (int each = 0; each < rank; ++each) {
      if (each != *axis && PyArray_DIM(array, each) != shape[each]) return nullptr;
      const npy_intp stride = std::abs(PyArray_STRIDE(array, each));
      if (PyArray_DIM(array, each) > 1 && stride > std::exchange(outer_stride, stride)) return nullptr;
    }
    shape[*axis] += PyArray_DIM(array, *axis);
  }
  if (!is_worth_recording(shape.product(), parts) ||
      !std::ranges::all_of(parts, [](PyObject* part) { return operand_for(as_array(part)).has_value(); }))
    return nullptr;
  Object result = new_result(PyArray_TYPE(first), shape);
  const std::optional<Operand> output = result ? operand_for(as_array(result)) : std::nullopt;
  if (!output) return nullptr;
  for (int64_t begin = 0; PyObject * part : parts) {
    const Operand input = view_of(as_array(part), *track(as_array(part)));
    add_copy(slice_of(*output, *axis, std::exchange(begin, begin + input.shape[*axis]), input.shape[*axis]),
             input);
  }
  return result;
}

}  // namespace shunt::numpy
