// Ufuncs, the operators that call them, and `where`.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/loops.hpp"
#include "frontends/numpy/hooks/sweep.hpp"

namespace shunt::numpy {
namespace {

constexpr Seconds guess_for_an_element = 0.8e-9;

/// All ufuncs have the same one.
Vectorcall original_vectorcall = nullptr;
npy_intp fewest_for_a_ufunc = 0;
/// Has each hooked ufunc.
auto& guards = *new std::unordered_map<PyObject*, PyObject*>;

bool is_a_default(PyObject* name, PyObject* value) {
  return (equals(name, "casting") && equals(value, "same_kind")) ||
         (equals(name, "subok") && PyBool_Check(value)) || (equals(name, "where") && value == Py_True) ||
         (equals(name, "order") && equals(value, "K"));
}

struct UfuncCall {
  /// False unless each keyword is one that changes nothing, or `out`, or `dtype`.
  bool read_keywords(PyObject* const* values, PyObject* names) {
    for (Py_ssize_t index = 0; names != nullptr && index < PyTuple_Size(names); ++index) {
      PyObject* name = PyTuple_GetItem(names, index);
      PyObject* value = values[index];
      if (equals(name, "out")) {
        if (!read_outputs(value)) return false;
      } else if (equals(name, "dtype")) {
        dtype = plain_type_in(value).value_or(no_type);
        if (value != Py_None && dtype == no_type) return false;
      } else if (!is_a_default(name, value)) {
        return false;
      }
    }
    return true;
  }

  bool read_outputs(PyObject* value) {
    const bool is_a_tuple = PyTuple_CheckExact(value);
    if (operands[ufunc->nin] != nullptr || (is_a_tuple ? PyTuple_Size(value) : 1) != ufunc->nout)
      return false;
    for (int index = 0; index < ufunc->nout; ++index) {
      PyObject* output = is_a_tuple ? PyTuple_GetItem(value, index) : value;
      operands[ufunc->nin + index] =
          output == Py_None || (output == Py_Ellipsis && !is_a_tuple) ? nullptr : output;
    }
    return true;
  }

  PyUFuncObject* ufunc;
  std::array<PyObject*, most_operands> operands{};
  int dtype = no_type;
};

bool is_named(const UfuncCall& call, std::string_view name) { return call.ufunc->name == name; }

/// Nothing unless each operand is a plain array or a number.
std::optional<Work> work_for(const char* name, std::span<PyObject* const> operands) {
  Work work{name, no_type, static_cast<double>(broadcast_size_of(operands)), guess_for_an_element};
  work.tell_apart_by(name);
  for (PyObject* operand : operands) {
    if (PyArrayObject* array = plain_array(operand)) {
      work.tell_apart_by_layout(array);
      if (work.type == no_type || work.type == NPY_BOOL) work.type = PyArray_TYPE(array);
    } else if (operand != nullptr && !is_a_number(operand)) {
      return std::nullopt;
    }
  }
  return work.size >= static_cast<double>(least_size(fewest_elements)) && work.type != no_type
             ? std::optional(work)
             : std::nullopt;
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

const Loop* loop_for(const UfuncCall& call) {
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

Object run_ufunc(const UfuncCall& call, npy_intp size, const Split& split) {
  PyUFuncObject* ufunc = call.ufunc;
  const auto guard = guards.find(reinterpret_cast<PyObject*>(ufunc));
  if (guard == guards.end() ||
      (guard->second != nullptr && Object(PyObject_CallNoArgs(guard->second)).get() != Py_True))
    return nullptr;
  const Loop* loop = loop_for(call);
  if (loop == nullptr || narrows_an_input(call, *loop) || has_a_trap(call, *loop, size) ||
      may_round_otherwise(call, *loop, size))
    return nullptr;
  Sweep sweep;
  for (int index = 0; index < ufunc->nargs; ++index) {
    if (!(sweep.*(index < ufunc->nin ? &Sweep::add_input : &Sweep::add_output))(call.operands[index],
                                                                                loop->types[index]))
      return nullptr;
  }
  if (!sweep.prepare(sweep.order_of_a_ufunc())) return nullptr;
  const int flags = sweep.run(split, *loop);
  Object results = sweep.results();
  if (results && report_flags(ufunc->name, loop->raises_flags ? flags : 0)) return results;
  commit_to_this_call();
  return nullptr;
}

PyObject* serve_ufunc(const UfuncCall& call, FunctionRef<PyObject*()> original) {
  const std::optional<Work> work = work_for(call.ufunc->name, call.operands);
  if (!work) return original();
  return race(
      *work, [&](const Split& split) { return run_ufunc(call, static_cast<npy_intp>(work->size), split); },
      original);
}

[[gnu::noinline]] PyObject* serve_large_ufunc(PyObject* ufunc, PyObject* const* values, size_t flagged_count,
                                              PyObject* names) {
  const auto original = [&] { return original_vectorcall(ufunc, values, flagged_count, names); };
  UfuncCall call{reinterpret_cast<PyUFuncObject*>(ufunc)};
  const Py_ssize_t count = count_in(flagged_count);
  // NumPy warns of a third positional argument to these, which is often meant as an input.
  const bool may_warn = count > 2 && (is_named(call, "maximum") || is_named(call, "minimum"));
  if (context().is_in_a_task || count < call.ufunc->nin || count > call.ufunc->nargs || may_warn)
    return original();
  std::copy_n(values, count, call.operands.begin());
  return call.read_keywords(values + count, names) ? serve_ufunc(call, original) : original();
}

// A column and a row make a large result, though neither is large.
PyObject* enter_ufunc(PyObject* ufunc, PyObject* const* values, size_t flagged_count, PyObject* names) {
  const Py_ssize_t count = count_in(flagged_count);
  npy_intp largest = 0;
  bool may_cross = false;
  for (Py_ssize_t index = 0; index < count; ++index) {
    const npy_intp size = elements_in(values[index]);
    may_cross = may_cross || (size > 1 && PyArray_NDIM(as_array(values[index])) > 1);
    largest = std::max(largest, size);
  }
  const bool is_large = largest >= fewest_for_a_ufunc ||
                        (may_cross && largest * largest >= fewest_for_a_ufunc &&
                         broadcast_size_of({values, static_cast<size_t>(count)}) >= fewest_for_a_ufunc);
  return (is_large ? serve_large_ufunc : original_vectorcall)(ufunc, values, flagged_count, names);
}

template <class Element>
void select(const Pointers& data, const Axis& row) {
  const Steps& steps = row.steps;
  for (npy_intp at = 0; at < row.length; ++at) {
    // Choosing between addresses needs no branch.
    const char* const sources[]{data[2] + (at * steps[2]), data[1] + (at * steps[1])};
    std::memcpy(data[3] + (at * steps[3]), sources[data[0][at * steps[0]] != 0 ? 1 : 0], sizeof(Element));
  }
}

}  // namespace

bool hook_ufunc(PyObject* object, PyObject* guard) {
  if (!Py_IS_TYPE(object, &PyUFunc_Type)) return false;
  const auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  Vectorcall* slot = vectorcall_of(object);
  if (slot == nullptr || ufunc->core_enabled != 0 || ufunc->nargs > most_operands || ufunc->nout > 2)
    return false;
  if (original_vectorcall == nullptr) original_vectorcall = *slot;
  if (*slot != original_vectorcall) return false;
  fewest_for_a_ufunc = least_size(fewest_elements);
  guards[Py_NewRef(object)] = Py_XNewRef(guard);
  *slot = enter_ufunc;
  return true;
}

bool is_hooked(PyObject* ufunc) { return guards.contains(ufunc); }

PyObject* serve_outer(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", "", ""});
  if (!arguments) return call.original();
  const auto [object, left, right] = *arguments;
  auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  if (!is_hooked(object) || ufunc->nin != 2 || plain_array(left) == nullptr || plain_array(right) == nullptr)
    return call.original();
  const int rank = PyArray_NDIM(as_array(left));
  std::array<npy_intp, Grid::most_axes> shape;
  PyArray_Dims dimensions{shape.data(), rank + PyArray_NDIM(as_array(right))};
  if (rank == 0 || dimensions.len > Grid::most_axes) return call.original();
  shape.fill(1);
  std::copy_n(PyArray_DIMS(as_array(left)), rank, shape.begin());
  const Object column(PyArray_Newshape(as_array(left), &dimensions, NPY_CORDER));
  return column ? serve_ufunc({ufunc, {column.get(), right}}, call.original) : nullptr;
}

PyObject* serve_where(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", "", ""});
  const std::optional<Work> work =
      arguments && arguments->back() != nullptr ? work_for(call.hook.name.c_str(), *arguments) : std::nullopt;
  if (!arguments || !work) return call.original();
  const auto own = [&, &given = *arguments](const Split& split) -> Object {
    const std::optional<int> type = common_type_of(std::span(given).subspan(1));
    Sweep sweep;
    if (!type || !sweep.add_input(given[0], NPY_BOOL) || !sweep.add_input(given[1], *type) ||
        !sweep.add_input(given[2], *type) || !sweep.add_output(nullptr, *type) || !sweep.prepare())
      return nullptr;
    with_element_of(bytes_of(*type), [&]<class Element>(Element) { sweep.run(split, &select<Element>); });
    return sweep.results();
  };
  return race(*work, own, call.original);
}

}  // namespace shunt::numpy
