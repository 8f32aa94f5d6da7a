#include "plugins/conformance/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "plugins/conformance/judge.hpp"

namespace shunt::conformance {
namespace {

constexpr int64_t guard_bytes = 256;

/// How far the tensor reaches from its first element, downwards for the sign -1 and upwards for 1.
int64_t reach_of(const Axes& shape, const Axes& strides, int64_t sign) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    reach += (shape[axis] - 1) * std::max<int64_t>(sign * strides[axis], 0);
  return reach;
}

// One row or column too many still lands in the guard.
int64_t elements_after(DType dtype, const Axes& strides) {
  constexpr int64_t longest_row = 4096;
  int64_t row = 0;
  for (const int64_t stride : strides) row = std::max(row, std::abs(stride));
  return (guard_bytes / static_cast<int64_t>(bytes_of(dtype))) + std::min(row, longest_row);
}

std::string whereabouts(const Operand& operand, int64_t place) {
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (int64_t index = 0; index < operand.count(); ++index) {
    first = std::min(first, operand.place_of(index));
    last = std::max(last, operand.place_of(index));
  }
  if (place > last) return fmt::format("{} past the end of", place - last);
  if (place < first) return fmt::format("{} before the start of", first - place);
  return fmt::format("at offset {}, which it must leave as it is, in", place - operand.tensor.offset);
}

void check_guards_of(const std::deque<Operand>& operands, const char* kind) {
  for (size_t index = 0; index < operands.size(); ++index) {
    const Operand& operand = operands[index];
    const size_t bytes = bytes_of(operand.dtype());
    for (int64_t place = 0, count = operand.before.count(); place < count; ++place) {
      if (!operand.may_change[place] &&
          std::memcmp(operand.before.address(place), operand.after.address(place), bytes) != 0)
        throw Fault(fmt::format("it wrote an element {} {} {}", whereabouts(operand, place), kind, index));
    }
  }
}

}  // namespace

int64_t place_in(const shunt_tensor& tensor, int64_t row_major_index) {
  int64_t place = tensor.offset;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    place += row_major_index % tensor.shape[axis] * tensor.strides[axis];
    row_major_index /= tensor.shape[axis];
  }
  return place;
}

shunt_tensor tensor_of(DType dtype, const Axes& shape, const Axes& strides, int64_t offset) {
  shunt_tensor tensor{nullptr, offset, static_cast<shunt_dtype>(dtype), static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  std::ranges::copy(strides, tensor.strides);
  return tensor;
}

Operand::Operand(Role its_role, DType dtype, const Axes& shape, const Axes& strides, int64_t lead)
    : role(its_role),
      tensor(tensor_of(dtype, shape, strides, lead + reach_of(shape, strides, -1))),
      before(dtype, tensor.offset + reach_of(shape, strides, 1) + 1 + elements_after(dtype, strides)),
      after(dtype, 0),
      may_change(before.count()) {
  if (role == Role::input) return;
  for (int64_t index = 0, end = count(); index < end; ++index) may_change[place_of(index)] = true;
  for (int64_t place = 0, end = before.count(); place < end; ++place) {
    if (!may_change[place]) exclude(place);
  }
}

int64_t Operand::count() const {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) count *= tensor.shape[axis];
  return count;
}

int64_t Operand::place_of(int64_t index) const { return place_in(tensor, index); }

void Operand::fill(Dice& dice) {
  for (int64_t index = 0, end = count(); index < end; ++index)
    before.set_number(place_of(index), dice.number(dtype()));
}

void Operand::exclude(int64_t place) {
  may_change[place] = false;
  if (role == Role::input) {
    std::memset(before.address(place), 0xFF, bytes_of(dtype()));
  } else {
    before.set_number(place, {-77.0 - static_cast<double>(place % 13), 55});
  }
}

Operand& Call::add(Role role, DType dtype, const Axes& shape, Order order) {
  const int64_t gap = setup.layout == Layout::strided && order != Order::contiguous ? 3 : 0;
  Axes strides(shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = order == Order::columns ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride = (stride * shape[axis]) + gap;
    if (order == Order::columns) stride = setup.limits.padded(stride, bytes_of(dtype));
  }
  return add(role, dtype, shape, strides);
}

Operand& Call::add(Role role, DType dtype, const Axes& shape, const Axes& strides) {
  int64_t lead = setup.layout == Layout::flush ? 0 : guard_bytes / static_cast<int64_t>(bytes_of(dtype));
  if (setup.layout == Layout::strided) ++lead;
  if (program.size == 0) lead = setup.limits.padded(lead, bytes_of(dtype));
  return (role == Role::input ? inputs : outputs).emplace_back(role, dtype, shape, strides, lead);
}

std::vector<Operand*> Call::operands() {
  std::vector<Operand*> all;
  for (std::deque<Operand>* list : {&inputs, &outputs}) {
    for (Operand& operand : *list) all.push_back(&operand);
  }
  return all;
}

void Call::check_guards() const {
  check_guards_of(outputs, "output");
  check_guards_of(inputs, "input");
}

Description::Description(const Call& call, const std::vector<shunt_buffer*>& buffers)
    : scalars_(call.scalars), program_(call.program) {
  for (const Operand& input : call.inputs) tensors_.push_back(input.tensor);
  for (const Operand& output : call.outputs) tensors_.push_back(output.tensor);
  for (size_t i = 0; i < buffers.size(); ++i) tensors_[i].buffer = buffers[i];
  program_.steps = call.steps.data();
  program_.step_count = static_cast<int32_t>(call.steps.size());
  program_.counters = call.counters.data();
  program_.counter_count = static_cast<int32_t>(call.counters.size());
  kernel_ = {.size = sizeof kernel_,
             .operation = call.operation,
             .inputs = tensors_.data(),
             .outputs = tensors_.data() + call.inputs.size(),
             .scalars = scalars_.data(),
             .input_count = static_cast<int32_t>(call.inputs.size()),
             .output_count = static_cast<int32_t>(call.outputs.size()),
             .scalar_count = static_cast<int32_t>(scalars_.size()),
             .program = program_.size == 0 ? nullptr : &program_,
             .modes = call.modes.c_str(),
             .precision = call.precision};
}

// What is left is still in range, so that the result is wrong but nothing crashes.
void Description::overwrite() {
  for (shunt_tensor& tensor : tensors_) std::ranges::fill(tensor.shape, 1);
  std::ranges::fill(program_.shape, 1);
  std::ranges::fill(scalars_, shunt_scalar{});
}

}  // namespace shunt::conformance
