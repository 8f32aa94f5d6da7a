#include <shunt/functions.hpp>

#include "core/opcodes.hpp"
#include "core/shape.hpp"
#include "frontends/array/access.hpp"

namespace shunt {
namespace {

using Access = ArrayAccess;

Array unary(shunt_opcode opcode, const Array& x) {
  return Access::wrap(expression::elementwise(info_of(opcode).name, opcode, {Access::unwrap(x)}));
}

Array binary(shunt_opcode opcode, const Argument& x, const Argument& y) {
  const auto& [name, rule, flops] = info_of(opcode);
  const bool floating = rule == TypeRule::floating;
  return Access::wrap(expression::elementwise(
      name, opcode, {Access::operand(name, x, y, floating), Access::operand(name, y, x, floating)}));
}

/// x > y is y < x, but an error names the function and the order that the user wrote.
Array mirrored(const char* name, shunt_opcode opcode, const Argument& x, const Argument& y) {
  const Expression left = Access::operand(name, x, y);
  const Expression right = Access::operand(name, y, x);
  broadcast_shapes(name, left.shape, right.shape);
  return Access::wrap(expression::elementwise(name, opcode, {right, left}));
}

Array reduce(shunt_reduction reduction, const Array& x, const Axes& axes, bool keep_dims) {
  return Access::wrap(expression::reduce(reduction, Access::unwrap(x), Access::axes(axes, x), keep_dims));
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  return Access::wrap(expression::reshape(Access::unwrap(x), shape));
}
Array matrix_transpose(const Array& x) {
  return Access::wrap(expression::matrix_transpose(Access::unwrap(x)));
}

Array add(const Argument& x, const Argument& y) { return binary(SHUNT_OP_ADD, x, y); }
Array subtract(const Argument& x, const Argument& y) { return binary(SHUNT_OP_SUBTRACT, x, y); }
Array multiply(const Argument& x, const Argument& y) { return binary(SHUNT_OP_MULTIPLY, x, y); }
Array divide(const Argument& x, const Argument& y) { return binary(SHUNT_OP_DIVIDE, x, y); }
Array negative(const Array& x) { return unary(SHUNT_OP_NEGATIVE, x); }

Array equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_EQUAL, x, y); }
Array not_equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_NOT_EQUAL, x, y); }
Array less(const Argument& x, const Argument& y) { return binary(SHUNT_OP_LESS, x, y); }
Array less_equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_LESS_EQUAL, x, y); }
Array greater(const Argument& x, const Argument& y) { return mirrored("greater", SHUNT_OP_LESS, x, y); }
Array greater_equal(const Argument& x, const Argument& y) {
  return mirrored("greater_equal", SHUNT_OP_LESS_EQUAL, x, y);
}

Array where(const Array& condition, const Argument& if_true, const Argument& if_false) {
  return Access::wrap(expression::where(Access::unwrap(condition),
                                        Access::operand("where", if_true, if_false),
                                        Access::operand("where", if_false, if_true)));
}

Array exp(const Array& x) { return unary(SHUNT_OP_EXP, x); }
Array log(const Array& x) { return unary(SHUNT_OP_LOG, x); }
Array sqrt(const Array& x) { return unary(SHUNT_OP_SQRT, x); }
Array erf(const Array& x) { return unary(SHUNT_OP_ERF, x); }

Array sum(const Array& x, const Axes& axis, bool keepdims) {
  return reduce(SHUNT_REDUCE_SUM, x, axis, keepdims);
}
Array max(const Array& x, const Axes& axis, bool keepdims) {
  return reduce(SHUNT_REDUCE_MAX, x, axis, keepdims);
}

Array matmul(const Array& x, const Array& y) {
  return Access::wrap(expression::matmul(Access::unwrap(x), Access::unwrap(y)));
}

}  // namespace shunt
