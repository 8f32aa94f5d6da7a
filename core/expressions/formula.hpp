// Operators on expressions, so that the lowering of a type reads as the formula that it is.
#pragma once

#include "core/expressions/expressions.hpp"
#include "core/types/dtype.hpp"

namespace shunt::expression {

/// A number beside one takes its type.
struct Part : Expression {
  Part(Expression whole) : Expression(std::move(whole)) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  [[nodiscard]] Part like(Number number) const {
    return constant(dtype(), {},
                    is_floating(dtype()) ? shunt_scalar{.real = static_cast<double>(number)}
                                         : shunt_scalar{.integer = static_cast<int64_t>(number)});
  }
  [[nodiscard]] Part like(const Part& other) const { return other; }

  [[nodiscard]] Part through(shunt_opcode opcode) const { return elementwise("", opcode, {*this}); }
  template <class Other>
  [[nodiscard]] Part with(shunt_opcode opcode, const Other& other) const {
    const Part second = like(other);
    return elementwise("", opcode, {*this, second});
  }

  Part operator+(const auto& other) const { return with(SHUNT_OP_ADD, other); }
  Part operator-(const auto& other) const { return with(SHUNT_OP_SUBTRACT, other); }
  Part operator*(const auto& other) const { return with(SHUNT_OP_MULTIPLY, other); }
  Part operator/(const auto& other) const { return with(SHUNT_OP_DIVIDE, other); }
  Part operator&(const auto& other) const { return with(SHUNT_OP_AND, other); }
  Part operator|(const auto& other) const { return with(SHUNT_OP_OR, other); }
  Part operator^(const auto& other) const { return with(SHUNT_OP_XOR, other); }
  Part operator<<(const auto& other) const { return with(SHUNT_OP_SHIFT_LEFT, other); }
  Part operator>>(const auto& other) const { return with(SHUNT_OP_SHIFT_RIGHT, other); }
  Part operator<(const auto& other) const { return with(SHUNT_OP_LESS, other); }
  Part operator>(const auto& other) const { return like(other) < *this; }
  Part operator>=(const auto& other) const { return like(other).with(SHUNT_OP_LESS_EQUAL, *this); }
  Part operator-() const { return through(SHUNT_OP_NEGATIVE); }
  Part operator!() const { return equals(0); }
  [[nodiscard]] Part equals(const auto& other) const { return with(SHUNT_OP_EQUAL, other); }
  [[nodiscard]] Part as(DType other) const { return cast(*this, other); }

  /// `other` where the condition holds.
  [[nodiscard]] Part unless(const Part& condition, const auto& other) const {
    return where(condition, like(other), *this);
  }
};

/// One step, whose operands have the types that it needs. It broadcasts them.
Expression step(std::string_view name, shunt_opcode opcode, DType result, Operands operands);

// These take over from the functions of expressions.hpp, for the types that no backend computes in.

Expression cast_of_complex(const Expression& x, DType dtype);
/// `dtype` is the operands' promoted type.
Expression elementwise_of_complex(std::string_view name, shunt_opcode opcode, DType dtype, Operands operands);
Expression where_of_complex(const Expression& condition, const Expression& if_true,
                            const Expression& if_false, DType dtype);
Expression cast_of_unsigned(const Expression& x, DType dtype);
Expression elementwise_of_uint64(shunt_opcode opcode, Operands operands);
/// Of a uint64 and a signed integer, which no type holds both of.
Expression comparison_across_signs(shunt_opcode opcode, const Expression& x, const Expression& y);

}  // namespace shunt::expression
