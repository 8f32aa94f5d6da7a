#include "backends/source/step_printer.hpp"

#include <algorithm>
#include <kernel_texts.hpp>
#include <shunt/programs.hpp>
#include <shunt/routines.hpp>

#include "backends/source/job.hpp"

namespace shunt::source {
namespace {

using std::string;

struct Spelling {
  shunt_opcode opcode;
  std::string_view general;
  std::string_view integer = {};  ///< for bool too, if it differs
};

constexpr auto short_steps = std::to_array<Spelling>({
    {SHUNT_OP_WHERE, "$0 ? $1 : $2"},
    {SHUNT_OP_ADD, "$0 + $1", "($T)(($U)$0 + ($U)$1)"},
    {SHUNT_OP_SUBTRACT, "$0 - $1", "($T)(($U)$0 - ($U)$1)"},
    {SHUNT_OP_MULTIPLY, "$0 * $1", "($T)(($U)$0 * ($U)$1)"},
    {SHUNT_OP_DIVIDE, "$0 / $1"},
    {SHUNT_OP_NEGATIVE, "-$0", "($T)(0 - ($U)$0)"},
    {SHUNT_OP_EQUAL, "$0 == $1"},
    {SHUNT_OP_NOT_EQUAL, "$0 != $1"},
    {SHUNT_OP_LESS, "$0 < $1"},
    {SHUNT_OP_LESS_EQUAL, "$0 <= $1"},
    {SHUNT_OP_SQRT, "sqrt($0)"},
    {SHUNT_OP_RSQRT, "rsqrt($0)"},
    {SHUNT_OP_FLOOR, "floor($0)"},
    {SHUNT_OP_CEIL, "ceil($0)"},
    {SHUNT_OP_TRUNC, "trunc($0)"},
    {SHUNT_OP_ROUND, "rint($0)"},
    {SHUNT_OP_COPYSIGN, "copysign($0, $1)"},
    {SHUNT_OP_ABS, "fabs($0)", "$0 < 0 ? ($T)(0 - ($U)$0) : $0"},
    {SHUNT_OP_MINIMUM, "$0 < $1 || $0 != $0 ? $0 : $1"},
    {SHUNT_OP_MAXIMUM, "$0 > $1 || $0 != $0 ? $0 : $1"},
    {SHUNT_OP_AND, "$0 & $1"},
    {SHUNT_OP_OR, "$0 | $1"},
    {SHUNT_OP_XOR, "$0 ^ $1"},
    {SHUNT_OP_SHIFT_LEFT, "shift_left_$T($0, $1)"},
    {SHUNT_OP_SHIFT_RIGHT, "shift_right_$T($0, $1)"},
    {SHUNT_OP_MULTIPLY_HIGH, "multiply_high_$T($0, $1)"},
    {SHUNT_OP_FMA, "fma($0, $1, $2)"},
});

constexpr auto long_steps = std::to_array<Spelling>({
    {SHUNT_OP_EXP, "exp($0)"},
    {SHUNT_OP_EXPM1, "expm1($0)"},
    {SHUNT_OP_LOG, "log($0)"},
    {SHUNT_OP_LOG1P, "log_of_one_plus_$T($0)"},
    {SHUNT_OP_LOG2, "log2($0)"},
    {SHUNT_OP_LOG10, "log10($0)"},
    {SHUNT_OP_ERF, "erf($0)"},
    {SHUNT_OP_ERFC, "erfc($0)"},
    {SHUNT_OP_LGAMMA, "lgamma($0)"},
    {SHUNT_OP_TGAMMA, "tgamma($0)"},
    {SHUNT_OP_SIN, "sin($0)"},
    {SHUNT_OP_COS, "cos($0)"},
    {SHUNT_OP_TAN, "tan($0)"},
    {SHUNT_OP_ASIN, "asin($0)"},
    {SHUNT_OP_ACOS, "acos($0)"},
    {SHUNT_OP_ATAN, "atan($0)"},
    {SHUNT_OP_SINH, "sinh($0)"},
    {SHUNT_OP_COSH, "cosh($0)"},
    {SHUNT_OP_TANH, "tanh($0)"},
    {SHUNT_OP_ASINH, "asinh($0)"},
    {SHUNT_OP_ACOSH, "acosh($0)"},
    {SHUNT_OP_ATANH, "atanh($0)"},
    {SHUNT_OP_ATAN2, "atan2($0, $1)"},
    {SHUNT_OP_HYPOT, "hypot($0, $1)"},
    {SHUNT_OP_NEXTAFTER, "nextafter($0, $1)"},
    {SHUNT_OP_POW, "pow($0, $1)", "power_$T($0, $1)"},
    {SHUNT_OP_FLOOR_DIVIDE, "floor_divide_$T($0, $1)"},
    {SHUNT_OP_REMAINDER, "floor_remainder_$T($0, $1)"},
    {SHUNT_OP_UNIFORM, "uniform_$T(philox($0, $1, $2))"},
    {SHUNT_OP_NORMAL, "normal_$T(philox($0, $1, $2))"},
    {SHUNT_OP_RANDOM_BITS, "random_bits(philox($0, $1, $2))"},
});

bool is_a_draw(const shunt_step& step) { return shunt_is_a_draw(step.opcode) != 0; }

/// Empty for a step that has none.
std::string_view pattern_of(shunt_opcode opcode, shunt_dtype dtype) {
  for (const std::span<const Spelling> table :
       {std::span<const Spelling>(short_steps), std::span<const Spelling>(long_steps)}) {
    const auto found = std::ranges::find(table, opcode, &Spelling::opcode);
    if (found != table.end())
      return is_real(dtype) || found->integer.empty() ? found->general : found->integer;
  }
  return {};
}

string cast_pattern(shunt_dtype from, shunt_dtype to) {
  if (to == SHUNT_BOOL) return "$0 != 0";
  if (plugin::is_short(from)) return from == SHUNT_FLOAT16 ? "FROM_HALF($0)" : "from_bfloat16($0)";
  const string narrowed = from == SHUNT_FLOAT64 ? "(round_to_odd($0))" : "($0)";
  if (plugin::is_short(to)) return (to == SHUNT_FLOAT16 ? "TO_HALF" : "to_bfloat16") + narrowed;
  if (!is_real(from) || is_real(to)) return "($T)$0";
  switch (to) {
    case SHUNT_INT8: return "fabs($0) < 0x1p7f ? (i32)$0 : -128";
    case SHUNT_UINT8: return "$0 > 0 && $0 < 0x1p8f ? (i32)$0 : 0";
    case SHUNT_INT16: return "fabs($0) < 0x1p15f ? (i32)$0 : -32768";
    case SHUNT_INT32: return "fabs($0) < 0x1p31f ? (i32)$0 : (i32)0x80000000u";
    default: return "fabs($0) < 0x1p63f ? (i64)$0 : (i64)((u64)1 << 63)";
  }
}

string instance_of(const char* functions, shunt_dtype dtype) {
  const bool is_wide = shunt_dtype_bytes(dtype) == 8;
  return define("T", type_name(dtype)) + define("U", is_wide ? "u64" : "u32") +
         define("BITS", is_wide ? "i64" : "i32") + define("TO_BITS", is_wide ? "DOUBLE_BITS" : "FLOAT_BITS") +
         define("FROM_BITS", is_wide ? "BITS_DOUBLE" : "BITS_FLOAT") +
         define("NAMED(name)", expand("name##_$T", dtype)) + functions +
         "#undef T\n#undef U\n#undef BITS\n#undef TO_BITS\n#undef FROM_BITS\n#undef NAMED\n";
}

}  // namespace

bool can_print(const shunt_kernel& kernel) {
  return kernel.program->reduction <= SHUNT_REDUCE_ARGMIN &&
         std::ranges::all_of(plugin::steps_of(*kernel.program), [](const shunt_step& step) {
           return shunt_dtype_bytes(step.dtype) != 0 && !plugin::is_complex(step.dtype) &&
                  step.opcode <= SHUNT_OP_TGAMMA;
         });
}

bool is_long_step(const shunt_step& step) {
  // Every launch asks this of every step.
  static constexpr auto is_long = [] {
    std::array<bool, std::ranges::max(long_steps, {}, &Spelling::opcode).opcode + 1> table{};
    for (const Spelling& each : long_steps) table.at(static_cast<size_t>(each.opcode)) = true;
    return table;
  }();
  const auto opcode = static_cast<size_t>(step.opcode);
  return opcode < is_long.size() && is_long[opcode];
}

string expand(std::string_view pattern, shunt_dtype dtype, const std::array<string, 3>& parts) {
  string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      text += pattern[i];
    } else if (pattern[++i] == 'T') {
      text += type_name(dtype);
    } else if (pattern[i] == 'U') {
      text += dtype == SHUNT_INT64 ? "u64" : "u32";
    } else {
      text += parts.at(static_cast<size_t>(pattern[i] - '0'));
    }
  }
  return text;
}

string print_step(shunt_opcode opcode, shunt_dtype dtype, shunt_dtype operand_type,
                  const std::array<string, 3>& operands) {
  return expand(opcode == SHUNT_OP_CAST ? cast_pattern(operand_type, dtype) : pattern_of(opcode, dtype),
                dtype, operands);
}

string functions_for(const shunt_program& program) {
  const auto has_step = [&](const auto& predicate) {
    return std::ranges::any_of(plugin::steps_of(program), predicate);
  };
  string functions = text::basics;
  if (has_step([](const shunt_step& step) { return step.dtype == SHUNT_FLOAT64; }))
    functions += text::round_to_odd;
  if (has_step(is_a_draw)) functions += text::philox;
  for (const shunt_dtype dtype : {SHUNT_INT32, SHUNT_INT64, SHUNT_FLOAT32, SHUNT_FLOAT64}) {
    const auto calls = [&](bool draws) {
      return has_step([&](const shunt_step& step) {
        return step.dtype == dtype && is_a_draw(step) == draws &&
               pattern_of(step.opcode, dtype).find("_$T") != std::string_view::npos;
      });
    };
    if (calls(false)) functions += instance_of(is_real(dtype) ? text::reals : text::integers, dtype);
    if (calls(true)) functions += instance_of(text::random, dtype);
  }
  return functions;
}

}  // namespace shunt::source
