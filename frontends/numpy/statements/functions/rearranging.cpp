// The functions that put the elements of arrays in other places.
#include <utility>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/recording.hpp"

namespace shunt::numpy {
namespace {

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

Extents with_inserted(const Extents& extents, int axis, int64_t extent) {
  Extents longer = extents;
  longer.push_back(extent);
  std::rotate(&longer[axis], &longer[extents.rank], &longer[extents.rank] + 1);
  return longer;
}

/// A new array of this shape in C order, with the input's elements in their C order.
Object copy_as(const Operand& input, const Extents& shape) {
  Object result = new_result(input.type, shape);
  const std::optional<Operand> output = result ? operand_for(as_array(result)) : std::nullopt;
  if (!output) return nullptr;
  add_copy(dense_view(*output, input.shape), input);
  return result;
}

Object copy_as(PyArrayObject* array, const Extents& shape) {
  PyObject* given = as_object(array);
  const std::optional<Operand> input =
      PyArray_NDIM(array) > 0 && is_worth_recording(size_of(array), {&given, 1}) ? operand_for(array)
                                                                                 : std::nullopt;
  return input ? copy_as(*input, shape) : nullptr;
}

Object flat_copy_of(PyArrayObject* array) { return copy_as(array, Extents(std::array{size_of(array)})); }

/// The arrays in a list or a tuple.
class Parts {
 public:
  /// Nothing unless they have the same number of axes, and at most two types. With more, the order in which
  /// they are promoted could matter.
  static std::optional<Parts> in(PyObject* list) {
    constexpr Py_ssize_t most_parts = 64;
    if (list == nullptr || (!PyTuple_CheckExact(list) && !PyList_CheckExact(list)) ||
        PySequence_Size(list) > most_parts || PySequence_Size(list) == 0)
      return std::nullopt;
    Parts parts;
    PyObject* other = nullptr;
    for (Py_ssize_t index = 0; index < PySequence_Size(list); ++index) {
      PyObject* part = parts.arrays.emplace_back(borrowed(PySequence_GetItem(list, index)));
      if (recordable(part) == nullptr || PyArray_NDIM(as_array(part)) != PyArray_NDIM(parts.first()))
        return std::nullopt;
      if (type_of(part) == PyArray_TYPE(parts.first())) continue;
      if (other != nullptr && type_of(other) != type_of(part)) return std::nullopt;
      other = part;
    }
    parts.type_ = other != nullptr ? common_type_of(std::array{parts.arrays[0], other}).value_or(no_type)
                                   : PyArray_TYPE(parts.first());
    return PyArray_NDIM(parts.first()) > 0 && parts.type_ != no_type ? std::optional(parts) : std::nullopt;
  }

  [[nodiscard]] PyArrayObject* first() const { return as_array(arrays[0]); }

  /// Joins them along an axis of `joined`, and gives that reshaped to `shape`. Both are in C order.
  [[nodiscard]] Object join(int axis, const Extents& joined, const Extents& shape) const {
    const auto is_usable = [&](PyObject* part) {
      return can_convert(type_of(part), type_) && operand_for(as_array(part));
    };
    if (!is_worth_recording(shape.product(), arrays) || !std::ranges::all_of(arrays, is_usable))
      return nullptr;
    Object result = new_result(type_, shape);
    const std::optional<Operand> whole = result ? operand_for(as_array(result)) : std::nullopt;
    if (!whole) return nullptr;
    const Operand output = dense_view(*whole, joined);
    for (int64_t begin = 0; PyObject * part : arrays) {
      const Operand input = view_of(as_array(part), *track(as_array(part)));
      add_copy(slice_of(output, axis, std::exchange(begin, begin + input.shape[axis]), input.shape[axis]),
               input);
    }
    return result;
  }

  std::vector<PyObject*> arrays;

 private:
  int type_ = no_type;
};

}  // namespace

Object record_reshape(PyObject* /*function*/, const Arguments& arguments) {
  const std::span<PyObject* const> values = arguments.positional();
  PyArrayObject* array = values.size() > 1 ? plain_array(values[0]) : nullptr;
  const size_t keywords = arguments.values().size() - values.size();
  PyObject* order = arguments.argument(Arguments::most_arguments, "order");
  if (array == nullptr || keywords != (order != nullptr ? 1 : 0) || order_in(order, NPY_CORDER) != NPY_CORDER)
    return nullptr;
  const auto numpys_view = [&] {
    const Object method(PyObject_GetAttrString(reinterpret_cast<PyObject*>(&PyArray_Type), "reshape"));
    return allocation_of(array) != nullptr ? arguments.pass_to(method.get(), nullptr) : nullptr;
  };
  // Signal handlers may run while NumPy words an error.
  std::optional<std::vector<npy_intp>> shape = shape_in(values.subspan(1), size_of(array));
  if (!shape) return nullptr;
  if (PyArray_IS_C_CONTIGUOUS(array)) return numpys_view();
  if (recordable(values[0]) == nullptr) return nullptr;
  if (reshapes_without_a_copy(array, *shape)) return numpys_view();
  // NumPy's result is a view of its copy.
  const Object copy = copy_as(array, shape_of(array));
  PyArray_Dims lengths{shape->data(), static_cast<int>(shape->size())};
  return Object(copy ? PyArray_Newshape(as_array(copy), &lengths, NPY_CORDER) : nullptr);
}

Object record_ravel(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "order"});
  PyArrayObject* array = given ? recordable(given->front()) : nullptr;
  if (!given || array == nullptr) return nullptr;
  const std::optional<NPY_ORDER> order = order_in(given->back(), NPY_CORDER);
  if (!order || order == NPY_FORTRANORDER) return nullptr;
  if (PyArray_IS_C_CONTIGUOUS(array)) return Object(PyArray_Ravel(array, *order));
  return order == NPY_CORDER ? flat_copy_of(array) : nullptr;
}

Object record_flatten(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "order"});
  PyArrayObject* array = given ? recordable(given->front()) : nullptr;
  return given && array != nullptr && order_in(given->back(), NPY_CORDER) == NPY_CORDER ? flat_copy_of(array)
                                                                                        : nullptr;
}

Object record_repeat(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "repeats", "axis"});
  if (!given) return nullptr;
  const auto [operand, repeats, axis_given] = *given;
  PyArrayObject* array = recordable(operand);
  const int rank = array != nullptr ? PyArray_NDIM(array) : 0;
  if (rank == 0 || rank == Extents::most_axes || repeats == nullptr || !PyLong_CheckExact(repeats))
    return nullptr;
  const std::optional<int> axis = is_absent(axis_given) ? rank - 1 : axis_in(axis_given, rank);
  const int64_t times = PyLong_AsLongLong(repeats);
  if (!axis || times < 1 || times > (int64_t{1} << 48) / size_of(array) ||
      !is_worth_recording(size_of(array) * times, {&operand, 1}))
    return nullptr;
  std::optional<Operand> input = operand_for(array);
  if (!input) return nullptr;
  Extents shape = input->shape;
  shape[*axis] *= times;
  input->shape = with_inserted(input->shape, *axis + 1, times);
  input->strides = with_inserted(input->strides, *axis + 1, 0);
  return copy_as(*input, is_absent(axis_given) ? Extents(std::array{shape.product()}) : shape);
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
  const auto given = arguments.bind({"", "axis", "out", "dtype", "casting"}, 3);
  if (!given) return nullptr;
  const auto [list, axis_given, target, dtype, casting] = *given;
  const std::optional<Parts> parts = Parts::in(list);
  if (!parts || !is_absent(target) || !is_absent(dtype) ||
      (casting != nullptr && !equals(casting, "same_kind")))
    return nullptr;
  Extents shape = shape_of(parts->first());
  const std::optional<int> axis = axis_given != nullptr ? axis_in(axis_given, shape.rank) : 0;
  if (!axis) return nullptr;
  shape[*axis] = 0;
  for (PyObject* part : parts->arrays) {
    PyArrayObject* array = as_array(part);
    // Then the result is in C order.
    npy_intp outer_stride = NPY_MAX_INTP;
    for (int each = 0; each < shape.rank; ++each) {
      if (each != *axis && PyArray_DIM(array, each) != shape[each]) return nullptr;
      const npy_intp stride = std::abs(PyArray_STRIDE(array, each));
      if (PyArray_DIM(array, each) > 1 && stride > std::exchange(outer_stride, stride)) return nullptr;
    }
    shape[*axis] += PyArray_DIM(array, *axis);
  }
  return parts->join(*axis, shape, shape);
}

Object record_stack(PyObject* list) {
  const std::optional<Parts> parts = Parts::in(list);
  if (!parts) return nullptr;
  const Extents each = shape_of(parts->first());
  const auto is_alike = [&](PyObject* part) { return shape_of(as_array(part)) == each; };
  if (each.rank == Extents::most_axes || !std::ranges::all_of(parts->arrays, is_alike)) return nullptr;
  Extents joined = each;
  joined[0] *= std::ssize(parts->arrays);
  return parts->join(0, joined, with_inserted(each, 0, std::ssize(parts->arrays)));
}

Object make_broadcast(PyObject* function, const Arguments& arguments) {
  const auto is_an_array = [](PyObject* value) { return PyArray_CheckExact(value); };
  return std::ranges::all_of(arguments.values(), is_an_array) ? arguments.pass_to(function, nullptr)
                                                              : nullptr;
}

}  // namespace shunt::numpy
