#pragma once

#include <shunt/kernel.h>

#include <span>

namespace shunt {

// These join and take apart complex numbers, and are gone before a backend sees the program.
inline constexpr shunt_opcode op_complex = SHUNT_OP_TGAMMA + 1;
inline constexpr shunt_opcode op_real = op_complex + 1;
inline constexpr shunt_opcode op_imaginary = op_real + 1;

enum class TypeRule {
  structural,  ///< the step names its own type
  numeric,     ///< any type but bool; the result has the same one
  ordered,     ///< any type; the result has the same one
  bitwise,     ///< integers or bool
  integer,
  floating,    ///< other types are converted to float64 first
  comparison,  ///< any type; the result is bool
};

struct OpcodeInfo {
  const char* name;
  TypeRule rule;
  double flops;  ///< the cost of one element, counted in additions
};

const OpcodeInfo& info_of(shunt_opcode opcode);

constexpr bool opens_a_block(shunt_opcode opcode) { return opcode == SHUNT_OP_LOOP || opcode == SHUNT_OP_IF; }

/// Those of its operands that are earlier steps.
template <class Step>
auto steps_read_by(Step& step) {
  return std::span(step.operands, static_cast<size_t>(shunt_steps_read(&step)));
}

constexpr bool finds_a_position(shunt_reduction reduction) {
  return reduction == SHUNT_REDUCE_ARGMAX || reduction == SHUNT_REDUCE_ARGMIN;
}

/// Whether a reduced axis may be cut, and the parts' results combined. A position says too little for that,
/// and the product of a part may overflow or underflow where that of the whole does not.
constexpr bool can_merge_parts(shunt_reduction reduction) {
  return !finds_a_position(reduction) && reduction != SHUNT_REDUCE_PRODUCT;
}

}  // namespace shunt
