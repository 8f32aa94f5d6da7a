#pragma once

#include <optional>

#include "core/expressions.hpp"
#include "core/routine_graph.hpp"

/// The named operations of <shunt/kernel.h> as nodes. Their operands have the shapes and types given there,
/// and are not empty.
namespace shunt::expression {

/// The values and the indices.
std::vector<Expression> topk(const Expression& x, int64_t k);

Expression cumulative_sum(const Expression& x);

struct AttentionOperands {
  Expression q, sinks, window, compressed;
  /// The starts and lengths of the window, and the lengths of the compressed rows. Each may be a constant.
  std::array<Expression, 3> spans;
  std::optional<Expression> mask;
};
Expression decode_attention(const AttentionOperands& operands);

/// For a routine that only updates its matrices: `updated` has what each holds beforehand, column by column.
/// Gives the outputs, each with one axis. Evaluating one throws `complaint(info)` unless info is 0.
std::vector<Expression> lapack(const RoutineCall& call, const std::vector<Expression>& updated,
                               std::function<std::string(int64_t info)> complaint);

}  // namespace shunt::expression
