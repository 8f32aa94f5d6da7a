#include "core/opcodes.hpp"

#include <array>

namespace shunt {

const OpcodeInfo& info_of(shunt_opcode opcode) {
  using enum TypeRule;
  // In the order of the SHUNT_OP_ constants.
  static constexpr auto table = std::to_array<OpcodeInfo>({
      {"input", structural, 0},
      {"scalar", structural, 0},
      {"cast", structural, 1},
      {"where", structural, 2},
      {"add", numeric, 1},
      {"subtract", numeric, 1},
      {"multiply", numeric, 1},
      {"divide", floating, 4},
      {"negative", numeric, 1},
      {"equal", comparison, 1},
      {"not_equal", comparison, 1},
      {"less", comparison, 1},
      {"less_equal", comparison, 1},
      {"exp", floating, 20},
      {"log", floating, 20},
      {"sqrt", floating, 6},
      {"erf", floating, 40},
      {"rsqrt", floating, 8},
      {"expm1", floating, 20},
      {"log1p", floating, 24},
      {"log2", floating, 20},
      {"log10", floating, 20},
      {"sin", floating, 24},
      {"cos", floating, 24},
      {"tan", floating, 40},
      {"asin", floating, 30},
      {"acos", floating, 30},
      {"atan", floating, 30},
      {"sinh", floating, 30},
      {"cosh", floating, 30},
      {"tanh", floating, 30},
      {"asinh", floating, 50},
      {"acosh", floating, 50},
      {"atanh", floating, 40},
      {"floor", floating, 1},
      {"ceil", floating, 1},
      {"trunc", floating, 1},
      {"round", floating, 1},
      {"atan2", floating, 40},
      {"hypot", floating, 16},
      {"copysign", floating, 1},
      {"nextafter", floating, 10},
      {"abs", ordered, 1},
      {"minimum", ordered, 2},
      {"maximum", ordered, 2},
      {"floor_divide", numeric, 40},
      {"remainder", numeric, 40},
      {"pow", numeric, 60},
      {"bitwise_and", bitwise, 1},
      {"bitwise_or", bitwise, 1},
      {"bitwise_xor", bitwise, 1},
      {"bitwise_left_shift", integer, 2},
      {"bitwise_right_shift", integer, 2},
      {"result", structural, 0},
      {"counter", structural, 2},
      {"gather", structural, 8},
      {"uniform", structural, 50},
      {"normal", structural, 100},
  });
  static_assert(table.size() == SHUNT_OP_NORMAL + 1);
  return table.at(static_cast<size_t>(opcode));
}

}  // namespace shunt
