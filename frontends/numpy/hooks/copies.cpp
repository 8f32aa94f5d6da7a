// Copies, casts, fills and assignments to slices.
#include <algorithm>
#include <cfenv>
#include <vector>

#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/hooks/sweep.hpp"

namespace shunt::numpy {
namespace {

Work work_of_a_copy(PyArrayObject* model, int type, PyObject* source) {
  PyArrayObject* array = plain_array(source);
  const bool casts = array != nullptr && !are_equivalent(PyArray_TYPE(array), type);
  Work work{casts ? "astype" : "copy", type, static_cast<double>(size_of(model)),
            0.06e-9 * static_cast<double>(bytes_of(type))};
  work.tell_apart_by(static_cast<uint64_t>(type));
  work.tell_apart_by_layout(model);
  if (array != nullptr) work.tell_apart_by_layout(array);
  return work;
}

/// They do not overlap. If a cast raises a flag, the original is to make it again: it then warns, and has its
/// own way with numbers that an integer cannot hold.
bool copy_into(PyArrayObject* target, PyObject* source, const Split& split) {
  Sweep sweep;
  if (!sweep.add_input(source, PyArray_TYPE(target)) ||
      !sweep.add_output(as_object(target), PyArray_TYPE(target)) || !sweep.prepare())
    return false;
  return sweep.copy(split) == 0;
}

/// `finish` makes the result of the copy.
PyObject* copy_of(
    const Call& call, PyArrayObject* source, int type, NPY_ORDER order,
    FunctionRef<Object(Object)> finish = +[](Object copy) { return copy; }) {
  Work work = work_of_a_copy(source, type, as_object(source));
  work.tell_apart_by(static_cast<uint64_t>(order) + 1);
  const auto own = [&](const Split& split) -> Object {
    Py_INCREF(reinterpret_cast<PyObject*>(dtype_of(type)));
    Object copy(PyArray_NewLikeArray(source, order, dtype_of(type), 0));
    return copy && copy_into(as_array(copy), as_object(source), split) ? finish(std::move(copy)) : nullptr;
  };
  return race(work, own, call.original);
}

std::optional<bool> flag_in(PyObject* argument, bool usual) {
  return argument == nullptr      ? usual
         : PyBool_Check(argument) ? std::optional(argument == Py_True)
                                  : std::nullopt;
}

/// The original is left to give an array that needs no copy.
PyObject* converted(const Call& call, PyObject* given, PyObject* dtype, std::optional<NPY_ORDER> order,
                    std::optional<bool> always_copies) {
  PyArrayObject* array = plain_array(given);
  if (array == nullptr || !order || !always_copies) return call.original();
  const std::optional<int> type = is_absent(dtype) ? PyArray_TYPE(array) : plain_type_in(dtype);
  const bool is_in_order =
      order == NPY_KEEPORDER ||
      PyArray_CHKFLAGS(array, order == NPY_CORDER ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS) != 0;
  if (!type || (!*always_copies && is_in_order && are_equivalent(*type, PyArray_TYPE(array))))
    return call.original();
  return copy_of(call, array, *type, *order);
}

PyObject* in_order(const Call& call, NPY_ORDER order) {
  const auto arguments = call.bind({"a", "dtype"});
  return arguments ? converted(call, arguments->front(), arguments->back(), order, false) : call.original();
}

}  // namespace

std::optional<NPY_ORDER> order_in(PyObject* argument, NPY_ORDER usual) {
  if (is_absent(argument)) return usual;
  for (const auto& [letter, order] :
       {std::pair("C", NPY_CORDER), {"F", NPY_FORTRANORDER}, {"K", NPY_KEEPORDER}}) {
    if (equals(argument, letter)) return order;
  }
  return std::nullopt;
}

bool reshapes_without_a_copy(PyArrayObject* array, const std::vector<npy_intp>& shape) {
  std::vector<npy_intp> boundaries{1};
  for (size_t axis = shape.size(); axis-- > 0;) boundaries.push_back(boundaries.back() * shape[axis]);
  npy_intp inside = 1;
  npy_intp next_stride = 0;
  for (int axis = PyArray_NDIM(array) - 1; axis >= 0; --axis) {
    if (PyArray_DIM(array, axis) == 1) continue;
    if (PyArray_STRIDE(array, axis) != next_stride && std::ranges::count(boundaries, inside) == 0)
      return false;
    inside *= PyArray_DIM(array, axis);
    next_stride = PyArray_DIM(array, axis) * PyArray_STRIDE(array, axis);
  }
  return true;
}

std::optional<std::vector<npy_intp>> shape_in(std::span<PyObject* const> arguments, npy_intp size) {
  const bool is_listed =
      arguments.size() == 1 && (PyTuple_CheckExact(arguments[0]) || PyList_CheckExact(arguments[0]));
  std::vector<npy_intp> shape;
  npy_intp known = 1;
  for (Py_ssize_t axis = 0; axis < (is_listed ? PySequence_Size(arguments[0]) : std::ssize(arguments));
       ++axis) {
    PyObject* length =
        is_listed ? borrowed(PySequence_GetItem(arguments[0], axis)) : arguments[static_cast<size_t>(axis)];
    int overflow = 0;
    const bool is_whole = PyLong_CheckExact(length) || PyArray_IsScalar(length, Integer);
    shape.push_back(is_whole ? PyLong_AsLongAndOverflow(length, &overflow) : 0);
    if (overflow != 0 ||
        (shape.back() != -1 && (shape.back() < 1 || __builtin_mul_overflow(known, shape.back(), &known))))
      return std::nullopt;
  }
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) known *= (*unknown = size / known);
  return known == size && std::ranges::count(shape, -1) == 0 ? std::optional(shape) : std::nullopt;
}

PyObject* serve_copy(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", "order"});
  return arguments
             ? converted(call, arguments->front(), nullptr, order_in(arguments->back(), NPY_CORDER), true)
             : call.original();
}

PyObject* serve_astype(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", "dtype", "order", "casting", "subok", "copy"});
  if (!arguments) return call.original();
  const auto [array, dtype, order, casting, subok, copy] = *arguments;
  if (is_absent(dtype) || (casting != nullptr && !equals(casting, "unsafe")) || !flag_in(subok, true))
    return call.original();
  return converted(call, array, dtype, order_in(order, NPY_KEEPORDER), flag_in(copy, true));
}

PyObject* serve_array(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"object", "dtype", "copy", "order", "subok", "ndmin"}, 2);
  if (!arguments) return call.original();
  const auto [array, dtype, copy, order, subok, ndmin] = *arguments;
  if (plain_array(array) == nullptr || !flag_in(subok, true) || (copy != nullptr && copy != Py_True) ||
      (ndmin != nullptr && !axis_in(ndmin, PyArray_NDIM(as_array(array)) + 1)))
    return call.original();
  return converted(call, array, dtype, order_in(order, NPY_KEEPORDER), true);
}

PyObject* serve_asarray(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"a", "dtype", "order"});
  if (!arguments) return call.original();
  const auto [array, dtype, order] = *arguments;
  return converted(call, array, dtype, order_in(order, NPY_KEEPORDER), false);
}

PyObject* serve_ascontiguousarray(const Call& call, npy_intp /*size*/) { return in_order(call, NPY_CORDER); }
PyObject* serve_asfortranarray(const Call& call, npy_intp /*size*/) {
  return in_order(call, NPY_FORTRANORDER);
}

PyObject* serve_flatten(const Call& call, npy_intp size) {
  const auto arguments = call.bind({"", "order"});
  PyArrayObject* array = arguments && order_in(arguments->back(), NPY_CORDER) == NPY_CORDER
                             ? plain_array(arguments->front())
                             : nullptr;
  if (array == nullptr) return call.original();
  const auto own = [&](const Split& split) -> Object {
    Object flat = new_array(PyArray_TYPE(array), {&size, 1});
    PyArray_Dims shape{PyArray_DIMS(array), PyArray_NDIM(array)};
    const Object view(flat ? PyArray_Newshape(as_array(flat), &shape, NPY_CORDER) : nullptr);
    return view && copy_into(as_array(view), as_object(array), split) ? std::move(flat) : nullptr;
  };
  return race(work_of_a_copy(array, PyArray_TYPE(array), nullptr), own, call.original);
}

PyObject* serve_ravel(const Call& call, npy_intp size) {
  return PyArray_IS_C_CONTIGUOUS(as_array(call.values().front())) ? call.original()
                                                                  : serve_flatten(call, size);
}

PyObject* serve_reshape(const Call& call, npy_intp size) {
  std::span<PyObject* const> lengths = call.values().subspan(1);
  PyArrayObject* array = plain_array(call.values().front());
  if (array == nullptr || PyArray_IS_C_CONTIGUOUS(array)) return call.original();
  if (call.has_keywords()) {
    const auto arguments = call.bind({"", "", "order"}, 2);
    if (!arguments || !equals(arguments->back(), "C")) return call.original();
    lengths = lengths.first(lengths.size() - 1);
  }
  std::optional<std::vector<npy_intp>> shape = shape_in(lengths, size);
  if (!shape || shape->size() > Grid::most_axes || reshapes_without_a_copy(array, *shape))
    return call.original();
  PyArray_Dims dimensions{shape->data(), static_cast<int>(shape->size())};
  return copy_of(call, array, PyArray_TYPE(array), NPY_CORDER, [&](Object copy) {
    return Object(PyArray_Newshape(as_array(copy), &dimensions, NPY_CORDER));
  });
}

PyObject* assign(PyArrayObject* target, PyObject* value, FunctionRef<PyObject*()> original) {
  PyArrayObject* array = plain_array(value);
  if (target == nullptr || size_of(target) < least_size(fewest_elements) || value == nullptr ||
      (array != nullptr ? may_overlap(target, array) : !is_a_number(value)))
    return original();
  return race(
      work_of_a_copy(target, PyArray_TYPE(target), value),
      [&](const Split& split) { return copy_into(target, value, split) ? shared(Py_None) : nullptr; },
      original);
}

PyObject* serve_copyto(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"dst", "src", "casting"});
  if (!arguments) return call.original();
  const auto [given, value, casting] = *arguments;
  PyArrayObject* target = plain_array(given);
  const bool is_allowed = casting != nullptr
                              ? equals(casting, "unsafe")
                              : target != nullptr && plain_array(value) != nullptr &&
                                    PyArray_CanCastTypeTo(PyArray_DESCR(as_array(value)),
                                                          PyArray_DESCR(target), NPY_SAME_KIND_CASTING) != 0;
  return is_allowed ? assign(target, value, call.original) : call.original();
}

PyObject* serve_fill(const Call& call, npy_intp /*size*/) {
  const auto arguments = call.bind({"", ""});
  if (!arguments || arguments->back() == nullptr || !is_a_number(arguments->back())) return call.original();
  return assign(plain_array(arguments->front()), arguments->back(), call.original);
}

}  // namespace shunt::numpy
