#include "frontends/numpy/hooks/ufunc_call.hpp"

#include <algorithm>

#include "frontends/numpy/hooks/short_cuts.hpp"

namespace shunt::numpy {
namespace {

bool is_named(const UfuncCall& call, std::string_view name) { return call.ufunc->name == name; }

// No loop is found for a call that needs an unsafe cast.
bool is_a_default(PyObject* name, PyObject* value) {
  return (equals(name, "casting") && (equals(value, "same_kind") || equals(value, "unsafe"))) ||
         (equals(name, "subok") && PyBool_Check(value)) || (equals(name, "where") && value == Py_True) ||
         (equals(name, "order") && equals(value, "K"));
}

bool read_outputs(UfuncCall& call, PyObject* value) {
  const PyUFuncObject* ufunc = call.ufunc;
  const bool is_a_tuple = PyTuple_CheckExact(value);
  if ((is_a_tuple ? PyTuple_Size(value) : 1) != ufunc->nout) return false;
  for (int index = 0; index < ufunc->nout; ++index) {
    PyObject* output = is_a_tuple ? PyTuple_GetItem(value, index) : value;
    call.operands[ufunc->nin + index] =
        output == Py_None || (output == Py_Ellipsis && !is_a_tuple) ? nullptr : output;
  }
  return true;
}

/// NumPy 1 looks at the values of numbers, in a way that differs between ufuncs.
const Loop* loop_by_values(const UfuncCall& call, Types given) {
  PyUFuncObject* ufunc = call.ufunc;
  std::array<Object, most_operands> owners;
  std::array<PyArrayObject*, most_operands> arrays{};
  for (int index = 0; index < ufunc->nargs; ++index) {
    if (call.operands[index] == nullptr) continue;
    owners[index].reset(PyArray_FROM_O(call.operands[index]));
    arrays[index] = plain_array(owners[index].get());
    if (arrays[index] == nullptr) return nullptr;
  }
  std::array<PyArray_Descr*, most_operands> chosen{};
  if (call.dtype != no_type ||
      ufunc->type_resolver(ufunc, NPY_UNSAFE_CASTING, arrays.data(), nullptr, chosen.data()) < 0)
    return nullptr;
  bool are_plain = true;
  for (int index = 0; index < ufunc->nargs; ++index) {
    const Object owner(reinterpret_cast<PyObject*>(chosen[index]));
    are_plain = are_plain && is_plain(chosen[index]);
    if (index < ufunc->nin) given[index] = chosen[index]->type_num;
  }
  const Loop* loop = are_plain ? loop_of(ufunc, given) : nullptr;
  return loop != nullptr && std::equal(given.begin(), given.begin() + ufunc->nin, loop->types.begin())
             ? loop
             : nullptr;
}

const Loop* resolved_loop(const UfuncCall& call) {
  PyUFuncObject* ufunc = call.ufunc;
  Types given;
  given.fill(no_type);
  for (int index = 0; index < ufunc->nargs; ++index) {
    PyObject* operand = call.operands[index];
    if (operand == nullptr) continue;
    if (index >= ufunc->nin && plain_array(operand) == nullptr) return nullptr;
    given[index] = !is_weak(operand)             ? type_of(operand)
                   : PyLong_CheckExact(operand)  ? weak_integer
                   : PyFloat_CheckExact(operand) ? weak_real
                                                 : weak_complex;
  }
  if (is_numpy_1() && std::any_of(call.operands.begin(), call.operands.begin() + ufunc->nin, is_a_number))
    return loop_by_values(call, given);
  // NumPy compares integers with Python's as an object. One that fits their type compares as that type does.
  constexpr std::string_view comparisons[]{"equal",      "not_equal", "less",
                                           "less_equal", "greater",   "greater_equal"};
  for (int index = 0; index < 2 && std::ranges::count(comparisons, ufunc->name) > 0; ++index) {
    if (given[index] == weak_integer && PyTypeNum_ISINTEGER(given[1 - index]))
      given[index] = given[1 - index];
  }
  return loop_of(ufunc, given, call.dtype);
}

// NumPy casts a small input beforehand, and warns of that under another name.
bool narrows_an_input(const UfuncCall& call, const Loop& loop) {
  for (int index = 0; index < call.ufunc->nin; ++index) {
    PyArrayObject* array = plain_array(call.operands[index]);
    if (array != nullptr && PyArray_NDIM(array) > 0 && loop.types[index] != NPY_BOOL &&
        PyArray_CanCastSafely(PyArray_TYPE(array), loop.types[index]) == 0)
      return true;
  }
  return false;
}

// These two have short cuts for a later operand whose step is 0, with other results for infinities and zeros.
// And a negative power of an integer raises an exception in whichever thread meets it.
bool has_a_trap(const UfuncCall& call, const Loop& loop, npy_intp size) {
  const bool is_power = is_named(call, "power");
  if (!is_power && !is_named(call, "clip")) return false;
  if (is_power && PyTypeNum_ISSIGNED(loop.types[1]))
    return !is_a_number(call.operands[1]) || !number_as(call.operands[1], NPY_UINT64);
  return std::any_of(&call.operands[1], &call.operands[call.ufunc->nin], [&](PyObject* operand) {
    return !is_a_number(operand) &&
           (elements_in(operand) != size || size == 1 || !PyArray_ISONESEGMENT(as_array(operand)));
  });
}

// NumPy multiplies complex numbers with one rounding fewer if it can use vectors. That hangs on whether it
// has put such operands in buffers.
bool may_round_otherwise(const UfuncCall& call, const Loop& loop, npy_intp size) {
  if (!PyTypeNum_ISCOMPLEX(loop.types[0]) || (!is_named(call, "multiply") && !is_named(call, "square")))
    return false;
  PyArrayObject* output = plain_array(call.operands[call.ufunc->nin]);
  return size == 1 || std::ranges::any_of(call.operands, [&](PyObject* operand) {
           PyArrayObject* array = plain_array(operand);
           if (array == nullptr || PyArray_NDIM(array) == 0) return false;
           constexpr npy_intp longest_vector_step = 1 << 28;
           const auto [least, most] = std::ranges::minmax(
               std::span(PyArray_STRIDES(array), static_cast<size_t>(PyArray_NDIM(array))));
           return least < 0 || most > longest_vector_step ||
                  (output != nullptr && array != output && may_overlap(array, output, true));
         });
}

}  // namespace

bool UfuncCall::read(const Arguments& arguments) {
  const auto count = static_cast<int>(arguments.positional().size());
  // NumPy warns of a third positional argument to these, which is often meant as an input.
  const bool may_warn = count > 2 && (is_named(*this, "maximum") || is_named(*this, "minimum"));
  if (count < ufunc->nin || count > ufunc->nargs || may_warn) return false;
  std::ranges::copy(arguments.positional(), operands.begin());
  std::replace(operands.begin() + ufunc->nin, operands.end(), Py_None, static_cast<PyObject*>(nullptr));
  for (int index = count; index < std::ssize(arguments.values()); ++index) {
    PyObject* name = arguments.name_at(index);
    PyObject* value = arguments.values()[static_cast<size_t>(index)];
    if (equals(name, "out")) {
      if (count > ufunc->nin || !read_outputs(*this, value)) return false;
    } else if (equals(name, "dtype")) {
      dtype = plain_type_in(value).value_or(no_type);
      if (value != Py_None && dtype == no_type) return false;
    } else if (!is_a_default(name, value)) {
      return false;
    }
  }
  return true;
}

std::optional<OuterCall> OuterCall::of(PyObject* object, PyObject* left, PyObject* right) {
  auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  if (plain_array(left) == nullptr || plain_array(right) == nullptr || !Py_IS_TYPE(object, &PyUFunc_Type) ||
      ufunc->nin != 2)
    return std::nullopt;
  const int rank = PyArray_NDIM(as_array(left));
  std::array<npy_intp, Grid::most_axes> shape;
  PyArray_Dims dimensions{shape.data(), rank + PyArray_NDIM(as_array(right))};
  if (rank == 0 || dimensions.len > Grid::most_axes) return std::nullopt;
  shape.fill(1);
  std::copy_n(PyArray_DIMS(as_array(left)), rank, shape.begin());
  Object column(PyArray_Newshape(as_array(left), &dimensions, NPY_CORDER));
  const UfuncCall call{ufunc, {column.get(), right}};
  return column ? std::optional(OuterCall{std::move(column), call}) : std::nullopt;
}

const Loop* UfuncCall::loop_for(npy_intp size) const {
  const Loop* loop = resolved_loop(*this);
  const bool matches = loop != nullptr && !narrows_an_input(*this, *loop) &&
                       !has_a_trap(*this, *loop, size) && !may_round_otherwise(*this, *loop, size);
  if (!matches) return nullptr;
  return ufunc->nin == 2 && is_a_number(operands[1]) ? with_short_cuts(ufunc->name, *loop) : loop;
}

}  // namespace shunt::numpy
