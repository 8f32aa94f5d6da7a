#pragma once

#include "backends/source/fused_variant.hpp"

namespace shunt::source {

/// Fewer instructions for a step, where nothing can cancel and so only the last place changes.
enum class Shortcut : char {
  none,
  adds_squares,     ///< a sum of terms that are not negative: the squares come last, each with one rounding
  rsqrt_of_normal,  ///< its operand is not subnormal
  joins_the_sum,    ///< a product that is a result, and is added with one rounding
};

/// One for each step of a floating-point sum over all pairs, which waits only for arithmetic. Empty for any
/// other program.
std::vector<Shortcut> shortcuts_for(const shunt_kernel& kernel, const FusedVariant& variant);

inline bool is_square(const shunt_step& step) {
  return step.opcode == SHUNT_OP_MULTIPLY && step.operands[0] == step.operands[1];
}

/// The step whose value goes into this output.
inline int32_t result_step(const shunt_kernel& kernel, int output) {
  const int32_t index = kernel.program->step_count - kernel.output_count + output;
  const shunt_step& step = kernel.program->steps[index];
  return step.opcode == SHUNT_OP_RESULT ? step.operands[0] : index;
}

}  // namespace shunt::source
