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
  });
  return table.at(static_cast<size_t>(opcode));
}

}  // namespace shunt
