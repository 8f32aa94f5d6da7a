#include "frontends/numpy/statements/instructions.hpp"

#include <unordered_map>
#include <utility>

#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/functions/recorded_functions.hpp"
#include "frontends/numpy/statements/lines.hpp"
#include "frontends/numpy/statements/recording.hpp"
#include "frontends/numpy/statements/reused_temporaries.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

struct Operator {
  const char* ufunc;
  const char* method;
  int slot;
};

// In the interpreter's order. Those that work in place follow in the same.
constexpr Operator arithmetic[]{{"add", "__add__", Py_nb_add},
                                {"bitwise_and", "__and__", Py_nb_and},
                                {"floor_divide", "__floordiv__", Py_nb_floor_divide},
                                {"left_shift", "__lshift__", Py_nb_lshift},
                                {"matmul", "__matmul__", Py_nb_matrix_multiply},
                                {"multiply", "__mul__", Py_nb_multiply},
                                {"remainder", "__mod__", Py_nb_remainder},
                                {"bitwise_or", "__or__", Py_nb_or},
                                {"power", "__pow__", Py_nb_power},
                                {"right_shift", "__rshift__", Py_nb_rshift},
                                {"subtract", "__sub__", Py_nb_subtract},
                                {"divide", "__truediv__", Py_nb_true_divide},
                                {"bitwise_xor", "__xor__", Py_nb_xor}};
constexpr const char* comparisons[]{"less", "less_equal", "equal", "not_equal", "greater", "greater_equal"};

constexpr const char* reflected_comparisons[]{"greater",   "greater_equal", "equal",
                                              "not_equal", "less",          "less_equal"};

PyObject* core_module = nullptr;
bool squares_for_a_real_two = false;

/// Whatever the interpreter does with it gives the result.
struct StandIn {
  PyObject head;
  PyObject* result;
  PyObject* replaced;  ///< its destructor must run where it is heard of
};
PyTypeObject* stand_in_type = nullptr;

PyObject* give_result(PyObject* self) { return Py_NewRef(reinterpret_cast<StandIn*>(self)->result); }
int accept_assignment(PyObject* /*self*/, PyObject* /*key*/, PyObject* /*value*/) { return 0; }

void destroy_stand_in(PyObject* self) {
  const StandIn held = *reinterpret_cast<StandIn*>(self);
  PyObject_Free(self);
  Py_DECREF(reinterpret_cast<PyObject*>(stand_in_type));
  Py_XDECREF(held.result);
  Py_XDECREF(held.replaced);
}

PyUFuncObject* ufunc_named(const char* name) { return reinterpret_cast<PyUFuncObject*>(numpys(name)); }

bool is_a_scalar(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || Py_IS_TYPE(object, &PyDoubleArrType_Type);
}

// For a few exponents the operator calls another ufunc, and NumPy's versions differ in which those are.
std::optional<UfuncCall> power_call(PyObject* base, PyObject* exponent, PyObject* target) {
  const UfuncCall usual{ufunc_named("power"), {base, exponent, target}};
  if (!PyArray_CheckExact(base) || !is_a_number(exponent)) return usual;
  if (PyArray_CheckExact(exponent) || PyTypeNum_ISCOMPLEX(type_of(exponent))) return std::nullopt;
  const double value = PyFloat_AsDouble(exponent);
  if (value != -1 && value != 0 && value != 0.5 && value != 1 && value != 2) return usual;
  const bool is_inexact = PyArray_ISFLOAT(as_array(base)) || PyArray_ISCOMPLEX(as_array(base));
  const bool is_real = PyFloat_CheckExact(exponent) && is_inexact;
  if (value == 2 && ((PyLong_CheckExact(exponent) && !PyArray_ISBOOL(as_array(base))) ||
                     (is_real && squares_for_a_real_two)))
    return UfuncCall{ufunc_named("square"), {base, target}};
  if (value == 0.5 && is_real) return UfuncCall{ufunc_named("sqrt"), {base, target}};
  return value == 2 && is_real ? std::optional(usual) : std::nullopt;
}

Object record_arithmetic(const Operator& operation, bool is_in_place, const Stack& stack) {
  PyObject* left = stack[1];
  PyObject* right = stack[0];
  PyObject* target = is_in_place && PyArray_CheckExact(left) ? left : nullptr;
  if (operation.slot == Py_nb_matrix_multiply) {
    Arguments factors;
    return !is_in_place && factors.add(left) && factors.add(right) ? record_product(numpys("matmul"), factors)
                                                                   : nullptr;
  }
  if (operation.slot == Py_nb_power) {
    const std::optional<UfuncCall> call = power_call(left, right, target);
    return call ? record_ufunc(*call) : nullptr;
  }
  if (PyObject* reused = target == nullptr ? reused_operand(operation.slot, stack) : nullptr) {
    PyObject* other = reused == left ? right : left;
    const int type = PyArray_TYPE(as_array(reused));
    // For some operators, the result then does not fit, and NumPy raises.
    if (type == NPY_BOOL && has_word("floor_divide left_shift right_shift", operation.ufunc)) return nullptr;
    const bool has_another_name =
        !is_a_number(other) && type_of(other) != type && are_equivalent(type_of(other), type);
    if (has_another_name || would_lie_otherwise(as_array(reused), other)) target = reused;
    // The order of the factors changes the last bit of a complex product.
    if (reused == right && operation.slot == Py_nb_multiply && PyArray_ISCOMPLEX(as_array(right)))
      std::swap(left, right);
  }
  return record_ufunc({ufunc_named(operation.ufunc), {left, right, target}});
}

/// For an operator that C code applies to so many values.
Trust touch_operands(const Stack& stack, int count, bool is_in_place = false) {
  const auto is_numpys = [](PyObject* value) {
    return PyArray_CheckExact(value) || PyArray_IsScalar(value, Generic);
  };
  Reach reach(is_numpys(stack[0]) || is_numpys(stack[count - 1]) ? Reach::Code::any : Reach::Code::builtin);
  for (int depth = 0; depth < count; ++depth) {
    const bool is_written =
        stack.is_a_temporary(depth) || (is_in_place && depth == 1 && PyArray_CheckExact(stack[1]));
    is_written ? reach.write(stack[depth]) : reach.read(stack[depth]);
  }
  return reach.finish();
}

Verdict prepare_arithmetic(int argument, const Stack& stack, bool may_record) {
  PyObject* left = stack[1];
  PyObject* right = stack[0];
  if (is_a_scalar(left) && is_a_scalar(right)) return Trust::full;
  if (argument >= 2 * std::ssize(arithmetic)) return distrust();
  const Operator& operation = arithmetic[argument % std::ssize(arithmetic)];
  const bool is_in_place = argument >= std::ssize(arithmetic);
  if (PyArray_CheckExact(left) || PyArray_CheckExact(right)) {
    if (Object result = may_record ? record_arithmetic(operation, is_in_place, stack) : nullptr)
      return result;
    PyErr_Clear();
  }
  const auto only_lists = [](PyObject* side) {
    return PyTuple_CheckExact(side) || PyList_CheckExact(side) || PyLong_CheckExact(side);
  };
  if (only_lists(left) && only_lists(right)) return Trust::full;
  if (category_of(left) == Category::instance) {
    // If it declines, its return is a barrier.
    const Object method(PyObject_GetAttrString(reinterpret_cast<PyObject*>(Py_TYPE(left)), operation.method));
    PyErr_Clear();
    if (method && category_of(method.get()) == Category::function) return Trust::full;
  }
  if (category_of(right) == Category::instance && is_a_scalar(left) && is_weak(left)) return Trust::full;
  return touch_operands(stack, 2, is_in_place);
}

/// For an operator with no more to it than its ufunc.
Verdict prepare_plain_operator(const char* ufunc, const Stack& stack, int count, bool may_record,
                               bool swaps = false) {
  if (is_a_scalar(stack[0]) && is_a_scalar(stack[count - 1])) return Trust::full;
  if (may_record && (PyArray_CheckExact(stack[0]) || PyArray_CheckExact(stack[count - 1]))) {
    UfuncCall call{ufunc_named(ufunc), {stack[count - 1], count > 1 ? stack[0] : nullptr}};
    if (swaps) std::swap(call.operands[0], call.operands[1]);
    if (Object result = record_ufunc(call)) return result;
    PyErr_Clear();
  }
  return touch_operands(stack, count);
}

/// The limited API hides them.
std::span<PyObject*> bounds_of(PyObject* slice) { return {reinterpret_cast<PyObject**>(slice + 1), 3}; }

/// How many integers it has. Nothing unless it has only those, slices of those, None and an ellipsis.
std::optional<int> integers_in_a_basic(PyObject* key) {
  const auto is_whole = [](PyObject* each) {
    return PyLong_CheckExact(each) || PyArray_IsScalar(each, Integer);
  };
  int integers = 0;
  for (Py_ssize_t index = 0; index < (PyTuple_CheckExact(key) ? PyTuple_Size(key) : 1); ++index) {
    PyObject* item = PyTuple_CheckExact(key) ? PyTuple_GetItem(key, index) : key;
    if (PySlice_Check(item)) {
      if (!std::ranges::all_of(bounds_of(item),
                               [&](PyObject* bound) { return bound == Py_None || is_whole(bound); }))
        return std::nullopt;
    } else if (item != Py_None && item != Py_Ellipsis) {
      if (!is_whole(item)) return std::nullopt;
      ++integers;
    }
  }
  return integers;
}

/// Of `[indices, :]`, it gives the indices.
PyObject* without_whole_axes(PyObject* key, PyArrayObject* array) {
  if (!PyTuple_CheckExact(key) || PyTuple_Size(key) < 2) return key;
  PyObject* first = PyTuple_GetItem(key, 0);
  PyArrayObject* indices = plain_array(first);
  const int taken = indices != nullptr && PyArray_ISBOOL(indices) ? PyArray_NDIM(indices) : 1;
  if (indices == nullptr || taken + PyTuple_Size(key) - 1 > PyArray_NDIM(array)) return key;
  for (Py_ssize_t index = 1; index < PyTuple_Size(key); ++index) {
    PyObject* item = PyTuple_GetItem(key, index);
    if (!PySlice_Check(item) || std::ranges::count(bounds_of(item), Py_None) < 3) return key;
  }
  return first;
}

bool selects_an_element(PyObject* array, PyObject* key, int integers) {
  return integers == PyArray_NDIM(as_array(array)) &&
         integers == (PyTuple_CheckExact(key) ? PyTuple_Size(key) : 1);
}

/// Null if the index is out of range.
Object view_at(PyObject* array, PyObject* key, int integers) {
  Object whole_key = shared(key);
  if (selects_an_element(array, key, integers)) {
    const Object items = PyTuple_CheckExact(key) ? shared(key) : Object(PyTuple_Pack(1, key));
    whole_key.reset(PySequence_Concat(items.get(), Object(PyTuple_Pack(1, Py_Ellipsis)).get()));
  }
  Object view(whole_key ? PyObject_GetItem(array, whole_key.get()) : nullptr);
  PyErr_Clear();
  return view;
}

Trust prepare_item_of_another(PyObject* container, PyObject* key, PyObject* value) {
  const Category category = category_of(container);
  if (category == Category::instance) return Trust::full;
  Reach reach(category == Category::flat ? Reach::Code::any : Reach::Code::builtin);
  if (category != Category::container) reach.read(container).read(value);
  if (PyDict_Check(container) && full_name_of(c_base_of(Py_TYPE(container))) == "collections.defaultdict")
    reach.read(Object(PyObject_GetAttrString(container, "default_factory")).get());
  if (value != nullptr && PySlice_Check(key)) reach.iterate(value);
  return reach.read(key).finish_and_pass_on();
}

Verdict prepare_subscript(PyObject* container, PyObject* key, bool may_record) {
  if (!PyArray_CheckExact(container)) {
    return PyLong_CheckExact(key) && PyList_CheckExact(container)
               ? Trust::full
               : prepare_item_of_another(container, key, nullptr);
  }
  const std::optional<int> integers = integers_in_a_basic(key);
  if (!integers) {
    key = without_whole_axes(key, as_array(container));
    std::array ways{record_take, compute_indexed};
    // The first checks the indices on the host, and would have to fetch them.
    if (is_worth_recording(0, {&key, 1})) std::ranges::reverse(ways);
    for (const auto way : ways) {
      if (Object result = may_record ? way(container, key) : nullptr) return result;
      PyErr_Clear();
    }
    return Reach().read(container).read(key).finish();
  }
  const Allocation* memory =
      selects_an_element(container, key, *integers) ? allocation_of(as_array(container)) : nullptr;
  if (memory == nullptr || (!memory->is_written && memory->is_on_host)) return Trust::full;
  if (const Object element = view_at(container, key, *integers)) before_reading(as_array(element));
  return Trust::full;
}

Verdict prepare_assignment(PyObject* container, PyObject* key, PyObject* value, bool may_record) {
  if (!PyArray_CheckExact(container)) return prepare_item_of_another(container, key, value);
  if (may_record && recordable(container) != nullptr) {
    const std::optional<int> integers = integers_in_a_basic(key);
    const bool is_one = integers && selects_an_element(container, key, *integers);
    const bool may_gain = !is_one || (is_a_number(value) && is_worth_recording(1, {}, as_array(container)));
    const Object target = integers && may_gain ? view_at(container, key, *integers) : nullptr;
    if (target ? record_assignment(as_array(target), value)
               : !integers && record_masked_assignment(as_array(container), key, value))
      return shared(Py_None);
    PyErr_Clear();
    if (target && size_of(as_array(target)) == 0) return Reach().read(value).finish();
    if (!integers) key = without_whole_axes(key, as_array(container));
    if (!integers && compute_assignment(as_array(container), key, value)) return shared(Py_None);
    PyErr_Clear();
  }
  return Reach().write(container).read(key).read(value).finish();
}

Trust prepare_attribute(PyObject* owner) {
  if (PyArray_CheckExact(owner) || PyModule_Check(owner) || category_of(owner) != Category::unknown)
    return Trust::full;
  // Their attributes are names, shapes and other functions.
  const std::string_view type = full_name_of(Py_TYPE(owner));
  return PyCFunction_Check(owner) ||
                 has_word("numpy._ArrayFunctionDispatcher uarray._Function numpy.broadcast", type)
             ? Trust::full
             : distrust();
}

Trust prepare_attribute_assignment(PyObject* owner, PyObject* value) {
  if (PyArray_CheckExact(owner)) return Reach().write(owner).read(value).finish();
  // It may be `sys.stderr`, or what shows warnings.
  if (PyModule_Check(owner)) interrupt(), forget_error_state();
  return prepare_attribute(owner);
}

/// Below the values lie a function and its first argument, or a function and null in either order.
Verdict prepare_call_at(int values, FunctionRef<bool(Arguments&)> add_values, Stack& stack, bool may_record,
                        int& depth) {
  depth = stack[values + 1] != nullptr ? values + 1 : values;
  return prepare_call(stack[depth], depth > values ? stack[values] : nullptr, add_values, may_record);
}

Verdict prepare_any_call(const Instruction& instruction, Stack& stack, bool may_record, int& depth) {
  const int count = instruction.argument;
  if (instruction.action == Action::unpacking_call) {
    PyObject* keywords = count > 0 ? stack[0] : nullptr;
    const bool is_a_list = PyList_CheckExact(stack[count]);
    const Object values = is_a_list ? Object(PyList_AsTuple(stack[count])) : shared(stack[count]);

    if (!values || Reach().iterate(values.get()).finish_and_pass_on() != Trust::full) return distrust();
    const auto add = [&](Arguments& arguments) {
      return PyTuple_CheckExact(values.get()) && (keywords == nullptr || PyDict_CheckExact(keywords)) &&
             arguments.add(values.get(), keywords);
    };
    return prepare_call_at(count + 1, add, stack, may_record, depth);
  }
  const int above = instruction.action == Action::call_with_names ? 1 : 0;
  const auto add = [&](Arguments& arguments) {
    PyObject* names = above > 0 ? stack[0] : instruction.names;
    std::array<PyObject*, Arguments::most_arguments> values{};
    if (count > std::ssize(values)) return false;
    for (int index = 0; index < count; ++index)
      values[static_cast<size_t>(index)] = stack[above + count - 1 - index];
    return arguments.add(values.data(), count - (names != nullptr ? PyTuple_Size(names) : 0), names);
  };
  return prepare_call_at(count + above, add, stack, may_record, depth);
}

/// `depth` becomes that of the value whose code the instruction calls.
Verdict verdict_on(const Instruction& instruction, Stack& stack, bool may_record, int& depth) {
  const int argument = instruction.argument;
  const char*& cause = position().cause;
  cause = "an operator";
  depth = 1;
  switch (instruction.action) {
    case Action::harmless: return Trust::full;
    case Action::arithmetic: return prepare_arithmetic(argument, stack, may_record);
    case Action::comparison: {
      // Python's own numbers leave it to the other side.
      const bool swaps = is_weak(stack[1]) || PyBool_Check(stack[1]);
      return prepare_plain_operator((swaps ? reflected_comparisons : comparisons)[argument], stack, 2,
                                    may_record, swaps);
    }
    case Action::negation: return depth = 0, prepare_plain_operator("negative", stack, 1, may_record);
    case Action::inversion: return depth = 0, prepare_plain_operator("invert", stack, 1, may_record);
    case Action::truth: {
      const Category category = category_of(stack[0]);
      return category == Category::array || category == Category::unknown ? touch_operands(stack, 1)
                                                                          : Trust::inspects;
    }
    case Action::reading: return touch_operands(stack, argument);
    case Action::membership:
      return PyDict_Check(stack[0]) || PyAnySet_Check(stack[0]) ? Trust::inspects : touch_operands(stack, 2);
    case Action::subscript: return cause = "indexing", prepare_subscript(stack[1], stack[0], may_record);
    case Action::deletion: return prepare_subscript(stack[1], stack[0], false);
    case Action::assignment:
      return cause = "an assignment", prepare_assignment(stack[1], stack[0], stack[2], may_record);
    case Action::slice:
    case Action::slice_assignment: {
      const Object key(PySlice_New(stack[1], stack[0], nullptr));
      cause = "a slice";
      depth = 2;
      if (!key) return distrust();
      return instruction.action == Action::slice
                 ? prepare_subscript(stack[2], key.get(), may_record)
                 : prepare_assignment(stack[2], key.get(), stack[3], may_record);
    }
    case Action::attribute:
      return cause = full_name_of(Py_TYPE(stack[0])).data(), prepare_attribute(stack[0]);
    case Action::attribute_assignment:
      return cause = "an attribute",
             prepare_attribute_assignment(stack[0], argument > 1 ? stack[1] : nullptr);
    case Action::iteration: return cause = "iteration", Reach().iterate(stack[argument]).finish_and_pass_on();
    case Action::call:
    case Action::call_with_names:
    case Action::unpacking_call: return prepare_any_call(instruction, stack, may_record, depth);
    case Action::unknown: break;
  }
  return cause = "a rare construct", distrust();
}

}  // namespace

PyObject* numpys(const char* name) {
  // The names are literals, or those of ufuncs.
  static auto& known = *new std::unordered_map<const char*, PyObject*>;
  PyObject*& found = known[name];
  if (found == nullptr) found = PyObject_GetAttrString(core_module, name);
  if (found == nullptr) PyErr_Clear();
  return found;
}

bool prepare_operators(PyObject* core, bool squares_for_two) {
  core_module = Py_NewRef(core);
  squares_for_a_real_two = squares_for_two;
  std::vector<PyType_Slot> slots{{Py_tp_dealloc, reinterpret_cast<void*>(destroy_stand_in)},
                                 {Py_mp_ass_subscript, reinterpret_cast<void*>(accept_assignment)}};
  const auto give_for = [&](int slot) { slots.push_back({slot, reinterpret_cast<void*>(give_result)}); };
  for (const Operator& operation : arithmetic) give_for(operation.slot);
  for (const int slot : {Py_nb_negative, Py_nb_invert, Py_tp_richcompare, Py_mp_subscript, Py_tp_call})
    give_for(slot);
  slots.push_back({});
  PyType_Spec description{"_shunt_numpy.StandIn", sizeof(StandIn), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          slots.data()};
  stand_in_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&description));
  return stand_in_type != nullptr;
}

Verdict prepare_instruction(const Instruction& instruction, Stack stack, bool may_record) {
  int depth = 0;
  Verdict verdict = verdict_on(instruction, stack, may_record, depth);
  if (verdict.other_function) stack.replace(depth, std::move(verdict.other_function));
  if (!verdict.result) return verdict;
  auto* stand_in = PyObject_New(StandIn, stand_in_type);
  if (stand_in == nullptr) return verdict;
  stand_in->result = verdict.result.release();
  stand_in->replaced = stack.replace(depth, Object(&stand_in->head)).release();
  return verdict;
}

}  // namespace shunt::numpy
