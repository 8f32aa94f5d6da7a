#include "frontends/python/array_object.hpp"

#include "frontends/array/bridge.hpp"
#include "frontends/python/waiting.hpp"

namespace shunt::python {
namespace {

using detail::Window;

struct View {
  Object base;
  Window window;
};

struct Contents {
  /// A view has one only once it has been read, so that it keeps what it read as any array does.
  Array value;
  uint64_t writes = 0;  ///< to it; for a view, to its base before that read
  std::unique_ptr<View> view;
};

struct ArrayObject {
  PyObject head;
  Contents contents;
};

Contents& contents_of(PyObject* array) { return reinterpret_cast<ArrayObject*>(array)->contents; }
PyObject* base_of(PyObject* array) {
  return contents_of(array).view ? contents_of(array).view->base.get() : array;
}

const Shape& shape_of(PyObject* array) {
  const Contents& contents = contents_of(array);
  return contents.view ? contents.view->window.shape : contents.value.shape();
}

/// As in NumPy, a number that came from an index or a reduction is a value, unlike an array with no axes.
bool is_an_element(PyObject* array) { return !contents_of(array).view && shape_of(array).empty(); }

Window window_of(PyObject* array) {
  return contents_of(array).view ? contents_of(array).view->window : Window::whole(shape_of(array));
}

Object new_array(Contents contents) {
  Object array = owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(package().array_type), 0));
  std::construct_at(&contents_of(array.get()), std::move(contents));
  return array;
}

Object view_of(PyObject* array, Window window) {
  return new_array({.view = std::make_unique<View>(View{shared(base_of(array)), std::move(window)})});
}

void deallocate(PyObject* array) {
  PyTypeObject* type = Py_TYPE(array);
  std::destroy_at(&contents_of(array));
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(array);
  Py_DecRef(reinterpret_cast<PyObject*>(type));
  release_what_is_due();
}

// Another thread may write to the array while this one waits, and neither write may be lost.
template <class NewPart>
void write(PyObject* array, const Window& window, const NewPart& new_part) {
  Contents& base = contents_of(base_of(array));
  while (true) {
    const uint64_t writes = base.writes;
    const Argument part = new_part();
    Array after = detail::updated_through(Array(base.value), window, part);
    if (base.writes != writes) continue;
    base.value = std::move(after);
    ++base.writes;
    return;
  }
}

bool is_an_operand(PyObject* object) {
  return is_an_array(object) || PyFloat_Check(object) || PyLong_Check(object) || PyComplex_Check(object) ||
         PyList_Check(object) || PyTuple_Check(object) ||
         (PyObject_CheckBuffer(object) != 0 && !PyBytes_Check(object));
}

// As in NumPy, the integers in a list must fit, and so must one of NumPy's own that goes into a signed type.
Argument value_to_assign(PyObject* array, PyObject* value) {
  Argument given = operands_in(array, value).second;
  if (is_an_array(value) || PyLong_Check(value) || PyFloat_Check(value)) return given;
  const DType dtype = whole_value_of(array).dtype();
  const Array x = detail::as_an_array(given);
  const bool is_listed = PyList_Check(value) || PyTuple_Check(value);
  const bool is_narrowed =
      PyIndex_Check(value) != 0 && PySequence_Check(value) == 0 && name_of(dtype)[0] == 'i';
  const auto is_integer = [](DType type) {
    return type != boolean && !is_floating(type) && !is_complex(type);
  };
  if (!is_integer(dtype) || !is_integer(x.dtype()) || (!is_listed && !is_narrowed)) return given;
  const Object values = owned(Py_BuildValue("(N)", is_listed ? Py_NewRef(value) : PyNumber_Index(value)));
  const Object keywords = owned(Py_BuildValue("{sO}", "dtype", to_python(dtype).get()));
  return value_of(owned(PyObject_Call(package().asarray, values.get(), keywords.get())).get());
}

using Binary = Array (*)(const Argument&, const Argument&);

Array product_of_matrices(const Argument& x, const Argument& y) {
  return matmul(detail::as_an_array(x), detail::as_an_array(y));
}

PyObject* apply(Binary function, PyObject* x, PyObject* y) {
  if (!is_an_operand(x) || !is_an_operand(y)) return Py_NewRef(Py_NotImplemented);
  return guarded([&] { return to_python(std::apply(function, operands_in(x, y))); });
}

template <Binary Function>
PyObject* binary(PyObject* x, PyObject* y) {
  return apply(Function, x, y);
}

template <Binary Function>
PyObject* in_place(PyObject* x, PyObject* y) {
  if (!is_an_operand(y) || is_an_element(x)) return Py_NewRef(Py_NotImplemented);
  return guarded([&] {
    write(x, window_of(x), [&] {
      Array result = std::apply(Function, operands_in(x, y));
      if (result.shape() != shape_of(x)) {
        throw Error("an operator in place cannot change the shape " + to_string(shape_of(x)) + " to " +
                    to_string(result.shape()));
      }
      return result;
    });
    return shared(x);
  });
}

template <binaryfunc Function>
PyObject* without_a_modulus(PyObject* x, PyObject* y, PyObject* modulus) {
  return modulus == Py_None ? Function(x, y) : Py_NewRef(Py_NotImplemented);
}

template <Array (*Function)(const Array&)>
PyObject* unary(PyObject* x) {
  return guarded([&] { return to_python(Function(value_of(x))); });
}

PyObject* compare(PyObject* x, PyObject* y, int which) {
  constexpr std::array<Binary, 6> from_py_lt{less, less_equal, equal, not_equal, greater, greater_equal};
  return apply(from_py_lt.at(static_cast<size_t>(which)), x, y);
}

/// Nothing if it has an array in it, or anything else that gives no view.
std::optional<Indices> basic_indices_in(PyObject* key) {
  const bool is_a_tuple = PyTuple_Check(key);
  Indices indices(std::vector<Index>{});
  for (Py_ssize_t i = 0; i < (is_a_tuple ? PyTuple_Size(key) : 1); ++i) {
    PyObject* item = is_a_tuple ? PyTuple_GetItem(key, i) : key;
    if (PySlice_Check(item)) {
      std::array<Py_ssize_t, 3> parts{};
      if (PySlice_Unpack(item, parts.data(), &parts[1], &parts[2]) != 0) throw Raised{};
      indices.emplace_back(Slice{parts[0], parts[1], parts[2]});
    } else if (PyLong_CheckExact(item)) {
      indices.emplace_back(PyNumber_AsSsize_t(item, nullptr));
    } else if (item == Py_None || item == Py_Ellipsis) {
      indices.push_back(item == Py_None ? Index(newaxis) : Index(ellipsis));
    } else {
      return std::nullopt;
    }
  }
  return indices;
}

bool has_an_ellipsis(PyObject* key) {
  return key == Py_Ellipsis || (PyTuple_Check(key) && PySequence_Contains(key, Py_Ellipsis) == 1);
}

PyObject* get_item(PyObject* array, PyObject* key) {
  return guarded([&] {
    const std::optional<Indices> indices = basic_indices_in(key);
    if (!indices) return owned(PyObject_CallMethod(array, "_take", "(O)", key));
    Window window = detail::select(window_of(array), *indices);
    // As in NumPy, one element is a value, so that `a[0], a[1] = a[1], a[0]` swaps.
    if (window.shape.empty() && !has_an_ellipsis(key))
      return to_python(detail::seen_through(whole_value_of(array), window));
    return view_of(array, std::move(window));
  });
}

int set_item(PyObject* array, PyObject* key, PyObject* value) {
  const Object done(guarded([&] {
    if (value == nullptr) raise(PyExc_TypeError, "an array's elements cannot be deleted");
    const std::optional<Indices> indices = basic_indices_in(key);
    if (!indices) return owned(PyObject_CallMethod(array, "_put", "OO", key, value));
    const Window window = detail::select(window_of(array), *indices);
    // `x[i] += y` ends by assigning the part to itself.
    if (!is_an_array(value) || base_of(value) != base_of(array) || window_of(value) != window)
      write(array, window, [&] { return value_to_assign(array, value); });
    return shared(Py_None);
  }));
  return done ? 0 : -1;
}

/// The strides with which the window's elements have that shape, if there are any. It is not empty.
std::optional<std::vector<int64_t>> strides_for(const Window& window, const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  size_t unused = window.shape.size();
  int64_t stride = 1;
  int64_t left = 1;  // of the old axes that have been joined, in steps of `stride`
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      --unused;
      if (left == 1) stride = window.strides[unused];
      if (window.shape[unused] > 1 && window.strides[unused] != stride * left) return std::nullopt;
      left *= window.shape[unused];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

template <class Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

}  // namespace

bool is_an_array(PyObject* object) {
  return reinterpret_cast<PyObject*>(Py_TYPE(object)) == package().array_type;
}

Array whole_value_of(PyObject* array) { return contents_of(base_of(array)).value; }

Array value_of(PyObject* array) {
  const Contents& contents = contents_of(array);
  if (!contents.view) return contents.value;
  const Contents& base = contents_of(base_of(array));
  return detail::holds_an_array(contents.value) && contents.writes == base.writes
             ? contents.value
             : detail::seen_through(Array(base.value), contents.view->window);
}

Array value_to_read(PyObject* array) {
  if (!is_an_array(array)) return array_in(array);
  const uint64_t writes = contents_of(base_of(array)).writes;
  Array value = value_of(array);
  if (Contents& contents = contents_of(array); contents.view) {
    contents.value = value;
    contents.writes = writes;
  }
  return value;
}

void update_at(PyObject* array, const std::vector<Array>& indices, PyObject* value, bool waits) {
  write(array, window_of(array), [&] {
    const auto updated = [x = value_of(array), indices, given = value_to_assign(array, value)] {
      return shunt::update_at(x, indices, given);
    };
    return waits ? result_of(updated) : updated();
  });
}

Object to_python(Array value) { return new_array({std::move(value)}); }

Object reshaped(PyObject* array, const Shape& shape, bool may_copy) {
  Array value = reshape(value_of(array), shape);
  const Window old = window_of(array);
  std::optional<std::vector<int64_t>> strides =
      value.size() > 0 ? strides_for(old, value.shape()) : Window::whole(value.shape()).strides;
  if (!strides) return may_copy ? to_python(std::move(value)) : shared(Py_None);
  return view_of(array, {value.shape(), std::move(*strides), old.offset});
}

Object permuted(PyObject* array, const Shape& axes) {
  const Window old = window_of(array);
  Window window{permute_dims(value_of(array), axes).shape(), {}, old.offset};
  for (const int64_t axis : axes)
    window.strides.push_back(old.strides[axis < 0 ? axis + std::ssize(axes) : axis]);
  return view_of(array, std::move(window));
}

Object make_array_type() {
  static std::array<PyGetSetDef, 4> members{
      {{"shape", [](PyObject* x, void*) { return guarded([&] { return to_python(shape_of(x)); }); }, nullptr,
        "The extent of each axis."},
       {"dtype",
        [](PyObject* x, void*) { return guarded([&] { return to_python(whole_value_of(x).dtype()); }); },
        nullptr, "The type of the elements."},
       {"_is_an_element", [](PyObject* x, void*) { return PyBool_FromLong(is_an_element(x) ? 1 : 0); }},
       {}}};
  std::vector slots{slot(Py_tp_dealloc, deallocate),
                    slot(Py_tp_richcompare, compare),
                    slot(Py_mp_subscript, get_item),
                    slot(Py_mp_ass_subscript, set_item),
                    slot(Py_nb_negative, unary<negative>),
                    slot(Py_nb_positive, unary<positive>),
                    slot(Py_nb_absolute, unary<abs>),
                    slot(Py_nb_invert, unary<bitwise_invert>),
                    slot(Py_nb_power, without_a_modulus<binary<pow>>),
                    slot(Py_nb_inplace_power, without_a_modulus<in_place<pow>>),
                    slot(Py_tp_getset, members.data())};
#define SHUNT_OPERATOR(name, function) \
  slots.insert(slots.end(),            \
               {slot(Py_nb_##name, binary<function>), slot(Py_nb_inplace_##name, in_place<function>)})
  SHUNT_OPERATOR(add, add);
  SHUNT_OPERATOR(subtract, subtract);
  SHUNT_OPERATOR(multiply, multiply);
  SHUNT_OPERATOR(true_divide, divide);
  SHUNT_OPERATOR(floor_divide, floor_divide);
  SHUNT_OPERATOR(remainder, remainder);
  SHUNT_OPERATOR(and, bitwise_and);
  SHUNT_OPERATOR(or, bitwise_or);
  SHUNT_OPERATOR(xor, bitwise_xor);
  SHUNT_OPERATOR(lshift, bitwise_left_shift);
  SHUNT_OPERATOR(rshift, bitwise_right_shift);
  SHUNT_OPERATOR(matrix_multiply, product_of_matrices);
#undef SHUNT_OPERATOR
  slots.push_back({});
  PyType_Spec spec{"shunt._native.Operators", sizeof(ArrayObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  return owned(PyType_FromSpec(&spec));
}

}  // namespace shunt::python
