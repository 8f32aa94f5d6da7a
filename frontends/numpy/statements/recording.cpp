#include "frontends/numpy/statements/recording.hpp"

#include <cstring>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "frontends/numpy/hooks/casts.hpp"
#include "frontends/numpy/hooks/handlers.hpp"
#include "frontends/numpy/statements/error_state.hpp"
#include "frontends/numpy/statements/host/schedule.hpp"
#include "frontends/numpy/statements/words.hpp"

namespace shunt::numpy {
namespace {

using Kind = Statement::Kind;
using Inputs = std::span<PyObject* const>;

/// For one element, in additions.
double work_of(PyUFuncObject* ufunc) {
  static auto& known = *new std::unordered_map<PyUFuncObject*, double>;
  double& work = known[ufunc];
  if (work > 0) return work;
  constexpr std::string_view cheap =
      "absolute add bitwise_* ceil clip conjugate equal floor greater* invert is* left_shift less* logical_* "
      "maximum minimum multiply negative not_equal positive right_shift rint sign square subtract trunc";
  return work = has_word(cheap, ufunc->name) ? 1 : has_word("divide reciprocal sqrt", ufunc->name) ? 3 : 20;
}

bool is_an_array(PyObject* object) {
  return PyArray_CheckExact(object) && PyArray_NDIM(as_array(object)) > 0;
}

/// Nothing unless each is recordable or a number, and they broadcast.
std::optional<Extents> broadcast_shape_of(Inputs operands) {
  Extents shape;
  for (PyObject* operand : operands) {
    if (operand == nullptr || is_a_number(operand)) continue;
    if (recordable(operand) == nullptr) return std::nullopt;
    while (shape.rank < PyArray_NDIM(as_array(operand))) shape.push_back(1);
  }
  for (PyObject* operand : operands) {
    for (int axis = 0; operand != nullptr && is_an_array(operand) && axis < PyArray_NDIM(as_array(operand));
         ++axis) {
      const npy_intp length = PyArray_DIM(as_array(operand), axis);
      int64_t& all = shape[shape.rank - PyArray_NDIM(as_array(operand)) + axis];
      if (length != 1 && all != 1 && length != all) return std::nullopt;
      all = std::max(all, length);
    }
  }
  double size = 1;
  for (const int64_t length : shape.span()) size *= static_cast<double>(length);
  return size < 0x1p48 ? std::optional(shape) : std::nullopt;
}

bool has_shape(PyArrayObject* array, const Extents& shape) {
  return std::ranges::equal(shape.span(),
                            std::span(PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))));
}

/// The arrays broadcast to the shape, but for leading axes of length 1.
class InputList {
 public:
  explicit InputList(const Extents& shape) : shape_(shape) {}

  bool add(PyObject* given, int type) {
    std::optional<Operand> input =
        is_an_array(given) ? operand_for(as_array(given)) : number_for(given, type);
    if (!input || !can_convert(input->type, type)) return false;
    const Extents own = std::exchange(input->strides, shape_);
    input->shape = shape_;
    for (int axis = 0, at = own.rank - shape_.rank; axis < shape_.rank; ++axis, ++at)
      input->strides[axis] = at >= 0 ? own[at] : 0;
    types_[count_] = type;
    inputs_[count_++] = *input;
    return true;
  }

  /// Lays it out as NumPy's iterator would: along the inputs' strides, unless they disagree.
  [[nodiscard]] Object new_output(int type) const {
    std::array<int, Extents::most_axes> innermost_first{};
    const auto axes = std::span(innermost_first).first(static_cast<size_t>(shape_.rank));
    std::iota(axes.rbegin(), axes.rend(), 0);
    for (auto moved = axes.begin(); moved != axes.end(); ++moved) {
      auto place = moved;
      for (auto other = moved; other-- != axes.begin();) {
        const std::optional<bool> goes_inside = lies_inside(*moved, *other);
        if (goes_inside == false) break;
        if (goes_inside == true) place = other;
      }
      std::rotate(place, moved, moved + 1);
    }
    if (std::ranges::is_sorted(axes, std::greater{})) return new_result(type, shape_);
    // NumPy has a short cut that gives those other strides.
    if (std::ranges::count(shape_.span(), 1) > 0) return nullptr;
    Extents strides = shape_;
    for (npy_intp reach = bytes_of(type); const int axis : axes)
      strides[axis] = std::exchange(reach, reach * shape_[axis]);
    return new_result(type, shape_, strides.along.data());
  }

  /// The loop gives `type`.
  void record(Kind kind, const char* name, const Loop* loop, const Operand& output, int type, double work) {
    for (size_t index = 0; index < count_; ++index) {
      Operand& input = inputs_[index];
      if (!are_equivalent(input.type, types_[index])) {
        const Operand converted = temporary(types_[index], shape_);
        add_copy(converted, std::exchange(input, converted), name);
      }
    }
    const bool is_direct = are_equivalent(type, output.type) && !overlap(output);
    const Operand result = is_direct ? output : temporary(type, shape_);
    Statement& statement = begin_statement(kind, name, result);
    for (const Operand& input : std::span(inputs_).first(count_)) statement.add_input(input);
    statement.loop = loop;
    if (loop == nullptr || !loop->raises_flags) statement.warned_flags = 0;
    end_statement(
        statement,
        work * static_cast<double>(shape_.product() * std::max(bytes_of(type), bytes_of(types_[0]))) / 8);
    if (!is_direct) add_copy(output, result, name);
  }

  /// Whether writing one element of the output may change the inputs of another.
  [[nodiscard]] bool overlap(const Operand& output) const {
    return std::ranges::any_of(std::span(inputs_).first(count_), [&](const Operand& input) {
      return may_share_memory(input, output) && !input.is_the_same_view(output);
    });
  }
  [[nodiscard]] const Operand& first() const { return inputs_[0]; }

 private:
  /// Nothing if no input has a stride along both.
  [[nodiscard]] std::optional<bool> lies_inside(int axis, int other) const {
    std::optional<bool> does;
    for (const Operand& input : std::span(inputs_).first(count_)) {
      if (input.strides[axis] != 0 && input.strides[other] != 0)
        does = does.value_or(true) && std::abs(input.strides[axis]) < std::abs(input.strides[other]);
    }
    return does;
  }

  Extents shape_;
  std::array<Operand, 3> inputs_;
  std::array<int, 3> types_{};
  size_t count_ = 0;
};

// A number is taken as it is now. This comes first, since it may run the tape and end the tracking of arrays.
void read_numbers_in(Inputs operands) {
  for (PyObject* operand : operands) {
    if (operand != nullptr && PyArray_CheckExact(operand) && !is_an_array(operand))
      before_reading(as_array(operand));
  }
}

std::optional<Operand> output_for(PyArrayObject* array) {
  return recordable(as_object(array)) != nullptr && can_be_shared_out(array) ? operand_for(array)
                                                                             : std::nullopt;
}

}  // namespace

PyArrayObject* recordable(PyObject* object) {
  PyArrayObject* array = plain_array(object);
  return array != nullptr && PyArray_NDIM(array) <= Extents::most_axes && PyArray_TYPE(array) != NPY_HALF &&
                 size_of(array) > 0
             ? array
             : nullptr;
}

bool is_worth_recording(npy_intp size, Inputs inputs, PyArrayObject* output) {
  const auto is_stale = [](PyObject* input) {
    const Allocation* memory =
        input != nullptr && is_an_array(input) ? allocation_of(as_array(input)) : nullptr;
    return memory != nullptr && (memory->is_written || !memory->is_on_host);
  };
  const auto is_busy = [](const Allocation* memory) {
    return memory != nullptr && (memory->is_on_the_tape() || memory->value);
  };
  return (size >= least_size(fewest_elements) || std::ranges::any_of(inputs, is_stale) ||
          (output != nullptr && is_busy(allocation_of(output)))) &&
         warned_flags().has_value();
}

std::optional<Operand> operand_for(PyArrayObject* array) {
  Allocation* memory = track(array);
  if (memory == nullptr) return std::nullopt;
  Operand view = view_of(array, *memory);
  // `as_strided` can make one that goes beyond.
  const auto [begin, end] = bytes_reached_by(view);
  return begin >= 0 && std::cmp_less_equal(end, memory->bytes) ? std::optional(view) : std::nullopt;
}

std::optional<Operand> number_for(PyObject* given, int type) {
  Operand number{nullptr, type, runtime_type_of(type)};
  if (type == NPY_DOUBLE && PyFloat_CheckExact(given)) {
    const double value = PyFloat_AsDouble(given);
    std::memcpy(number.number.data(), &value, sizeof value);
    return number;
  }
  const Object converted = number_as(given, type);
  if (!converted) return std::nullopt;
  std::memcpy(number.number.data(), PyArray_DATA(as_array(converted)), static_cast<size_t>(bytes_of(type)));
  return number;
}

Object array_or_number(Object result) {
  if (PyArray_NDIM(as_array(result)) > 0) return result;
  before_reading(as_array(result));
  return Object(PyArray_Return(as_array(result.release())));
}

int type_of_a_sum(PyArrayObject* array) {
  const bool is_inexact = PyArray_ISFLOAT(array) || PyArray_ISCOMPLEX(array);
  if (is_inexact || PyArray_ITEMSIZE(array) == sizeof(long)) return PyArray_TYPE(array);
  return PyArray_ISUNSIGNED(array) ? NPY_ULONG : NPY_LONG;
}

Object new_result(FunctionRef<PyObject*()> make) {
  const bool before = std::exchange(context().fills_new_arrays, true);
  Object result(make());
  context().fills_new_arrays = before;
  Allocation* memory = recordable(result.get()) != nullptr ? track(as_array(result)) : nullptr;
  if (memory == nullptr) return nullptr;
  memory->is_new = true;
  return result;
}

Object new_result(int type, const Extents& shape, const npy_intp* strides) {
  return new_result([&] { return new_array(type, shape.span(), strides).release(); });
}

// For the narrower integers, what a number that does not fit becomes differs between NumPy's builds.
bool can_convert(int from, int to) {
  if (are_equivalent(from, to)) return from != NPY_HALF;
  const bool truncates = PyTypeNum_ISFLOAT(from) && PyTypeNum_ISINTEGER(to);
  return conversion_between(from, to) != nullptr &&
         (!truncates || (PyTypeNum_ISSIGNED(to) && bytes_of(to) >= 4));
}

void add_copy(const Operand& output, const Operand& input, const char* name) {
  if (input.is_the_same_view(output)) return;
  if (may_share_memory(input, output)) {
    const Operand between = temporary(output.type, output.shape);
    add_copy(between, input, name);
    return add_copy(output, between, name);
  }
  Statement& statement = begin_statement(Kind::copy, input.dtype == output.dtype ? "copy" : name, output);
  statement.add_input(input);
  end_statement(statement, static_cast<double>(output.shape.product() * bytes_of(output.type)) / 8);
}

Object record_ufunc(const UfuncCall& call) {
  PyUFuncObject* ufunc = call.ufunc;
  auto* object = reinterpret_cast<PyObject*>(ufunc);
  const std::optional<Extents> shape = ufunc->nout == 1 ? broadcast_shape_of(call.operands) : std::nullopt;
  if (!shape || shape->rank == 0 || !is_hooked(object)) return nullptr;
  const Inputs given = std::span(call.operands).first(static_cast<size_t>(ufunc->nin));
  PyObject* target = call.operands[given.size()];
  if (target != nullptr && (recordable(target) == nullptr || !has_shape(as_array(target), *shape)))
    return nullptr;
  if (!is_worth_recording(shape->product(), given, as_array(target)) ||
      (needs_a_guard(object) && !scipy_ignores_errors()))
    return nullptr;
  read_numbers_in(given);
  const Loop* loop = call.loop_for(shape->product());
  if (loop == nullptr) return nullptr;
  InputList inputs(*shape);
  for (size_t index = 0; index < given.size(); ++index) {
    if (!inputs.add(given[index], loop->types[index])) return nullptr;
  }
  const int type = loop->types[given.size()];
  Object result = target != nullptr ? shared(target) : inputs.new_output(type);
  const std::optional<Operand> output = result ? output_for(as_array(result)) : std::nullopt;
  // NumPy converts such a result in a step of its own, and warns of that under another name.
  if (!output || !can_convert(type, output->type) ||
      (!are_equivalent(type, output->type) && inputs.overlap(*output)))
    return nullptr;
  inputs.record(Kind::ufunc, ufunc->name, loop, *output, type, work_of(ufunc));
  return result;
}

Object record_where(PyObject* condition, PyObject* if_true, PyObject* if_false) {
  const std::array given{condition, if_true, if_false};
  const std::optional<Extents> shape = broadcast_shape_of(given);
  if (!shape || shape->rank == 0 || !is_worth_recording(shape->product(), given)) return nullptr;
  read_numbers_in(given);
  const std::optional<int> type = common_type_of(std::span(given).subspan(1));
  InputList inputs(*shape);
  if (!type || !inputs.add(condition, NPY_BOOL) || !inputs.add(if_true, *type) ||
      !inputs.add(if_false, *type))
    return nullptr;
  Object result = inputs.new_output(*type);
  const std::optional<Operand> output = result ? output_for(as_array(result)) : std::nullopt;
  if (!output) return nullptr;
  inputs.record(Kind::select, "where", nullptr, *output, *type, 3);
  return result;
}

bool record_assignment(PyArrayObject* target, PyObject* value) {
  const std::array given{as_object(target), value};
  const std::optional<Extents> shape = broadcast_shape_of(given);
  if (!shape || !has_shape(target, *shape) || !is_worth_recording(shape->product(), {&value, 1}, target))
    return false;
  read_numbers_in({&value, 1});
  const std::optional<Operand> output = output_for(target);
  InputList inputs(*shape);
  if (!output || !inputs.add(value, output->type)) return false;
  // NumPy copies between vectors that overlap in place, and with different steps it then reads what it has
  // written.
  if (shape->rank == 1 && may_share_memory(inputs.first(), *output) &&
      inputs.first().strides != output->strides)
    return false;
  add_copy(*output, inputs.first());
  return true;
}

bool record_selection(PyArrayObject* target, PyObject* mask, PyObject* value) {
  const std::array given{as_object(target), mask, value};
  const std::optional<Extents> shape = broadcast_shape_of(given);
  if (!shape || !is_an_array(mask) || PyArray_TYPE(as_array(mask)) != NPY_BOOL ||
      !has_shape(target, *shape) || !is_worth_recording(shape->product(), given, target))
    return false;
  // A conversion could warn of an element that the mask leaves out.
  if (is_an_array(value) && (type_of(value) != PyArray_TYPE(target) || may_overlap(as_array(value), target)))
    return false;
  read_numbers_in({&value, 1});
  const std::optional<Operand> output = output_for(target);
  InputList inputs(*shape);
  if (!output || !inputs.add(mask, NPY_BOOL) || may_share_memory(inputs.first(), *output) ||
      !inputs.add(value, output->type) || !inputs.add(as_object(target), output->type))
    return false;
  inputs.record(Kind::select, "where", nullptr, *output, output->type, 3);
  return true;
}

bool record_masked_assignment(PyArrayObject* target, PyObject* mask, PyObject* number) {
  return PyArray_CheckExact(mask) && PyArray_SAMESHAPE(as_array(mask), target) && is_a_number(number) &&
         record_selection(target, mask, number);
}

}  // namespace shunt::numpy
