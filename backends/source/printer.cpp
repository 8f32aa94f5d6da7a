#include "backends/source/printer.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backends/source/launches.hpp"

namespace shunt::source {
namespace {

using std::string;
using std::to_string;

/// `$0` to `$2` stand for the operands, and `$T` for the type of the step.
struct Spelling {
  shunt_opcode opcode;
  std::string_view general;
  std::string_view integer = {};  ///< `$U` is the unsigned type, in which overflow wraps
};

constexpr auto spellings = std::to_array<Spelling>({
    {SHUNT_OP_CAST, "($T)$0"},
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
    {SHUNT_OP_EXP, "exp($0)"},
    {SHUNT_OP_LOG, "log($0)"},
    {SHUNT_OP_SQRT, "sqrt($0)"},
    {SHUNT_OP_ERF, "erf($0)"},
});

// `$0` is the parameters and `$1` the statements that compute `value` from `output`.
constexpr std::string_view elementwise_function = R"(
KERNEL void run($0) {
  for (i64 output = GROUP * THREADS + THREAD; output < outputs; output += GROUPS * THREADS) {
$1    out[out_offset + output] = value;
  }
}
)";

// `$1` computes `value` from `output` and `position`. Totals are kept in two levels, so that rounding errors
// grow with neither's length alone.
constexpr std::string_view reduction_functions = R"(
KERNEL void run($0) {
  LOCAL $T totals[MOST_THREADS];
  const i32 across = (i32)THREADS / (i32)lanes;
  const i32 lane = lanes_adjacent ? (i32)THREAD % (i32)lanes : (i32)THREAD / across;
  const i32 column = lanes_adjacent ? (i32)THREAD / (i32)lanes : (i32)THREAD % across;
  const i64 split = GROUP % splits;
  const i64 output = GROUP / splits * across + column;
  $T total = IDENTITY;
  for (i64 position = output < outputs ? split * lanes + lane : length; position < length;) {
    $T recent = IDENTITY;
    for (i32 n = 0; n < 128 && position < length; ++n, position += splits * lanes) {
$1      recent = COMBINE(recent, value);
    }
    total = COMBINE(total, recent);
  }
  totals[THREAD] = total;
  for (i32 distance = (i32)lanes / 2; distance > 0; distance /= 2) {
    BARRIER;
    if (lane < distance) {
      const $T other = totals[THREAD + (lanes_adjacent ? distance : distance * across)];
      totals[THREAD] = total = COMBINE(total, other);
    }
  }
  if (lane == 0 && output < outputs) {
    if (splits > 1) partials[split * outputs + output] = total;
    else out[out_offset + output] = accumulates ? COMBINE(out[out_offset + output], total) : total;
  }
}

KERNEL void finish($2) {
  const i64 output = GROUP * THREADS + THREAD;
  if (output >= outputs) return;
  $T total = IDENTITY;
  for (i64 split = 0; split < splits;) {
    $T recent = IDENTITY;
    for (i32 n = 0; n < 32 && split < splits; ++n, ++split) {
      const $T other = partials[split * outputs + output];
      recent = COMBINE(recent, other);
    }
    total = COMBINE(total, recent);
  }
  out[out_offset + output] = accumulates ? COMBINE(out[out_offset + output], total) : total;
}
)";

std::span<const shunt_step> steps_of(const shunt_program& program) {
  return {program.steps, static_cast<size_t>(program.step_count)};
}

const Spelling* spelling_of(shunt_opcode opcode) {
  const auto* found = std::ranges::find(spellings, opcode, &Spelling::opcode);
  return found == spellings.end() ? nullptr : found;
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

string operation(shunt_opcode opcode, shunt_dtype dtype, const std::array<string, 3>& operands) {
  if (opcode == SHUNT_OP_CAST && dtype == SHUNT_BOOL) return operands[0] + " != 0";
  const Spelling& spelling = *spelling_of(opcode);
  const bool wraps = (dtype == SHUNT_INT32 || dtype == SHUNT_INT64) && !spelling.integer.empty();
  return expand(wraps ? spelling.integer : spelling.general, dtype, operands);
}

string element_of_input(const shunt_kernel& kernel, int32_t index) {
  const shunt_tensor& input = kernel.inputs[index];
  const string name = "in" + to_string(index);
  string text = name + "[" + name + "_offset";
  for (int axis = 0; axis < input.rank; ++axis) {
    if (input.strides[axis] != 0) text += " + i" + to_string(axis);
    if (!is_printed_stride(input.strides[axis])) text += " * " + name + "_stride" + to_string(axis);
  }
  return text + "]";
}

/// Statements that split the row-major index `flat` into the indices of the axes from `first` to `end`.
string indices(const string& flat, int first, int end, const string& indent) {
  string text;
  string rest = flat;
  for (int axis = end - 1; axis >= first; --axis) {
    text += expand(axis == first ? "$2const i64 i$0 = $1;\n" : "$2const i64 i$0 = $1 % extent$0;\n",
                   SHUNT_INT64, {to_string(axis), rest, indent});
    rest += " / extent" + to_string(axis);
  }
  return text;
}

string body(const shunt_kernel& kernel, const string& indent) {
  const shunt_program& program = *kernel.program;
  const int kept_rank = program.rank - program.reduced_rank;
  string text =
      indices("output", 0, kept_rank, indent) + indices("position", kept_rank, program.rank, indent);
  const auto name = [&](int32_t step) {
    return step == program.step_count - 1 ? "value" : "v" + to_string(step);
  };
  int32_t index = 0;
  for (const shunt_step& step : steps_of(program)) {
    const auto& [first, second, third] = step.operands;
    string right;
    if (step.opcode == SHUNT_OP_INPUT) {
      right = element_of_input(kernel, first);
    } else if (step.opcode == SHUNT_OP_SCALAR) {
      right = "scalar" + to_string(first);
    } else {
      right = operation(step.opcode, step.dtype, {name(first), name(second), name(third)});
    }
    text += expand("$0const $T $1 = $2;\n", step.dtype, {indent, name(index++), right});
  }
  return text;
}

string declarations(const std::vector<Parameter>& parameters) {
  string text;
  for (const Parameter& parameter : parameters) text += (text.empty() ? "" : ", ") + parameter.declaration;
  return text;
}

const char* lowest_value(shunt_dtype dtype) {
  switch (dtype) {
    case SHUNT_BOOL: return "0";
    case SHUNT_INT32: return "0x80000000u";
    case SHUNT_INT64: return "((u64)1 << 63)";
    default: return "-INFINITY";
  }
}

string reduction_macros(shunt_reduction reduction, shunt_dtype dtype) {
  const bool sums = reduction == SHUNT_REDUCE_SUM;
  return expand("#define MOST_THREADS $0\n#define IDENTITY (($T)$1)\n#define COMBINE(a, b) ($2)\n", dtype,
                {to_string(most_group_threads), sums ? "0" : lowest_value(dtype),
                 sums ? operation(SHUNT_OP_ADD, dtype, {"a", "b"}) : "a > b || a != a ? a : b"});
}

}  // namespace

bool can_print(const shunt_program& program) {
  return program.reduction <= SHUNT_REDUCE_MAX &&
         std::ranges::all_of(steps_of(program), [](const shunt_step& step) {
           return shunt_dtype_bytes(step.dtype) != 0 &&
                  (step.opcode == SHUNT_OP_INPUT || step.opcode == SHUNT_OP_SCALAR ||
                   spelling_of(step.opcode) != nullptr);
         });
}

bool uses_type(const shunt_program& program, shunt_dtype dtype) {
  return std::ranges::any_of(steps_of(program), [&](const shunt_step& step) { return step.dtype == dtype; });
}

string print_program(const shunt_kernel& kernel) {
  const shunt_dtype dtype = kernel.outputs[0].dtype;
  const string parameters = declarations(run_parameters(kernel));
  if (kernel.program->reduction == SHUNT_REDUCE_NONE) {
    return expand(elementwise_function, dtype, {parameters, body(kernel, "    ")});
  }
  return reduction_macros(kernel.program->reduction, dtype) +
         expand(reduction_functions, dtype,
                {parameters, body(kernel, "      "), declarations(finish_parameters(kernel))});
}

}  // namespace shunt::source
