#include <fmt/core.h>

#include <algorithm>
#include <shunt/error.hpp>

#include "core/expressions/expressions.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/dtype.hpp"
#include "core/types/integer_ranges.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {
namespace {

Expression apply(std::string_view name, shunt_opcode opcode, DType result, Operands operands) {
  Shape shape =
      std::ranges::max(operands, {}, [](const Expression& each) { return each.shape.size(); }).get().shape;
  if (std::ranges::any_of(
          operands, [&](const Expression& each) { return !each.shape.empty() && each.shape != shape; })) {
    shape.clear();  // so that an error names them in their order
    for (const Expression& operand : operands) shape = broadcast_shapes(name, shape, operand.shape);
  }
  Inputs inputs;
  for (const Expression& operand : operands) {
    const bool fits = operand.shape == shape || is_one_of<node_kind::Constant>(operand.node->kind());
    inputs.push_back(fits ? operand.node : broadcast(operand, shape).node);
  }
  return make(result, std::move(shape), node_kind::Elementwise{opcode}, std::move(inputs));
}

void check_type(std::string_view name, TypeRule rule, DType dtype) {
  if (rule == TypeRule::numeric && dtype == boolean)
    throw Error(fmt::format("{}: needs numbers, but got only bool. Use astype to count", name));
  if (rule == TypeRule::integer && !is_integer(dtype))
    throw Error(fmt::format("{}: needs integers, but got {}", name, name_of(dtype)));
  if (rule == TypeRule::bitwise && is_floating(dtype))
    throw Error(fmt::format("{}: needs integers or bool, but got {}", name, name_of(dtype)));
}

/// Nothing where only a kernel knows how it rounds or overflows.
std::optional<shunt_scalar> converted(shunt_scalar value, DType from, DType to) {
  constexpr int64_t exact_in_float32 = int64_t{1} << 24;
  if (is_floating(from) ? is_integer(to)
                        : value.integer < -exact_in_float32 || value.integer > exact_in_float32)
    return std::nullopt;
  const double real = is_floating(from) ? rounded_to(from, value.real) : static_cast<double>(value.integer);
  if (is_floating(to)) return shunt_scalar{.real = real};
  if (to == boolean) return shunt_scalar{.integer = real != 0 ? 1 : 0};
  return range_of(to).has(value.integer) ? std::optional(value) : std::nullopt;
}

/// The type that a value has to be given first, or `to` itself.
DType next_on_the_way(DType from, DType to) {
  // Backends convert the 16-bit floats only from and to float32, and from float64.
  if (is_short(from) || (is_short(to) && !is_floating(from))) return float32;
  // So that a number which is too large wraps, as it does in NumPy.
  return is_floating(from) && is_narrow_integer(to) ? int32 : to;
}

}  // namespace

Expression cast(const Expression& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const auto* same = std::get_if<node_kind::Constant>(&x.node->kind())) {
    if (const auto value = converted(same->value, x.dtype(), dtype)) return constant(dtype, x.shape, *value);
  }
  const DType next = next_on_the_way(x.dtype(), dtype);
  return cast(make(next, x.shape, node_kind::Elementwise{SHUNT_OP_CAST}, {x.node}), dtype);
}

Expression elementwise(std::string_view name, shunt_opcode opcode, Operands operands) {
  const TypeRule rule = info_of(opcode).rule;
  DType dtype = boolean;
  for (const Expression& operand : operands) dtype = result_type(dtype, operand.dtype());
  if (rule == TypeRule::floating) dtype = floating_type_of(dtype);
  check_type(name, rule, dtype);
  const DType working = working_type_of(dtype);
  const auto in_working_type = [&](Operands converted) {
    if (rule == TypeRule::comparison) return apply(name, opcode, boolean, converted);
    return working == dtype ? apply(name, opcode, dtype, converted)
                            : cast(apply(name, opcode, working, converted), dtype);
  };
  if (std::ranges::all_of(operands, [&](const Expression& each) { return each.dtype() == working; }))
    return in_working_type(operands);
  SmallVector<Expression, 3> all;
  for (const Expression& operand : operands) all.push_back(cast(operand, working));
  if (all.size() == 3) return in_working_type({all[0], all[1], all[2]});
  return all.size() == 1 ? in_working_type({all[0]}) : in_working_type({all[0], all[1]});
}

Expression where(const Expression& condition, const Expression& if_true, const Expression& if_false) {
  if (condition.dtype() != boolean) {
    throw Error(fmt::format("where: the condition must be bool, but it is {}", name_of(condition.dtype())));
  }
  const DType dtype = result_type(if_true.dtype(), if_false.dtype());
  const Expression first = cast(if_true, dtype);
  const Expression second = cast(if_false, dtype);
  return apply("where", SHUNT_OP_WHERE, dtype, {condition, first, second});
}

}  // namespace shunt::expression
