#pragma once

#include <string_view>

#include "core/node.hpp"

namespace shunt {

/// A node seen with a shape.
struct Expression {
  NodePtr node;
  Shape shape;

  [[nodiscard]] DType dtype() const { return node->dtype(); }
};

/// The shape and type rules. Each function adds nodes, runs nothing, and throws if its operands do not fit.
namespace expression {

Expression data(DType dtype, const Shape& shape, std::shared_ptr<Storage> storage);
Expression constant(DType dtype, const Shape& shape, shunt_scalar value);

/// One extent may be -1, which stands for whatever is left.
Expression reshape(const Expression& x, Shape shape);
Expression matrix_transpose(const Expression& x);

/// Broadcasts and promotes the operands. `name` is the function that the user called.
Expression elementwise(std::string_view name, shunt_opcode opcode, std::vector<Expression> operands);
Expression where(const Expression& condition, const Expression& if_true, const Expression& if_false);

/// Negative axes count from the end.
Expression reduce(shunt_reduction reduction, const Expression& x, const std::vector<int64_t>& axes,
                  bool keep_dims);

Expression matmul(const Expression& left, const Expression& right);

}  // namespace expression
}  // namespace shunt
