#include "backends/source/fused_printer.hpp"

#include <algorithm>
#include <kernel_texts.hpp>
#include <set>

#include "backends/source/fused_parameters.hpp"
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

class Printer {
 public:
  explicit Printer(const shunt_kernel& kernel)
      : kernel_(kernel), program_(*kernel.program), variant_(kernel) {}

  [[nodiscard]] string text() const {
    const string loop = functions_for(program_) + define("WIDTH", to_string(variant_.width)) +
                        define("INDEX", variant_.has_small_indices ? "u32" : "u64") +
                        define("OFFSET", variant_.has_small_indices ? "i32" : "i64") + pack_types() +
                        define("OPERANDS", declarations(operand_parameters(kernel_))) +
                        define("FIND_KEPT_INDICES", kept_indices()) + define("LOAD_PACKS", pack_loads()) +
                        define("COMPUTE", steps());
    return loop + (program_.reduction == SHUNT_REDUCE_NONE ? elementwise() : reduction());
  }

 private:
  [[nodiscard]] string result(int output) const {
    return "v" + to_string(program_.step_count - kernel_.output_count + output);
  }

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

  [[nodiscard]] string index_along(int axis, const char* ahead) const {
    return axis == variant_.wide_axis ? "(i" + to_string(axis) + " + " + ahead + ")" : "i" + to_string(axis);
  }

  [[nodiscard]] string row_major(int first, int end, const char* ahead) const {
    string text = "0";
    for (int axis = first; axis < end; ++axis)
      text = expand("($0) * (OFFSET)extent$1 + $2", SHUNT_INT64,
                    {text, to_string(axis), index_along(axis, ahead)});
    return text;
  }

  /// How far this element of the tensor lies past its offset.
  [[nodiscard]] string place_in(const string& name, const shunt_tensor& tensor, const char* ahead,
                                const char* type = "OFFSET") const {
    string text = "0";
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.strides[axis] != 0) text += " + " + index_along(axis, ahead);
      if (!is_printed_stride(tensor.strides[axis]))
        text += expand(" * ($0)$1_stride$2", SHUNT_INT64, {type, name, to_string(axis)});
    }
    return text;
  }

  [[nodiscard]] string element_of(const string& name, const shunt_tensor& tensor, const char* ahead) const {
    return expand("($0 + $0_offset)[$1]", tensor.dtype, {name, place_in(name, tensor, ahead)});
  }

  [[nodiscard]] string pack_types() const {
    std::set<string> types{type_name(kernel_.outputs[0].dtype)};
    for (const shunt_tensor& input : plugin::inputs_of(kernel_)) types.insert(type_name(input.dtype));
    string text;
    for (const string& type : types)
      text += expand("typedef struct ALIGNED(WIDTH * sizeof($0)) { $0 at[WIDTH]; } Pack_$0;\n", SHUNT_INT64,
                     {type});
    return text;
  }

  [[nodiscard]] string pack_loads() const {
    string text;
    for (int index = 0; index < kernel_.input_count; ++index) {
      const shunt_tensor& input = kernel_.inputs[index];
      if (!variant_.is_packed(input)) continue;
      text += expand("const Pack_$T pack$0 = *(GLOBAL const Pack_$T*)&$1;\n", input.dtype,
                     {to_string(index), element_of("in" + to_string(index), input, "0")});
    }
    return text;
  }

  [[nodiscard]] string value_of(const shunt_step& step) const {
    const auto& [first, second, third] = step.operands;
    const string number = to_string(first);
    switch (step.opcode) {
      case SHUNT_OP_SCALAR: return "scalar" + number;
      case SHUNT_OP_INPUT:
        if (variant_.is_packed(kernel_.inputs[first])) return "pack" + number + ".at[w]";
        return element_of("in" + number, kernel_.inputs[first], "ahead");
      case SHUNT_OP_COUNTER:
        return "counter" + number + "_offset + " +
               place_in("counter" + number, program_.counters[first], "ahead", "i64");
      case SHUNT_OP_GATHER:
        return expand("(&$0)[v$1]", step.dtype,
                      {element_of("in" + to_string(second), kernel_.inputs[second], "ahead"), number});
      default:
        return print_step(step.opcode, step.dtype, program_.steps[first].dtype,
                          {"v" + number, "v" + to_string(second), "v" + to_string(third)});
    }
  }

  [[nodiscard]] string steps() const {
    string text;
    for (int index = 0; const shunt_step& step : plugin::steps_of(program_))
      text += expand("const $T v$0 = $1;\n", step.dtype, {to_string(index++), value_of(step)});
    return text;
  }

  [[nodiscard]] string elementwise() const {
    const shunt_tensor& output = kernel_.outputs[0];
    return define("RESULT", result(0)) + define("OUTPUT_PACK", expand("Pack_$T", output.dtype)) +
           define("OUTPUT_IS_PACKED", variant_.is_packed(output) ? "1" : "0") +
           define("OUTPUT_ELEMENT", element_of("out0", output, "ahead")) + text::elementwise;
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
           define("FINDS_A_POSITION", finds_a_position(program_) ? "1" : "0") +
           define("BEATS", seeks_greatest ? ">" : "<") +
           define("COMBINATION", print_step(opcode, dtype, dtype, {"a", "b"}));
  }

  [[nodiscard]] string reduction() const {
    string additions;
    string stores;
    for (int output = 0; output < kernel_.output_count; ++output) {
      additions +=
          expand("recent.at[first_total + $0] = combine(recent.at[first_total + $0], total_of($1, $2));\n",
                 SHUNT_INT64,
                 {to_string(output), result(output), row_major(variant_.kept_rank, program_.rank, "w")});
      stores += expand("STORE((out$0 + out$0_offset)[$1], totals.at[w * RESULTS + $0]);\n", SHUNT_INT64,
                       {to_string(output), row_major(0, variant_.kept_rank, "w")});
    }
    // Several loads in flight hide the latency of memory. A long body does that by itself.
    constexpr int32_t longest_to_unroll = 24;
    const bool unrolls = program_.step_count <= longest_to_unroll &&
                         std::ranges::none_of(plugin::steps_of(program_), is_long_step);
    return combination() + define("MOST_THREADS", to_string(most_group_threads)) +
           define("RESULTS", to_string(kernel_.output_count)) +
           define("ALONG_ROWS", variant_.runs_along_rows ? "1" : "0") +
           define("UNROLLED_A_LITTLE", unrolls ? "_Pragma(\"unroll 4\")" : "_Pragma(\"unroll 1\")") +
           define("OUTPUTS", declarations(finish_parameters(kernel_))) +
           define("FIND_REDUCED_INDICES", indices("position", variant_.kept_rank, program_.rank)) +
           define("ADD_RESULTS", additions) + define("STORE_RESULTS", stores) + text::reduction;
  }

  const shunt_kernel& kernel_;
  const shunt_program& program_;
  FusedVariant variant_;
};

}  // namespace

string print_fused(const shunt_kernel& kernel) { return Printer(kernel).text(); }

}  // namespace shunt::source
