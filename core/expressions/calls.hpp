#pragma once

#include <optional>

#include "core/expressions/expressions.hpp"
#include "core/kernel/custom_operation.hpp"
#include "core/kernel/routine_graph.hpp"

/// The named operations of <shunt/kernel.h> as nodes. Their operands have the shapes and types given there,
/// and are not empty.
namespace shunt::expression {

/// The values and the indices.
std::vector<Expression> topk(const Expression& x, int64_t k);

Expression cumulative_sum(const Expression& x);

/// `x` with the values added.
Expression scatter_add(const Expression& x, const Expression& indices, const Expression& values);

using MatrixComplaint = std::function<std::string(int64_t matrix, int64_t info)>;
/// Evaluating these two throws the complaint if a matrix has no answer.
Expression solve_batched(const Expression& a, const Expression& b, const MatrixComplaint& complaint);
Expression cholesky_batched(const Expression& a, const MatrixComplaint& complaint);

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

/// `outputs` is what its shape rule gives.
std::vector<Expression> custom(const CustomOperation& operation, std::span<const Expression> inputs,
                               std::span<const TensorType> outputs, std::vector<shunt_scalar> scalars);

}  // namespace shunt::expression
