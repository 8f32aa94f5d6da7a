// Ufuncs, the operators that call them, and `where`.
#include <algorithm>
#include <unordered_map>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/sweep.hpp"
#include "frontends/numpy/hooks/ufunc_call.hpp"

namespace shunt::numpy {
namespace {

constexpr Seconds guess_for_an_element = 0.8e-9;

/// All ufuncs have the same one.
Vectorcall original_vectorcall = nullptr;
npy_intp fewest_for_a_ufunc = 0;
/// Has each hooked ufunc.
auto& guards = *new std::unordered_map<PyObject*, PyObject*>;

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

Object run_ufunc(const UfuncCall& call, npy_intp size, const Split& split) {
  PyUFuncObject* ufunc = call.ufunc;
  const auto guard = guards.find(reinterpret_cast<PyObject*>(ufunc));
  if (guard == guards.end() ||
      (guard->second != nullptr && Object(PyObject_CallNoArgs(guard->second)).get() != Py_True))
    return nullptr;
  const Loop* loop = call.loop_for(size);
  if (loop == nullptr) return nullptr;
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
  PyObject* result = race(
      *work, [&](const Split& split) { return run_ufunc(call, static_cast<npy_intp>(work->size), split); },
      original);
  if (result != nullptr && after_a_large_ufunc != nullptr) after_a_large_ufunc(expected_time_of(*work));
  return result;
}

[[gnu::noinline]] PyObject* serve_large_ufunc(PyObject* ufunc, PyObject* const* values, size_t flagged_count,
                                              PyObject* names) {
  const auto original = [&] { return original_vectorcall(ufunc, values, flagged_count, names); };
  UfuncCall call{reinterpret_cast<PyUFuncObject*>(ufunc)};
  Arguments arguments;
  const bool is_read = !context().is_in_a_task && arguments.add(values, count_in(flagged_count), names) &&
                       call.read(arguments);
  return is_read ? serve_ufunc(call, original) : original();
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

/// Null unless NumPy would first convert the whole of a large operand to the other's type, in this layout.
Object converted_for(PyObject* operand, PyObject* other) {
  PyArrayObject* from = elements_in(operand) >= fewest_for_a_ufunc ? plain_array(operand) : nullptr;
  PyArrayObject* to = from != nullptr ? plain_array(other) : nullptr;
  if (to == nullptr || PyArray_TYPE(from) == PyArray_TYPE(to) || PyArray_NDIM(from) > 2 ||
      !PyArray_IS_C_CONTIGUOUS(from) || PyArray_NDIM(to) == 0 || context().is_in_a_task ||
      !(PyArray_ISFLOAT(to) || PyArray_ISCOMPLEX(to)) ||
      PyArray_CanCastSafely(PyArray_TYPE(from), PyArray_TYPE(to)) == 0)
    return nullptr;
  return Object(PyObject_CallMethod(operand, "astype", "O", PyArray_DESCR(to)));
}

PyObject* enter_product(PyObject* ufunc, PyObject* const* values, size_t flagged_count, PyObject* names) {
  if (count_in(flagged_count) != 2 || names != nullptr ||
      std::max(elements_in(values[0]), elements_in(values[1])) < fewest_for_a_ufunc ||
      plain_array(values[0]) == nullptr || plain_array(values[1]) == nullptr)
    return original_vectorcall(ufunc, values, flagged_count, names);
  // NumPy converts on one core, which can take longer than the product.
  std::array operands{values[0], values[1]};
  Object converted;
  for (size_t index = 0; index < 2 && !converted; ++index) {
    converted = converted_for(values[index], values[1 - index]);
    if (PyErr_Occurred() != nullptr) return nullptr;
    if (converted) operands.at(index) = converted.get();
  }
  // Zeroing the result first would add a quarter to a product on a GPU.
  const bool before = std::exchange(context().fills_new_arrays, true);
  PyObject* product = original_vectorcall(ufunc, operands.data(), 2, nullptr);
  context().fills_new_arrays = before;
  return product;
}

}  // namespace

bool hook_ufunc(PyObject* object, PyObject* guard) {
  if (!Py_IS_TYPE(object, &PyUFunc_Type)) return false;
  const auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  Vectorcall* slot = vectorcall_of(object);
  const bool is_matmul = std::string_view(ufunc->name) == "matmul";
  if (slot == nullptr || (ufunc->core_enabled != 0 && !is_matmul) || ufunc->nargs > most_operands ||
      ufunc->nout > 2)
    return false;
  if (original_vectorcall == nullptr) original_vectorcall = *slot;
  if (*slot != original_vectorcall) return false;
  fewest_for_a_ufunc = least_size(fewest_elements);
  if (!is_matmul) guards[Py_NewRef(object)] = Py_XNewRef(guard);
  *slot = is_matmul ? enter_product : enter_ufunc;
  return true;
}

bool is_hooked(PyObject* ufunc) { return guards.contains(ufunc); }

bool needs_a_guard(PyObject* ufunc) { return guards.at(ufunc) != nullptr; }

PyObject* serve_outer(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", "", ""});
  if (!arguments) return call.original();
  const auto [object, left, right] = *arguments;
  const std::optional<OuterCall> outer =
      is_hooked(object) ? OuterCall::of(object, left, right) : std::nullopt;
  PyErr_Clear();
  return outer ? serve_ufunc(outer->call, call.original) : call.original();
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
    sweep.run(split, [bytes = bytes_of(*type)](const Pointers& data, const Axis& row) {
      select_row(data, row, bytes);
    });
    return sweep.results();
  };
  return race(*work, own, call.original);
}

}  // namespace shunt::numpy
