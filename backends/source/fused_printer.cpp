#include "backends/source/fused_printer.hpp"

#include <algorithm>
#include <kernel_texts.hpp>
#include <set>

#include "backends/source/fused_parameters.hpp"
#include "backends/source/shortcuts.hpp"
#include "backends/source/statement_printer.hpp"
#include "backends/source/step_printer.hpp"

namespace shunt::source {
namespace {

using std::string;
using std::to_string;

string declarations(const std::vector<Parameter>& parameters) {
  string text;
  for (const Parameter& parameter : parameters) text += (text.empty() ? "" : ", ") + parameter.declaration();
  return text;
}

const char* extreme_of(shunt_dtype dtype, bool is_lowest) {
  switch (dtype) {
    case SHUNT_BOOL: return is_lowest ? "0" : "1";
    case SHUNT_INT32: return is_lowest ? "0x80000000u" : "0x7FFFFFFF";
    case SHUNT_INT64: return is_lowest ? "((u64)1 << 63)" : "(~(u64)0 >> 1)";
    default: return is_lowest ? "-INFINITY" : "INFINITY";
  }
}

const char* macro_for(FusedVariant::Total total) {
  switch (total) {
    case FusedVariant::Total::with_position: return "TOTAL_HAS_POSITION";
    case FusedVariant::Total::with_exponent: return "TOTAL_HAS_EXPONENT";
    case FusedVariant::Total::with_scaled_copy: return "TOTAL_HAS_SCALED_COPY";
    default: return "TOTAL_IS_PLAIN";
  }
}

// Subgroups are sized so that all their threads run at once, which leaves each 64 registers. Half of those
// may hold variables.
bool has_little_state(const shunt_program& program) {
  constexpr size_t most_bytes = 128;
  size_t bytes = 0;
  for (const shunt_step& step : plugin::steps_of(program)) {
    bytes += step.opcode == SHUNT_OP_VARIABLE && plugin::array_length(step) == 0
                 ? shunt_dtype_bytes(step.dtype)
                 : 0;
  }
  return bytes <= most_bytes;
}

class Printer {
 public:
  explicit Printer(const shunt_kernel& kernel)
      : kernel_(kernel),
        program_(*kernel.program),
        variant_(kernel),
        shortcuts_(shortcuts_for(kernel, variant_)) {
    shortcuts_.resize(plugin::steps_of(program_).size());
  }

  [[nodiscard]] string text() const {
    const string loop = functions_for(program_) + define("WIDTH", to_string(variant_.width)) +
                        define("INDEX", variant_.has_small_indices ? "u32" : "u64") +
                        define("OFFSET", variant_.has_small_indices ? "i32" : "i64") + pack_types() +
                        define("OPERANDS", declarations(operand_parameters(kernel_))) +
                        define("FIND_KEPT_INDICES", kept_indices()) +
                        define("COMPUTE", pack_loads() + steps());
    return loop + (plugin::report_of(program_) != SHUNT_REPORT_NONE ? text::start_report : "") +
           (program_.reduction == SHUNT_REDUCE_NONE ? elementwise() : reduction());
  }

 private:
  [[nodiscard]] int results() const { return static_cast<int>(variant_.results); }

  /// Splits the row-major index `flat` into those of the axes from `first` to `end`.
  [[nodiscard]] string indices(string flat, int first, int end) const {
    string text;
    for (int axis = end - 1; axis >= first; --axis) {
      const bool is_wide = axis == variant_.wide_axis;
      const string items = expand(is_wide ? "(((INDEX)extent$0 + WIDTH - 1) / WIDTH)" : "(INDEX)extent$0",
                                  SHUNT_INT64, {to_string(axis)});
      text += expand(is_wide ? "const OFFSET i$0 = (OFFSET)($1) * WIDTH;\nconst OFFSET room = WIDTH > 1 ? "
                               "(OFFSET)extent$0 - i$0 : 1;\n"
                             : "const OFFSET i$0 = (OFFSET)($1);\n",
                     SHUNT_INT64, {to_string(axis), axis == first ? flat : (flat + " % ").append(items)});
      flat += " / " + items;
    }
    return text;
  }

  [[nodiscard]] string kept_indices() const {
    const bool has_room = variant_.wide_axis >= 0 && !variant_.runs_along_rows;
    return indices("item", 0, variant_.kept_rank) + (has_room ? "" : "const OFFSET room = 1;");
  }

  [[nodiscard]] string index_along(int axis, const string& ahead) const {
    return axis == variant_.wide_axis ? "(i" + to_string(axis) + " + " + ahead + ")" : "i" + to_string(axis);
  }

  [[nodiscard]] string row_major(int first, int end, const string& ahead) const {
    string text = "0";
    for (int axis = first; axis < end; ++axis) {
      text = expand("($0) * (OFFSET)extent$1 + $2", SHUNT_INT64,
                    {text, to_string(axis), index_along(axis, ahead)});
    }
    return text;
  }

  /// How far this element of the tensor lies past its offset.
  [[nodiscard]] string place_in(const string& name, const shunt_tensor& tensor, const string& ahead,
                                const char* type = "OFFSET") const {
    string text = "0";
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.strides[axis] != 0) text += " + " + index_along(axis, ahead);
      if (!is_printed_stride(tensor.strides[axis]))
        text += expand(" * ($0)$1_stride$2", SHUNT_INT64, {type, name, to_string(axis)});
    }
    return text;
  }

  [[nodiscard]] string element_of(const string& name, const shunt_tensor& tensor, const string& ahead) const {
    return expand("($0 + $0_offset)[$1]", tensor.dtype, {name, place_in(name, tensor, ahead)});
  }

  [[nodiscard]] bool is_paired(int input) const {
    return input >= 0 && variant_.begins_a_pair(plugin::inputs_of(kernel_), static_cast<size_t>(input));
  }

  [[nodiscard]] string pack_types() const {
    std::set<string> types;
    for (const shunt_tensor& output : plugin::results_of(kernel_)) types.insert(type_name(output.dtype));
    for (const shunt_tensor& input : plugin::inputs_of(kernel_)) types.insert(type_name(input.dtype));
    string text;
    for (const string& type : types) {
      text += expand("typedef struct ALIGNED(WIDTH * sizeof($0)) { $0 at[WIDTH]; } Pack_$0;\n", SHUNT_INT64,
                     {type});
      if (variant_.takes_pairs) {
        text +=
            expand("typedef struct ALIGNED(2 * sizeof($0)) { $0 at[2]; } Pair_$0;\n", SHUNT_INT64, {type});
      }
    }
    return text + text::packs;
  }

  [[nodiscard]] string pack_loads() const {
    string text;
    for (int index = 0; index < kernel_.input_count; ++index) {
      const shunt_tensor& input = kernel_.inputs[index];
      const string name = "in" + to_string(index);
      if (is_paired(index)) {
        text += expand("Pair_$T pair$0;\nLOAD_PAIR(Pair_$T, pair$0, $1, $2);\n", input.dtype,
                       {to_string(index), element_of(name, input, "0"),
                        element_of("in" + to_string(index + 1), kernel_.inputs[index + 1], "0")});
      }
      if (!variant_.is_packed(input)) continue;
      text += expand("Pack_$T pack$0;\nLOAD_PACK(Pack_$T, pack$0, $1_offset, $2);\n", input.dtype,
                     {to_string(index), name, element_of(name, input, "0")});
    }
    return text;
  }

  /// `addend` plus a product, with one rounding.
  [[nodiscard]] string fused_sum(int32_t product, const string& addend, int w) const {
    const int32_t* factors = program_.steps[product].operands;
    return expand("fma($0, $1, $2)", SHUNT_INT64,
                  {value_name(factors[0], w), value_name(factors[1], w), addend});
  }

  [[nodiscard]] string sum_of_squares(int32_t index, int w) const {
    constexpr size_t most_terms = 10;
    std::vector<int32_t> terms{index};
    for (size_t at = 0; at < terms.size() && terms.size() < most_terms;) {
      if (shortcuts_[terms[at]] != Shortcut::adds_squares) {
        ++at;
        continue;
      }
      const int32_t* operands = program_.steps[terms[at]].operands;
      terms[at] = operands[0];
      terms.push_back(operands[1]);
    }
    std::ranges::sort(terms, {},
                      [&](int32_t term) { return std::pair(is_square(program_.steps[term]), term); });
    string sum = value_name(terms[0], w);
    for (const int32_t term : std::span(terms).subspan(1)) {
      sum = is_square(program_.steps[term]) ? fused_sum(term, sum, w)
                                            : sum.append(" + ").append(value_name(term, w));
    }
    return sum;
  }

  [[nodiscard]] string expression_for(int32_t index, int w) const {
    const shunt_step& step = program_.steps[index];
    const auto& [first, second, third] = step.operands;
    if (shortcuts_[index] == Shortcut::adds_squares) return sum_of_squares(index, w);
    if (shortcuts_[index] == Shortcut::rsqrt_of_normal)
      return "RSQRT_OF_NORMAL(" + value_name(first, w) + ")";
    const string number = to_string(first);
    const string ahead = w == 0 ? "0" : "LESSER(" + to_string(w) + ", room - 1)";
    switch (step.opcode) {
      case SHUNT_OP_SCALAR: return "scalar" + number;
      case SHUNT_OP_LITERAL: return to_string(first);
      case SHUNT_OP_INPUT:
        if (variant_.is_packed(kernel_.inputs[first])) return "pack" + number + ".at[" + to_string(w) + "]";
        if (is_paired(first)) return "pair" + number + ".at[0]";
        if (is_paired(first - 1)) return "pair" + to_string(first - 1) + ".at[1]";
        return element_of("in" + number, kernel_.inputs[first], ahead);
      case SHUNT_OP_COUNTER:
        return "counter" + number + "_offset + " +
               place_in("counter" + number, program_.counters[first], ahead, "i64");
      case SHUNT_OP_GATHER:
        return expand(
            "$0[(OFFSET)($0_offset + $1 + $2)]", step.dtype,
            {"in" + to_string(second), place_in("in" + to_string(second), kernel_.inputs[second], ahead),
             value_name(first, w)});
      default:
        return print_step(step.opcode, step.dtype, program_.steps[first].dtype,
                          {value_name(first, w), value_name(second, w), value_name(third, w)});
    }
  }

  /// The cosine of a sine's angle, or the other way round, with which it shares most of its work. Otherwise
  /// -1.
  [[nodiscard]] int32_t partner_of(int32_t index) const {
    const auto steps = plugin::steps_of(program_);
    const auto first_on_its_angle = [&](const shunt_step& step, shunt_opcode opcode) {
      const auto found = std::ranges::find_if(steps, [&](const shunt_step& other) {
        return other.opcode == opcode && other.operands[0] == step.operands[0];
      });
      return found == steps.end() ? -1 : static_cast<int32_t>(found - steps.begin());
    };
    const shunt_step& step = steps[static_cast<size_t>(index)];
    if ((step.opcode != SHUNT_OP_SIN && step.opcode != SHUNT_OP_COS) || plugin::has_statements(program_) ||
        first_on_its_angle(step, step.opcode) != index)
      return -1;
    return first_on_its_angle(step, step.opcode == SHUNT_OP_SIN ? SHUNT_OP_COS : SHUNT_OP_SIN);
  }

  [[nodiscard]] string sine_and_cosine(int32_t index, int32_t partner, int w) const {
    const shunt_step& step = program_.steps[index];
    if (step.opcode == SHUNT_OP_COS) std::swap(index, partner);
    return expand("$T $1, $2;\nSINE_AND_COSINE($0, $1, $2);\n", step.dtype,
                  {value_name(step.operands[0], w), value_name(index, w), value_name(partner, w)});
  }

  // The values of a step stand together, so that a compiler loads the constants of a function once for all.
  [[nodiscard]] string steps() const {
    string text;
    StatementPrinter statements(kernel_, variant_.has_subgroups);
    for (int32_t index = 0; index < program_.step_count; ++index) {
      if (program_.steps[index].opcode == SHUNT_OP_RESULT) continue;
      if (plugin::is_a_statement(program_.steps[index])) {
        text += statements.print(index);
        continue;
      }
      const int32_t partner = partner_of(index);
      for (int w = 0; w < variant_.width; ++w) {
        if (partner > index) text += sine_and_cosine(index, partner, w);
        if (partner >= 0) continue;
        text += expand("const $T $0 = $1;\n", program_.steps[index].dtype,
                       {value_name(index, w), expression_for(index, w)});
      }
    }
    return text;
  }

  [[nodiscard]] string store_of(size_t index) const {
    const shunt_tensor& output = kernel_.outputs[index];
    const string name = "out" + to_string(index);
    const int32_t step = plugin::result_step(kernel_, index);
    if (const int32_t length = plugin::array_length(program_.steps[step])) {
      return expand("for (i32 at = 0; at < $0; ++at) (&$1)[at] = $2[at];\n", output.dtype,
                    {to_string(length), element_of(name, output, "0"), value_name(step)});
    }
    string values;
    for (int w = 0; w < variant_.width; ++w) values += value_name(step, w) + ", ";
    return expand("const Pack_$T $0_pack = {{$1}};\n", output.dtype, {name, values}) +
           expand("STORE_PACK(Pack_$T, $0_pack, $1, $2);\n", output.dtype,
                  {name, variant_.is_packed(output) ? name + "_offset % WIDTH == 0" : "0",
                   element_of(name, output, "ahead")});
  }

  [[nodiscard]] string store_of_pair(size_t first) const {
    const auto part = [&](size_t index) {
      return element_of("out" + to_string(index), kernel_.outputs[index], "0") + ", " +
             value_name(plugin::result_step(kernel_, index));
    };
    return expand("STORE_PAIR(Pair_$T, $0, $1);\n", kernel_.outputs[first].dtype,
                  {part(first), part(first + 1)});
  }

  [[nodiscard]] string elementwise() const {
    string stores;
    for (size_t output = 0; output < variant_.results; ++output) {
      stores += variant_.begins_a_pair(plugin::results_of(kernel_), output) ? store_of_pair(output++)
                                                                            : store_of(output);
    }
    const bool spares_registers = variant_.has_subgroups && has_little_state(program_);
    const bool takes_tiles = program_.rank > 1 && std::ranges::count(plugin::steps_of(program_),
                                                                     SHUNT_OP_BREAK, &shunt_step::opcode) > 0;
    return (takes_tiles ? define("ROW_LENGTH", "extent" + to_string(program_.rank - 1)) : "") +
           define("RUN",
                  spares_registers ? "KERNEL_FOR(" + to_string(most_group_threads) + ", 4)" : "KERNEL") +
           define("HAS_SUBGROUPS", variant_.has_subgroups ? "1" : "0") + define("STORE_RESULTS", stores) +
           text::elementwise;
  }

  [[nodiscard]] string addition(int output, int w) const {
    const int32_t step = plugin::result_step(kernel_, static_cast<size_t>(output));
    const string total =
        "recent.at[" + to_string(output + (variant_.runs_along_rows ? 0 : w * results())) + "]";
    const string sum = shortcuts_[step] == Shortcut::joins_the_sum
                           ? fused_sum(step, total, w)
                           : expand("combine($0, total_of($1, $2))", SHUNT_INT64,
                                    {total, value_name(step, w),
                                     row_major(variant_.kept_rank, program_.rank, to_string(w))});
    return (variant_.runs_along_rows && w > 0 ? "if (room > " + to_string(w) + ") " : "") + total + " = " +
           sum + ";\n";
  }

  [[nodiscard]] string combination() const {
    const shunt_dtype dtype = plugin::result_type_of(program_);
    const shunt_reduction reduction = program_.reduction;
    const bool seeks_greatest = reduction == SHUNT_REDUCE_MAX || reduction == SHUNT_REDUCE_ARGMAX;
    shunt_opcode opcode = seeks_greatest ? SHUNT_OP_MAXIMUM : SHUNT_OP_MINIMUM;
    const char* identity = extreme_of(dtype, seeks_greatest);
    if (reduction == SHUNT_REDUCE_SUM || reduction == SHUNT_REDUCE_PRODUCT) {
      opcode = reduction == SHUNT_REDUCE_SUM ? SHUNT_OP_ADD : SHUNT_OP_MULTIPLY;
      identity = reduction == SHUNT_REDUCE_SUM ? "0" : "1";
    }
    return define("VALUE", type_name(dtype)) + define("IDENTITY", expand("(($T)$0)", dtype, {identity})) +
           define(macro_for(variant_.total), "1") + define("BEATS", seeks_greatest ? ">" : "<") +
           define("COMBINATION", print_step(opcode, dtype, dtype, {"a", "b"}));
  }

  [[nodiscard]] string reduction() const {
    string additions;
    string stores;
    for (int output = 0; output < results(); ++output) {
      for (int w = 0; w < variant_.width; ++w) additions += addition(output, w);
      stores += expand("STORE((out$0 + out$0_offset)[$1], totals.at[w * RESULTS + $0]);\n", SHUNT_INT64,
                       {to_string(output), row_major(0, variant_.kept_rank, "w")});
    }
    // Several loads in flight hide the latency of memory. A long body does that by itself.
    const int32_t longest_to_unroll = variant_.takes_terms_in_order ? 48 : 24;
    const bool unrolls = program_.step_count <= longest_to_unroll && !plugin::has_statements(program_) &&
                         std::ranges::none_of(plugin::steps_of(program_), is_long_step);
    return combination() + define("MOST_THREADS", to_string(most_group_threads)) +
           define("RESULTS", to_string(results())) +
           define("ALONG_ROWS", variant_.runs_along_rows ? "1" : "0") +
           define("IN_ORDER", variant_.takes_terms_in_order ? "1" : "0") +
           define("UNROLLED_A_LITTLE", unrolls ? "_Pragma(\"unroll 4\")" : "_Pragma(\"unroll 1\")") +
           define("OUTPUTS", declarations(finish_parameters(kernel_))) +
           define("FIND_REDUCED_INDICES", indices(program_.reduced_rank > 1 ? "(INDEX)term" : "term",
                                                  variant_.kept_rank, program_.rank)) +
           define("ADD_RESULTS", additions) + define("STORE_RESULTS", stores) + text::reduction;
  }

  const shunt_kernel& kernel_;
  const shunt_program& program_;
  FusedVariant variant_;
  std::vector<Shortcut> shortcuts_;
};

}  // namespace

string print_fused(const shunt_kernel& kernel) { return Printer(kernel).text(); }

}  // namespace shunt::source
