// Short spellings for building graphs below the array front end.
#pragma once

#include "core/expressions/expressions.hpp"
#include "core/fusion/fusion.hpp"

namespace shunt::test {

/// Data that is never read. The core only asks whether a value has storage.
inline Expression input(const Shape& shape, DType dtype = float64) {
  static const auto anchor = std::make_shared<int>();
  return expression::data(dtype, shape, std::reinterpret_pointer_cast<Storage>(anchor));
}

inline Expression number(double value) { return expression::constant(float64, {}, {.real = value}); }

inline Expression apply(shunt_opcode opcode, const std::vector<Expression>& operands) {
  if (operands.size() == 1) return expression::elementwise("test", opcode, {operands[0]});
  return expression::elementwise("test", opcode, {operands[0], operands[1]});
}
inline Expression operator+(const Expression& a, const Expression& b) { return apply(SHUNT_OP_ADD, {a, b}); }
inline Expression operator*(const Expression& a, const Expression& b) {
  return apply(SHUNT_OP_MULTIPLY, {a, b});
}

inline Expression sum_over(const Expression& x, const std::vector<int64_t>& axes) {
  return expression::reduce("sum", SHUNT_REDUCE_SUM, x, axes, false);
}

inline KernelGraph kernels_of(const Expression& result) { return fuse({&result.node, 1}); }

}  // namespace shunt::test
