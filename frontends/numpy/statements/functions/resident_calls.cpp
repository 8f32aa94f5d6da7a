// Functions that run at once, on the device that has their arguments, and leave their results there. So a
// result's shape may depend on the data, and NumPy can still take over a call that would raise or warn.
#include <algorithm>

#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/offers.hpp"
#include "frontends/numpy/statements/recording.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

using Objects = std::vector<PyObject*>;

/// The results of these functions lie as their arguments do, and a device's are in C order.
PyArrayObject* in_c_order(PyObject* object) {
  PyArrayObject* array = recordable(object);
  return array != nullptr && PyArray_NDIM(array) > 0 && PyArray_IS_C_CONTIGUOUS(array) ? array : nullptr;
}

PyArrayObject* real_in_c_order(PyObject* object) {
  PyArrayObject* array = in_c_order(object);
  return array != nullptr && !PyArray_ISCOMPLEX(array) ? array : nullptr;
}

/// Null for a number, and for an array that is not tracked.
const Allocation* memory_under(PyObject* input) {
  return PyArray_CheckExact(input) ? allocation_of(as_array(input)) : nullptr;
}

/// The bytes that NumPy would have to fetch.
size_t bytes_away_of(const Objects& inputs) {
  size_t bytes = 0;
  for (PyObject* input : inputs) {
    const Allocation* memory = memory_under(input);
    if (memory != nullptr && !memory->is_on_host) bytes += memory->bytes;
  }
  return bytes;
}

struct Character {
  double work;  ///< on one core, in additions for each element of the largest input
  bool does_arithmetic = false;
  bool skips_most_of_the_first = false;  ///< so that input does not count
};
constexpr Character indexing{8, false, true};
constexpr Character adding_at{8, true, true};
constexpr Character scanning{2};
constexpr Character sorting{40};
constexpr Character summing{8, true};
constexpr Character transforming{30, true};

/// A number among the inputs gets the result's type.
Object compute(const Formula& formula, const Objects& inputs, int type, const Character& character) {
  // A trip to the device takes as long as fetching so many.
  constexpr size_t fewest_bytes = size_t{256} << 10;
  const auto is_pending = [](PyObject* input) {
    const Allocation* memory = memory_under(input);
    return memory != nullptr && memory->is_written;
  };
  // From a number among the arguments that did not fit.
  if (PyErr_Occurred() != nullptr) return nullptr;
  if (std::ranges::any_of(inputs, is_pending)) interrupt();
  const size_t bytes_away = bytes_away_of(inputs);
  if (bytes_away < (preload.is_forced ? 1 : fewest_bytes) || !is_worth_recording(0, inputs)) return nullptr;
  std::vector<Operand> operands;
  double elements = 0;
  for (PyObject* input : inputs) {
    const std::optional<Operand> operand =
        PyArray_CheckExact(input) ? operand_for(as_array(input)) : number_for(input, type);
    if (!operand) return nullptr;
    if (!operands.empty() || !character.skips_most_of_the_first)
      elements = std::max(elements, static_cast<double>(operand->shape.product()));
    operands.push_back(*operand);
  }
  const std::optional<Resident> found =
      offer_call({formula, operands, runtime_type_of(type), character.does_arithmetic},
                 time_of_an_addition * character.work * elements, bytes_away);
  if (!found) return nullptr;
  count_a_resident_call();
  if (found->shape.product() == 0) return new_array(type, found->shape.span(), nullptr);
  Object result = new_result(type, found->shape);
  if (!result) return nullptr;
  Allocation& memory = *allocation_of(as_array(result));
  memory.value = found->value;
  memory.is_new = memory.is_on_host = false;
  return array_or_number(std::move(result));
}

/// Nothing unless the key is one mask or has only arrays of indices, and the result is in C order.
std::optional<Objects> arrays_in(PyObject* key, PyArrayObject* indexed) {
  Objects arrays;
  for (Py_ssize_t index = 0; index < (PyTuple_CheckExact(key) ? PyTuple_Size(key) : 1); ++index)
    arrays.push_back(PyTuple_CheckExact(key) ? PyTuple_GetItem(key, index) : key);
  const auto is_usable = [&](PyObject* each) {
    PyArrayObject* array = in_c_order(each);
    return array != nullptr && (PyArray_ISSIGNED(array) || (PyArray_ISBOOL(array) && arrays.size() == 1));
  };
  if (indexed == nullptr || arrays.empty() || !std::ranges::all_of(arrays, is_usable)) return std::nullopt;
  PyArrayObject* first = as_array(arrays[0]);
  const auto axes_taken = PyArray_ISBOOL(first) ? PyArray_NDIM(first) : std::ssize(arrays);
  return axes_taken == PyArray_NDIM(indexed) || PyArray_IS_C_CONTIGUOUS(indexed) ? std::optional(arrays)
                                                                                 : std::nullopt;
}

/// Writes what the operation makes of the target, the value and the key to the target.
bool update(const char* operation, const Character& character, PyArrayObject* target, PyObject* value,
            const Objects& key) {
  PyArrayObject* values = recordable(value);
  const bool has_its_type =
      values != nullptr
          ? PyArray_TYPE(values) == PyArray_TYPE(target)
          : PyLong_CheckExact(value) || (PyFloat_CheckExact(value) && PyArray_TYPE(target) == NPY_DOUBLE);
  Objects inputs{as_object(target), value};
  inputs.insert(inputs.end(), key.begin(), key.end());
  // NumPy may read such an argument after it has written to it.
  const auto overlaps = [&](PyObject* other) {
    return PyArray_CheckExact(other) && may_overlap(as_array(other), target);
  };
  if (!has_its_type || !can_be_shared_out(target) || std::any_of(inputs.begin() + 1, inputs.end(), overlaps))
    return false;
  const Object updated = compute({operation}, inputs, PyArray_TYPE(target), character);
  return updated && record_assignment(target, updated.get());
}

/// It is empty for None. Nothing if it is not valid.
std::optional<std::vector<int64_t>> axis_or_none(PyObject* given, PyArrayObject* array) {
  if (is_absent(given)) return std::vector<int64_t>();
  const std::optional<int> axis = axis_in(given, PyArray_NDIM(array));
  return axis ? std::optional(std::vector<int64_t>{*axis}) : std::nullopt;
}

Object compute_extreme(const char* operation, const Arguments& arguments) {
  const auto given = arguments.bind({"", "axis", "out", "keepdims"}, 3);
  if (!given) return nullptr;
  const auto [operand, axis, target, keeps_axes] = *given;
  PyArrayObject* array = recordable(operand);
  if (array == nullptr || PyArray_NDIM(array) == 0 || PyArray_ISCOMPLEX(array) || !is_absent(target) ||
      (keeps_axes != nullptr && !PyBool_Check(keeps_axes)))
    return nullptr;
  const auto axes = axis_or_none(axis, array);
  return axes ? compute({operation, {}, *axes, keeps_axes == Py_True ? 1 : 0}, {operand}, NPY_INTP, scanning)
              : nullptr;
}

Object compute_sorted(const Arguments& arguments, bool gives_the_order) {
  const auto given = arguments.bind({"", "axis", "kind", "order"});
  if (!given) return nullptr;
  const auto [operand, axis, kind, order] = *given;
  PyArrayObject* array = real_in_c_order(operand);
  const bool is_stable = kind != nullptr && equals(kind, "stable");
  if (array == nullptr || !is_absent(order) || !(is_absent(kind) || is_stable)) return nullptr;
  const std::optional<int> along =
      axis == nullptr ? PyArray_NDIM(array) - 1 : axis_in(axis, PyArray_NDIM(array));
  if (!along) return nullptr;
  return compute({gives_the_order ? "argsort" : "sort", {}, {*along}, is_stable ? 1 : 0}, {operand},
                 gives_the_order ? NPY_INTP : PyArray_TYPE(array), sorting);
}

/// NumPy orders the result's axes as they lie in the operands. That is their own order if some operand has
/// each two of them so, and none the other way round.
bool gives_c_order(std::string_view subscripts) {
  const size_t arrow = subscripts.find("->");
  if (arrow == std::string_view::npos || subscripts.find_first_of(". ") != std::string_view::npos)
    return false;
  const std::string_view inputs = subscripts.substr(0, arrow);
  const std::string_view output = subscripts.substr(arrow + 2);
  const auto has_in_order = [&](char outer, char inner) {
    for (size_t at = inputs.find(outer); at != std::string_view::npos; at = inputs.find(outer, at + 1)) {
      if (inputs.find(inner, at) < inputs.find(',', at)) return true;
    }
    return false;
  };
  for (size_t outer = 0; outer < output.size(); ++outer) {
    for (const char inner : output.substr(outer + 1)) {
      if (!has_in_order(output[outer], inner) || has_in_order(inner, output[outer])) return false;
    }
  }
  return true;
}

}  // namespace

Object compute_indexed(PyObject* given, PyObject* key) {
  std::optional<Objects> inputs = arrays_in(key, recordable(given));
  if (!inputs) return nullptr;
  inputs->insert(inputs->begin(), given);
  return compute({"index"}, *inputs, PyArray_TYPE(as_array(given)), indexing);
}

bool compute_assignment(PyArrayObject* target, PyObject* key, PyObject* value) {
  const std::optional<Objects> arrays = arrays_in(key, target);
  // There is nothing to write, unless the key selects something, and then NumPy raises.
  if (PyArrayObject* values = plain_array(value); arrays && values != nullptr && size_of(values) == 0) {
    const Object chosen = can_be_shared_out(target) && PyArray_TYPE(values) == PyArray_TYPE(target)
                              ? compute_indexed(as_object(target), key)
                              : nullptr;
    return chosen && PyArray_SAMESHAPE(as_array(chosen), values);
  }
  // For a mask, NumPy is strict about the value's axes.
  const bool has_too_many_axes =
      arrays && PyArray_ISBOOL(as_array(arrays->front())) && PyArray_CheckExact(value) &&
      PyArray_NDIM(as_array(value)) > 1 + PyArray_NDIM(target) - PyArray_NDIM(as_array(arrays->front()));
  return arrays && !has_too_many_axes && update("assign", indexing, target, value, *arrays);
}

Object compute_add_at(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "", "", ""});
  if (!given || given->back() == nullptr) return nullptr;
  const auto [ufunc, operand, key, value] = *given;
  PyArrayObject* target = real_in_c_order(operand);
  const std::optional<Objects> indices = arrays_in(key, target);
  const bool is_known = ufunc == numpys("add") && indices && indices->size() == 1 &&
                        !PyArray_ISBOOL(target) && !PyArray_ISBOOL(as_array(indices->front()));
  // It takes one of Python's numbers for an array of the widest type.
  const bool promotes = is_known && !PyArray_CheckExact(value) && PyArray_TYPE(target) != NPY_DOUBLE &&
                        PyArray_TYPE(target) != NPY_LONG;
  return is_known && !promotes && update("add.at", adding_at, target, value, *indices) ? shared(Py_None)
                                                                                       : nullptr;
}

Object compute_argmax(PyObject* /*function*/, const Arguments& arguments) {
  return compute_extreme("argmax", arguments);
}
Object compute_argmin(PyObject* /*function*/, const Arguments& arguments) {
  return compute_extreme("argmin", arguments);
}
Object compute_sort(PyObject* /*function*/, const Arguments& arguments) {
  return compute_sorted(arguments, false);
}
Object compute_argsort(PyObject* /*function*/, const Arguments& arguments) {
  return compute_sorted(arguments, true);
}

Object compute_cumsum(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "axis", "dtype", "out"});
  if (!given) return nullptr;
  const auto [operand, axis, dtype, target] = *given;
  PyArrayObject* array = in_c_order(operand);
  const auto axes =
      array != nullptr && is_absent(dtype) && is_absent(target) ? axis_or_none(axis, array) : std::nullopt;
  return axes ? compute({"cumsum", {}, *axes}, {operand}, type_of_a_sum(array), summing) : nullptr;
}

Object compute_bincount(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "weights", "minlength"});
  if (!given) return nullptr;
  const auto [operand, weights, least] = *given;
  PyArrayObject* bins = in_c_order(operand);
  if (bins == nullptr || !PyArray_ISSIGNED(bins) || (least != nullptr && !PyLong_CheckExact(least)) ||
      (!is_absent(weights) &&
       (in_c_order(weights) == nullptr || PyArray_TYPE(as_array(weights)) != NPY_DOUBLE)))
    return nullptr;
  const Formula formula{"bincount", {least != nullptr ? PyLong_AsLongLong(least) : 0}};
  return is_absent(weights) ? compute(formula, {operand}, NPY_INTP, summing)
                            : compute(formula, {operand, weights}, NPY_DOUBLE, summing);
}

Object compute_einsum(PyObject* /*function*/, const Arguments& arguments) {
  const std::span<PyObject* const> given = arguments.values();
  if (given.size() < 3 || arguments.has_keywords() || !PyUnicode_CheckExact(given[0])) return nullptr;
  const Objects operands(given.begin() + 1, given.end());
  const auto is_like_the_first = [&](PyObject* each) {
    PyArrayObject* array = in_c_order(each);
    // An axis of length 1 has no say in the result's order.
    return array != nullptr && PyArray_ISFLOAT(array) &&
           std::count(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array), 1) == 0 &&
           PyArray_TYPE(array) == PyArray_TYPE(as_array(operands[0]));
  };
  const Formula formula{.operation = "einsum", .subscripts = std::string(text_of(given[0]))};
  return std::ranges::all_of(operands, is_like_the_first) && gives_c_order(formula.subscripts)
             ? compute(formula, operands, PyArray_TYPE(as_array(operands[0])), summing)
             : nullptr;
}

// The arguments are the array, its axes, for `c2r` the last length, the direction, how often the result is
// divided by the root of its size, an output and the threads.
Object compute_scipy_transform(PyObject* function, const Arguments& arguments) {
  const std::string_view name = definition_of_builtin(function)->ml_name;
  const std::span<PyObject* const> given = arguments.values();
  if (given.size() != (name == "c2r" ? 7 : 6) || arguments.has_keywords()) return nullptr;
  const std::span<PyObject* const, 4> options = given.last<4>();
  PyArrayObject* array = recordable(given[0]);
  const bool is_forward = options[0] == Py_True;
  const std::optional<int> divisions = axis_in(options[1], 3);
  const bool are_listed =
      PyList_CheckExact(given[1]) || PyTuple_CheckExact(given[1]) || PyRange_Check(given[1]);
  const Object axes(are_listed ? PySequence_Tuple(given[1]) : nullptr);
  if (array == nullptr || !(PyArray_ISFLOAT(array) || PyArray_ISCOMPLEX(array)) ||
      !PyBool_Check(options[0]) || !divisions || options[2] != Py_None || !axes ||
      PyTuple_Size(axes.get()) == 0 ||
      (name != "c2c" && (is_forward != (name == "r2c") || is_forward != PyArray_ISFLOAT(array))))
    return nullptr;
  Formula formula{name == "c2c" ? (is_forward ? "fftn" : "ifftn") : is_forward ? "rfftn" : "irfftn"};
  formula.mode = is_forward ? *divisions : 2 - *divisions;
  for (Py_ssize_t index = 0; index < PyTuple_Size(axes.get()); ++index) {
    const std::optional<int> axis = axis_in(PyTuple_GetItem(axes.get(), index), PyArray_NDIM(array));
    if (!axis) return nullptr;
    formula.axes.push_back(*axis);
    formula.lengths.push_back(PyArray_DIM(array, *axis));
  }
  if (name == "c2r") {
    const int64_t length = PyLong_AsLongLong(given[2]);
    if (length <= 0 || (length / 2) + 1 != std::exchange(formula.lengths.back(), length)) return nullptr;
  }
  const bool is_single = PyArray_TYPE(array) == NPY_FLOAT || PyArray_TYPE(array) == NPY_CFLOAT;
  const int type = name == "c2r" ? (is_single ? NPY_FLOAT : NPY_DOUBLE)
                   : is_single   ? NPY_CFLOAT
                                 : NPY_CDOUBLE;
  return compute(formula, {given[0]}, type, transforming);
}

}  // namespace shunt::numpy
