#include "backends/source/shortcuts.hpp"

#include <cfloat>

#include "backends/source/step_printer.hpp"

namespace shunt::source {

std::vector<Shortcut> shortcuts_for(const shunt_kernel& kernel, const FusedVariant& variant) {
  const shunt_program& program = *kernel.program;
  if (!variant.is_over_all_pairs || program.reduction != SHUNT_REDUCE_SUM ||
      !is_real(plugin::result_type_of(program)) || plugin::has_statements(program))
    return {};

  std::vector<Shortcut> shortcuts(plugin::steps_of(program).size());
  std::vector<double> least(shortcuts.size(), -DBL_MAX);  // of a step's values other than NaN
  for (int32_t index = 0; index < program.step_count; ++index) {
    const auto& [opcode, dtype, operands] = program.steps[index];
    if (!is_real(dtype)) continue;
    if (is_square(program.steps[index])) least[index] = 0;
    if (opcode == SHUNT_OP_SCALAR) least[index] = kernel.scalars[operands[0]].real;
    if (opcode == SHUNT_OP_RSQRT && dtype == SHUNT_FLOAT32 && least[operands[0]] >= FLT_MIN)
      shortcuts[index] = Shortcut::rsqrt_of_normal;
    if (opcode == SHUNT_OP_ADD && least[operands[0]] >= 0 && least[operands[1]] >= 0) {
      least[index] = std::max(least[operands[0]], least[operands[1]]);
      shortcuts[index] = Shortcut::adds_squares;
    }
  }
  for (size_t output = 0; output < variant.results && variant.total == FusedVariant::Total::plain; ++output) {
    const int32_t index = plugin::result_step(kernel, output);
    if (program.steps[index].opcode == SHUNT_OP_MULTIPLY) shortcuts[index] = Shortcut::joins_the_sum;
  }
  return shortcuts;
}

}  // namespace shunt::source
