// Reductions, products, transforms and gathers. The host gains nothing by putting them off, but a device can
// then keep their arrays.
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/recording.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

using Kind = Statement::Kind;

bool is_inexact(PyArrayObject* array) { return PyArray_ISFLOAT(array) || PyArray_ISCOMPLEX(array); }

/// Nothing for a reduction that is not known.
std::optional<int> type_of_a_total(std::string_view ufunc, PyArrayObject* array) {
  if (has_word("logical_and logical_or", ufunc)) return NPY_BOOL;
  if (has_word("maximum minimum", ufunc) && !PyArray_ISCOMPLEX(array)) return PyArray_TYPE(array);
  return ufunc == "add" ? std::optional(type_of_a_sum(array)) : std::nullopt;
}

/// 0 if they are not valid.
unsigned axes_in(PyObject* given, int rank) {
  if (given == nullptr || given == Py_None) return given == nullptr ? 1 : (1U << rank) - 1;
  unsigned axes = 0;
  for (Py_ssize_t index = 0; index < (PyTuple_CheckExact(given) ? PyTuple_Size(given) : 1); ++index) {
    const std::optional<int> axis =
        axis_in(PyTuple_CheckExact(given) ? PyTuple_GetItem(given, index) : given, rank);
    if (!axis || (axes >> *axis & 1) != 0) return 0;
    axes |= 1U << *axis;
  }
  return axes;
}

bool is_in_c_order(const Operand& view) {
  int64_t outer = INT64_MAX;
  for (const int64_t stride : view.strides.span()) {
    if (stride != 0 && std::abs(stride) > outer) return false;
    if (stride != 0) outer = std::abs(stride);
  }
  return true;
}

/// The axes before those of the matrices. Nothing unless they broadcast, and NumPy's result is in C order.
std::optional<Extents> stack_of_products(PyArrayObject* left, PyArrayObject* right) {
  Extents stack;
  while (stack.rank + 2 < std::max(PyArray_NDIM(left), PyArray_NDIM(right))) stack.push_back(1);
  for (PyArrayObject* factor : {left, right}) {
    npy_intp outer = NPY_MAX_INTP;
    for (int axis = 0; axis + 2 < PyArray_NDIM(factor); ++axis) {
      const npy_intp length = PyArray_DIM(factor, axis);
      int64_t& all = stack[stack.rank + 2 - PyArray_NDIM(factor) + axis];
      if (length == 1) continue;
      const npy_intp stride = std::abs(PyArray_STRIDE(factor, axis));
      if ((all != 1 && all != length) || stride > std::exchange(outer, stride)) return std::nullopt;
      all = length;
    }
  }
  return stack;
}

PyArrayObject* dense_vector(PyObject* object) {
  PyArrayObject* array = recordable(object);
  return array != nullptr && PyArray_NDIM(array) == 1 && PyArray_ISONESEGMENT(array) ? array : nullptr;
}

bool holds_indices(PyArrayObject* array) {
  return array != nullptr && PyArray_ISSIGNED(array) && PyArray_ITEMSIZE(array) >= 4;
}

int64_t index_at(PyArrayObject* indices, npy_intp place) {
  return PyArray_ITEMSIZE(indices) == 4 ? static_cast<int32_t*>(PyArray_DATA(indices))[place]
                                        : static_cast<int64_t*>(PyArray_DATA(indices))[place];
}

template <class Index>
bool are_in_range(PyArrayObject* indices, npy_intp length) {
  // It is negative if a distance to either end is. Unlike comparisons, this has vector instructions
  // everywhere.
  uint64_t signs = 0;
  for (const Index index :
       std::span(static_cast<const Index*>(PyArray_DATA(indices)), static_cast<size_t>(size_of(indices)))) {
    signs |= (static_cast<uint64_t>(index) + static_cast<uint64_t>(length)) |
             (static_cast<uint64_t>(length) - 1 - static_cast<uint64_t>(index));
  }
  return static_cast<int64_t>(signs) >= 0;
}

/// Null unless all of them can be tracked.
Statement* begin(Kind kind, const char* name, PyObject* output,
                 std::initializer_list<PyArrayObject*> inputs) {
  const std::optional<Operand> target = output != nullptr ? operand_for(as_array(output)) : std::nullopt;
  std::vector<Operand> views;
  for (PyArrayObject* input : inputs) {
    const std::optional<Operand> view = operand_for(input);
    if (!target || !view || view->memory == target->memory) return nullptr;
    views.push_back(*view);
  }
  Statement& statement = begin_statement(kind, name, target.value_or(Operand()));
  for (const Operand& view : views) statement.add_input(view);
  return &statement;
}

}  // namespace

Object record_reduce(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "array", "axis", "dtype", "out", "keepdims", "initial", "where"});
  if (!given) return nullptr;
  const auto [ufunc, operand, axis, dtype, target, keeps_axes, initial, where] = *given;
  PyArrayObject* array = recordable(operand);
  if (array == nullptr || !Py_IS_TYPE(ufunc, &PyUFunc_Type) || PyArray_NDIM(array) == 0 ||
      !is_absent(target) || (keeps_axes != nullptr && !PyBool_Check(keeps_axes)) ||
      (initial != nullptr && full_name_of(Py_TYPE(initial)) != "_NoValueType") ||
      (where != nullptr && where != Py_True))
    return nullptr;
  const char* name = reinterpret_cast<PyUFuncObject*>(ufunc)->name;
  const std::optional<int> type = type_of_a_total(name, array);
  const unsigned axes = axes_in(axis, PyArray_NDIM(array));
  if (!type || ufunc != numpys(name) || axes == 0 ||
      (!is_absent(dtype) && plain_type_in(dtype).value_or(no_type) != *type))
    return nullptr;
  Extents shape;
  for (int each = 0; each < PyArray_NDIM(array); ++each) {
    const bool is_reduced = (axes >> each & 1) != 0;
    if (!is_reduced || keeps_axes == Py_True) shape.push_back(is_reduced ? 1 : PyArray_DIM(array, each));
  }
  const Allocation* memory = allocation_of(array);
  const bool has_a_copy = memory != nullptr && memory->value != nullptr;
  if (!is_worth_recording(shape.rank > 0 || has_a_copy ? size_of(array) : 0, {&operand, 1})) return nullptr;
  const std::optional<Operand> input = operand_for(array);
  Object result =
      input && (shape.product() == 1 || is_in_c_order(*input)) ? new_result(*type, shape) : nullptr;
  Statement* statement = begin(Kind::reduce, "reduce", result.get(), {array});
  if (statement == nullptr) return nullptr;
  Operand& output = statement->output;
  const Operand whole = output;
  for (int each = 0; keeps_axes == Py_True && each < whole.shape.rank; ++each) {
    if (each == 0) output.shape = output.strides = {};
    if ((axes >> each & 1) == 0)
      output.shape.push_back(whole.shape[each]), output.strides.push_back(whole.strides[each]);
  }
  statement->function = ufunc;
  statement->operation = name;
  statement->axes = axes;
  end_statement(*statement, static_cast<double>(PyArray_NBYTES(array)) / 8);
  return array_or_number(std::move(result));
}

Object record_product(PyObject* function, const Arguments& arguments) {
  const std::span<PyObject* const> given = arguments.values();
  PyArrayObject* left = given.size() == 2 && !arguments.has_keywords() ? recordable(given[0]) : nullptr;
  PyArrayObject* right = left != nullptr ? recordable(given[1]) : nullptr;
  if (right == nullptr || PyArray_TYPE(left) != PyArray_TYPE(right) || !is_inexact(left)) return nullptr;
  const int left_rank = PyArray_NDIM(left);
  const int right_rank = PyArray_NDIM(right);
  const bool is_matmul = function == numpys("matmul");
  if (std::min(left_rank, right_rank) < 1) return nullptr;
  const npy_intp inner = PyArray_DIM(left, left_rank - 1);
  const std::optional<Extents> stack = stack_of_products(left, right);
  if (!stack || (stack->rank > 0 && !is_matmul) || inner != PyArray_DIM(right, std::max(0, right_rank - 2)) ||
      !is_worth_recording(std::max(size_of(left), size_of(right)), given))
    return nullptr;
  Extents shape = *stack;
  if (left_rank > 1) shape.push_back(PyArray_DIM(left, left_rank - 2));
  if (right_rank > 1) shape.push_back(PyArray_DIM(right, right_rank - 1));
  Object result = new_result(PyArray_TYPE(left), shape);
  Statement* statement = begin(Kind::matmul, is_matmul ? "matmul" : "dot", result.get(), {left, right});
  if (statement == nullptr) return nullptr;
  statement->function = numpys(statement->name);
  // BLAS multiplies and adds some eight pairs in the time in which a loop adds one.
  const double pairs =
      static_cast<double>(shape.product()) * static_cast<double>(inner) * (PyArray_ISCOMPLEX(left) ? 2 : 1);
  end_statement(*statement, ((pairs / 8) + static_cast<double>(size_of(left) + size_of(right))) *
                                static_cast<double>(PyArray_ITEMSIZE(left)) / 8);
  return array_or_number(std::move(result));
}

Object record_transform(PyObject* function, const Arguments& arguments) {
  const auto given = arguments.bind({"", "", "axes", "out"}, 2);
  if (!given) return nullptr;
  const auto [operand, factor, axes, target] = *given;
  PyArrayObject* input = recordable(operand);
  PyArrayObject* output = recordable(target);
  const std::string_view name = reinterpret_cast<PyUFuncObject*>(function)->name;
  if (input == nullptr || output == nullptr || axes == nullptr || !is_inexact(input) ||
      !can_be_shared_out(output) || PyArray_NDIM(input) != PyArray_NDIM(output) || !is_a_number(factor) ||
      PyArray_CheckExact(factor) || !PyList_CheckExact(axes) || PyList_Size(axes) != 3 ||
      !PyTuple_CheckExact(PyList_GetItem(axes, 0)) || PyTuple_Size(PyList_GetItem(axes, 0)) != 1 ||
      !is_worth_recording(size_of(output), {&operand, 1}, output))
    return nullptr;
  const unsigned along = axes_in(PyList_GetItem(axes, 0), PyArray_NDIM(input));
  const bool is_single = PyArray_TYPE(input) == NPY_FLOAT || PyArray_TYPE(input) == NPY_CFLOAT;
  const int real = is_single ? NPY_FLOAT : NPY_DOUBLE;
  const int complex = is_single ? NPY_CFLOAT : NPY_CDOUBLE;
  if (along == 0 || PyArray_TYPE(output) != (name == "irfft" ? real : complex) ||
      (name.starts_with("rfft") && PyArray_ISCOMPLEX(input)))
    return nullptr;
  for (int axis = 0; axis < PyArray_NDIM(input); ++axis) {
    if ((along >> axis & 1) == 0 && PyArray_DIM(input, axis) != PyArray_DIM(output, axis)) return nullptr;
  }
  // The factor's type has a say in the loop's, so it is passed on as it is: 1, or a number of the array's
  // precision.
  const bool is_one = PyLong_CheckExact(factor) && PyLong_AsLong(factor) == 1;
  const Object scale =
      !is_one && !is_weak(factor) && type_of(factor) == real ? number_as(factor, real) : nullptr;
  Statement* statement =
      is_one || scale
          ? begin(Kind::transform, reinterpret_cast<PyUFuncObject*>(function)->name, target, {input})
          : nullptr;
  if (statement == nullptr) return nullptr;
  if (scale) {
    Operand number{nullptr, real, runtime_type_of(real)};
    std::memcpy(number.number.data(), PyArray_DATA(as_array(scale)), static_cast<size_t>(bytes_of(real)));
    statement->add_input(number);
  }
  statement->function = function;
  statement->axes = along;
  const auto length = static_cast<double>(PyArray_DIM(output, std::countr_zero(along)));
  end_statement(*statement, static_cast<double>(PyArray_NBYTES(output)) / 8 * (4 + std::log2(length)));
  return shared(target);
}

Object record_csr_product(PyObject* /*function*/, const Arguments& arguments) {
  const std::span<PyObject* const> given = arguments.values();
  if (given.size() != 7 || arguments.has_keywords()) return nullptr;
  std::array<PyArrayObject*, 5> arrays{};
  std::ranges::transform(given.subspan(2), arrays.begin(), dense_vector);
  const auto [starts, columns, values, vector, output] = arrays;
  if (std::ranges::count(arrays, nullptr) > 0 || !holds_indices(starts) ||
      PyArray_TYPE(columns) != PyArray_TYPE(starts) ||
      !(PyArray_ISFLOAT(values) || PyArray_ISCOMPLEX(values)) ||
      PyArray_TYPE(vector) != PyArray_TYPE(values) || PyArray_TYPE(output) != PyArray_TYPE(values) ||
      !PyLong_CheckExact(given[0]) || PyLong_AsSsize_t(given[0]) != size_of(output) ||
      size_of(starts) != size_of(output) + 1 || size_of(columns) != size_of(values) ||
      !can_be_shared_out(output) || !is_worth_recording(size_of(values), given, output))
    return nullptr;
  before_reading(starts);
  const bool uses_all_entries =
      index_at(starts, 0) == 0 && index_at(starts, size_of(output)) == size_of(values);
  Statement* statement =
      uses_all_entries ? begin(Kind::csr_product, "csr_product", given[6], {starts, columns, values, vector})
                       : nullptr;
  if (statement == nullptr) return nullptr;
  statement->warned_flags = 0;
  end_statement(*statement, (PyArray_ISFLOAT(values) ? 4 : 6) * static_cast<double>(size_of(values)));
  return shared(Py_None);
}

Object record_take(PyObject* given, PyObject* places) {
  PyArrayObject* array = recordable(given);
  PyArrayObject* indices = dense_vector(places);
  if (array == nullptr || PyArray_NDIM(array) == 0 || !PyArray_IS_C_CONTIGUOUS(array) ||
      !holds_indices(indices))
    return nullptr;
  Extents shape = shape_of(array);
  const npy_intp length = std::exchange(shape[0], size_of(indices));
  if (!is_worth_recording(shape.product(), {&given, 1})) return nullptr;
  before_reading(indices);
  if (!(PyArray_ITEMSIZE(indices) == 4 ? are_in_range<int32_t> : are_in_range<int64_t>)(indices, length))
    return nullptr;
  Object result = new_result(PyArray_TYPE(array), shape);
  Statement* statement = begin(Kind::take, "take", result.get(), {array, indices});
  if (statement == nullptr) return nullptr;
  end_statement(*statement, (static_cast<double>(PyArray_NBYTES(as_array(result))) / 8) +
                                (8 * static_cast<double>(shape[0])));
  return result;
}

Object record_take_call(PyObject* /*function*/, const Arguments& arguments) {
  const auto given = arguments.bind({"", "indices", "axis", "out", "mode"});
  if (!given) return nullptr;
  const auto [operand, indices, axis, target, mode] = *given;
  PyArrayObject* array = recordable(operand);
  const bool is_along_the_first =
      array != nullptr &&
      (is_absent(axis) ? PyArray_NDIM(array) == 1 : axis_in(axis, PyArray_NDIM(array)) == 0);
  return is_along_the_first && is_absent(target) && (mode == nullptr || equals(mode, "raise"))
             ? record_take(operand, indices)
             : nullptr;
}

}  // namespace shunt::numpy
