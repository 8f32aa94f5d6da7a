#include "backends/source/statement_printer.hpp"

#include "backends/source/step_printer.hpp"

namespace shunt::source {

using std::string;

string StatementPrinter::print(int32_t index) {
  const shunt_step& step = kernel_.program->steps[index];
  const auto [first, second, third] = step.operands;
  const auto filled = [&](std::string_view pattern, const string& last = "") {
    return expand(pattern, step.dtype, {value_name(index), value_name(first), last});
  };
  const auto at = [](int32_t position) { return position < 0 ? "" : "[" + value_name(position) + "]"; };
  if (has_subgroups_ && plugin::is_a_loop_of_sums(step)) return begin_shared_loop(index);
  switch (step.opcode) {
    case SHUNT_OP_VARIABLE:
      if (second < 0) return filled("$T $0 = $1;\n");
      return filled("$T $0[$2];\nfor (i32 at = 0; at < $2; ++at) $0[at] = $1;\n", std::to_string(second));
    case SHUNT_OP_LOAD: return filled("const $T $0 = $1$2;\n", at(second));
    case SHUNT_OP_STORE: return filled("$1$2;\n", at(third) + " = " + value_name(second));
    case SHUNT_OP_BREAK: return filled("if ($1) break;\n");
    case SHUNT_OP_REPORT:
      return filled("out$2[out$2_offset] = $1;\n", std::to_string(kernel_.output_count - 1));
    case SHUNT_OP_LOOP:
    case SHUNT_OP_IF:
      open_.push_back({"}\n", open_.back().free_threads});
      return filled(step.opcode == SHUNT_OP_IF ? "if ($1) {\n" : "for ($T $0 = 0; $0 < $1; ++$0) {\n");
    default: {
      string ending = std::move(open_.back().ending);
      open_.pop_back();
      return ending;
    }
  }
}

// Adding up the threads' shares takes as long as some dozens of rounds. Only -0 leaves every number as it is.
//
// Neighbouring threads take neighbouring rounds, so terms that would cancel may pile up in different threads
// and overflow. A loop whose sums are not finite therefore runs again, with consecutive rounds for each
// thread.
string StatementPrinter::begin_shared_loop(int32_t index) {
  const shunt_step& loop = kernel_.program->steps[index];
  const string count = value_name(loop.operands[0]);
  const string sharers = "sharers" + std::to_string(index);
  const string free_threads = open_.back().free_threads;
  string saves;
  string starts;
  string totals;
  string restores;
  string are_finite = "true";
  for (const int32_t sum : plugin::sums_of(*kernel_.program, index)) {
    const shunt_dtype dtype = kernel_.program->steps[sum].dtype;
    const auto filled = [&](std::string_view pattern) {
      return expand(pattern, dtype, {sharers, value_name(sum)});
    };
    saves += filled("const $T $1_before_$0 = $1;\n");
    starts += filled("if ((THREAD & ($0 - 1)) != 0) $1 = ($T)-0.0f;\n");
    totals +=
        filled(is_real(dtype) ? "$1 = SUBGROUP_SUM($1, $0);\n" : "$1 = ($T)SUBGROUP_SUM(($U)$1, $0);\n");
    restores += filled("$1 = $1_before_$0;\n");
    if (is_real(dtype)) are_finite += filled(" && isfinite($1)");
  }
  open_.push_back(
      {expand("}\n$0if (in_order || $1 == 1 || ($2)) break;\n", loop.dtype, {totals, sharers, are_finite}) +
           restores + "}\n",
       expand("($0 > 1 ? 1 : $1)", loop.dtype, {sharers, free_threads})});
  return expand("const u32 $0 = $1 >= 64 ? $2 : 1;\n", loop.dtype, {sharers, count, free_threads}) + saves +
         "_Pragma(\"unroll 1\") for (bool in_order = false;; in_order = true) {\n" + starts +
         expand(
             "const $T share = in_order ? ($1 - 1) / ($T)$2 + 1 : 1;\n"
             "const $T first_round = ($T)(THREAD & ($2 - 1)) * share;\n"
             "const $T end_round = in_order ? LESSER($1, first_round + share) : $1;\n"
             "const $T stride = in_order ? 1 : ($T)$2;\n"
             "for ($T $0 = first_round; $0 < end_round; $0 += stride) {\n",
             loop.dtype, {value_name(index), count, sharers});
}

}  // namespace shunt::source
