#include <fmt/core.h>

#include <algorithm>
#include <shunt/error.hpp>

#include "core/expressions/formula.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/dtype.hpp"
#include "core/types/integer_ranges.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {
namespace {

Shape shape_of(std::string_view name, Operands operands) {
  Shape shape =
      std::ranges::max(operands, {}, [](const Expression& each) { return each.shape.size(); }).get().shape;
  if (std::ranges::any_of(
          operands, [&](const Expression& each) { return !each.shape.empty() && each.shape != shape; })) {
    shape.clear();  // so that an error names them in their order
    for (const Expression& operand : operands) shape = broadcast_shapes(name, shape, operand.shape);
  }
  return shape;
}

void check_type(std::string_view name, TypeRule rule, DType dtype) {
  if (rule == TypeRule::numeric && dtype == boolean) {
    throw Error(fmt::format("{}: needs numbers, but got only bool. Use astype to count", name),
                Error::Kind::type);
  }
  if (rule == TypeRule::integer && !is_integer(dtype))
    throw Error(fmt::format("{}: needs integers, but got {}", name, name_of(dtype)), Error::Kind::type);
  if (rule == TypeRule::bitwise && is_floating(dtype)) {
    throw Error(fmt::format("{}: needs integers or bool, but got {}", name, name_of(dtype)),
                Error::Kind::type);
  }
}

/// Nothing where only a kernel knows how it rounds or overflows.
std::optional<shunt_scalar> converted(shunt_scalar value, DType from, DType to) {
  constexpr int64_t exact_in_float32 = int64_t{1} << 24;
  if (is_integer(from) && is_integer(to) &&
      (bytes_of(to) == 8 || (value.integer >= 0 && range_of(to).has(value.integer))))
    return value;
  if ((is_complex(from) && !is_complex(to)) || (from == uint64 && value.integer < 0)) return std::nullopt;
  from = real_type_of(from);
  to = real_type_of(to);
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

Expression step(std::string_view name, shunt_opcode opcode, DType result, Operands operands) {
  Shape shape = shape_of(name, operands);
  Inputs inputs;
  for (const Expression& operand : operands) {
    const bool fits = operand.shape == shape || is_one_of<node_kind::Constant>(operand.node->kind());
    inputs.push_back(fits ? operand.node : broadcast(operand, shape).node);
  }
  return make(result, std::move(shape), node_kind::Elementwise{opcode}, std::move(inputs));
}

Expression cast(const Expression& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (const auto* same = std::get_if<node_kind::Constant>(&x.node->kind())) {
    if (const auto value = converted(same->value, x.dtype(), dtype)) return constant(dtype, x.shape, *value);
  }
  if (is_complex(x.dtype()) || is_complex(dtype)) return cast_of_complex(x, dtype);
  if (is_stored_as_signed(x.dtype()) || is_stored_as_signed(dtype)) return cast_of_unsigned(x, dtype);
  const DType next = next_on_the_way(x.dtype(), dtype);
  return cast(make(next, x.shape, node_kind::Elementwise{SHUNT_OP_CAST}, {x.node}), dtype);
}

Expression elementwise(std::string_view name, shunt_opcode opcode, Operands operands) {
  const TypeRule rule = info_of(opcode).rule;
  DType dtype = boolean;
  for (const Expression& operand : operands) dtype = result_type(dtype, operand.dtype());
  if (rule == TypeRule::floating) dtype = floating_type_of(dtype);
  check_type(name, rule, dtype);
  const auto is_whole = [](const Expression& each) { return is_integer(each.dtype()); };
  const bool is_across_signs =
      rule == TypeRule::comparison && dtype == float64 && std::ranges::all_of(operands, is_whole);
  if (is_complex(dtype) || dtype == uint64 || is_across_signs) {
    shape_of(name, operands);  // so that an error names the function
    if (is_across_signs) return comparison_across_signs(opcode, operands.begin()[0], operands.begin()[1]);
    return dtype == uint64 ? elementwise_of_uint64(opcode, operands)
                           : elementwise_of_complex(name, opcode, dtype, operands);
  }
  const DType working = working_type_of(dtype);
  const auto in_working_type = [&](Operands converted) {
    if (rule == TypeRule::comparison) return step(name, opcode, boolean, converted);
    return working == dtype ? step(name, opcode, dtype, converted)
                            : cast(step(name, opcode, working, converted), dtype);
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
    throw Error(fmt::format("where: the condition must be bool, but it is {}", name_of(condition.dtype())),
                Error::Kind::type);
  }
  const DType dtype = result_type(if_true.dtype(), if_false.dtype());
  if (is_complex(dtype)) return where_of_complex(condition, if_true, if_false, dtype);
  const Expression first = cast(if_true, dtype);
  const Expression second = cast(if_false, dtype);
  return step("where", SHUNT_OP_WHERE, dtype, {condition, first, second});
}

}  // namespace shunt::expression
