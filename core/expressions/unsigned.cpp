// Backends see an unsigned integer of 16 bits or more as the signed one with its bits.
#include <limits>

#include "core/expressions/formula.hpp"
#include "core/program/opcodes.hpp"

namespace shunt::expression {
namespace {

constexpr int64_t top_bit = std::numeric_limits<int64_t>::min();

Part with_the_bits_of(const Expression& x, DType dtype) {
  return x.dtype() == dtype ? x : make(dtype, x.shape, node_kind::Elementwise{SHUNT_OP_CAST}, {x.node});
}

Part is_below(const Part& x, const Part& y) { return (x ^ top_bit) < (y ^ top_bit); }
Part halved(const Part& x) { return (x >> 1) & ~top_bit; }

Part unsigned_quotient(const Part& x, const Part& y) {
  const Part nearly = (halved(x).with(SHUNT_OP_FLOOR_DIVIDE, y) << 1).unless(y < 0, 0);
  return nearly.unless(!is_below(x - (nearly * y), y), nearly + 1).unless(!y, 0);
}

Part unsigned_step(shunt_opcode opcode, const Part& x, const Part& y) {
  constexpr int64_t period_of_powers = int64_t{1} << 62;
  switch (opcode) {
    case SHUNT_OP_LESS: return is_below(x, y);
    case SHUNT_OP_LESS_EQUAL: return !is_below(y, x);
    case SHUNT_OP_MINIMUM: return y.unless(is_below(x, y), x);
    case SHUNT_OP_MAXIMUM: return y.unless(is_below(y, x), x);
    case SHUNT_OP_SHIFT_RIGHT: return (halved(x) >> (y - 1)).unless(!y, x);
    case SHUNT_OP_FLOOR_DIVIDE: return unsigned_quotient(x, y);
    case SHUNT_OP_REMAINDER: return (x - (unsigned_quotient(x, y) * y)).unless(!y, 0);
    case SHUNT_OP_POW:
      return x.with(opcode, y.unless(y < 0, (y & (period_of_powers - 1)) + period_of_powers));
    default: return x.with(opcode, y);
  }
}

}  // namespace

Expression cast_of_unsigned(const Expression& x, DType dtype) {
  const DType from = x.dtype();
  if (!is_stored_as_signed(from)) {
    if (!is_floating(from)) return with_the_bits_of(cast(x, backend_type_of(dtype)), dtype);
    const Part number = cast(x, working_type_of(from));
    if (dtype != uint64) return cast(number.as(working_type_of(dtype)), dtype);
    return cast(number.as(int64).unless(number >= 0x1p63, (number - 0x1p63).as(int64) ^ top_bit), dtype);
  }
  const Part bits = with_the_bits_of(x, backend_type_of(from));
  if (!is_floating(dtype) && bytes_of(dtype) <= bytes_of(from)) return cast(bits, dtype);
  if (from != uint64)
    return cast(bits.as(working_type_of(from)) & ((int64_t{1} << (8 * bytes_of(from))) - 1), dtype);
  // The lowest bit is kept, so that the half rounds as the whole would.
  const DType working = working_type_of(dtype);
  return cast(bits.as(working).unless(bits < 0, (halved(bits) | (bits & 1)).as(working) * 2), dtype);
}

Expression elementwise_of_uint64(shunt_opcode opcode, Operands operands) {
  const Part x = cast(cast(*operands.begin(), uint64), int64);
  if (operands.size() == 1) return cast(opcode == SHUNT_OP_ABS ? x : x.through(opcode), uint64);
  const Part result = unsigned_step(opcode, x, cast(cast(operands.begin()[1], uint64), int64));
  return info_of(opcode).rule == TypeRule::comparison ? result : result.as(uint64);
}

Expression comparison_across_signs(shunt_opcode opcode, const Expression& x, const Expression& y) {
  const bool is_first_signed = x.dtype() != uint64;
  const bool holds_if_negative =
      opcode == SHUNT_OP_NOT_EQUAL || (opcode != SHUNT_OP_EQUAL && is_first_signed);
  return Part(elementwise_of_uint64(opcode, {x, y}))
      .unless(Part(is_first_signed ? x : y) < 0, holds_if_negative);
}

Expression as_ordered_bits(const Expression& x) { return Part(cast(x, int64)) ^ top_bit; }
Expression from_ordered_bits(const Expression& bits) { return cast(Part(bits) ^ top_bit, uint64); }

}  // namespace shunt::expression
