#include "core/expressions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <shunt/error.hpp>
#include <utility>

#include "core/opcodes.hpp"
#include "core/shape.hpp"

namespace shunt::expression {
namespace {

// Kernels never see an empty array: one is a constant from the start.
Expression make(DType dtype, const Shape& shape, Recipe how, std::vector<NodePtr> inputs) {
  if (element_count(shape) == 0) return constant(dtype, shape, {});
  return {std::make_shared<Node>(dtype, shape, std::move(how), Node::State{.inputs = std::move(inputs)}),
          shape};
}

Expression view(const Expression& x, const Shape& shape, Strides strides) {
  if (const auto* same = std::get_if<recipe::Constant>(&x.node->recipe())) {
    return constant(x.dtype(), shape, same->value);
  }
  return make(x.dtype(), shape, recipe::View{std::move(strides)}, {x.node});
}

Expression broadcast(const Expression& x, const Shape& shape) {
  if (element_count(x.shape) == element_count(shape)) return {x.node, shape};
  const Strides dense = dense_strides(x.shape);
  Strides strides(shape.size());
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1) strides[shape.size() - x.shape.size() + axis] = dense[axis];
  }
  return view(x, shape, std::move(strides));
}

Expression cast(const Expression& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return make(dtype, x.shape, recipe::Elementwise{SHUNT_OP_CAST}, {x.node});
}

Expression apply(std::string_view name, shunt_opcode opcode, DType result,
                 const std::vector<Expression>& operands) {
  Shape shape = operands.front().shape;
  for (const Expression& operand : operands) shape = broadcast_shapes(name, shape, operand.shape);
  std::vector<NodePtr> inputs;
  inputs.reserve(operands.size());
  for (const Expression& operand : operands) inputs.push_back(broadcast(operand, shape).node);
  return make(result, shape, recipe::Elementwise{opcode}, std::move(inputs));
}

// Keeps the type, and drops the axes.
Expression reduce_axes(shunt_reduction reduction, const Expression& x, const std::vector<bool>& is_reduced) {
  const Strides dense = dense_strides(x.shape);
  recipe::Reduce how{.reduction = reduction};
  Shape kept;
  for (const bool reduced : {false, true}) {
    for (size_t axis = 0; axis < x.shape.size(); ++axis) {
      if (is_reduced[axis] != reduced) continue;
      (reduced ? how.reduced : kept).push_back(x.shape[axis]);
      how.strides.push_back(dense[axis]);
    }
  }
  const int64_t length = element_count(how.reduced);
  if (length == 0 && reduction == SHUNT_REDUCE_MAX) {
    throw Error(
        fmt::format("max: an axis of {} is empty, so it has no greatest element", to_string(x.shape)));
  }
  if (length == 0) return constant(x.dtype(), kept, {});
  if (length == 1) return {x.node, kept};
  return make(x.dtype(), kept, std::move(how), {x.node});
}

// For integers, batches and sizes that BLAS does not take. The products fuse into the sum, and are not
// stored.
Expression sum_of_products(Expression left, Expression right) {
  left.shape.push_back(1);
  right.shape.insert(right.shape.end() - 2, 1);
  const Expression products = apply("matmul", SHUNT_OP_MULTIPLY, left.dtype(), {left, right});
  std::vector<bool> is_reduced(products.shape.size());
  is_reduced[is_reduced.size() - 2] = true;
  return reduce_axes(SHUNT_REDUCE_SUM, products, is_reduced);
}

Expression multiply_matrices(const Expression& left, const Expression& right) {
  if (right.shape.size() > 2) return sum_of_products(left, right);
  // With one right operand, the left one's batch is just more rows.
  Shape shape = left.shape;
  const int64_t inner = std::exchange(shape.back(), 1);
  const int64_t rows = element_count(shape);
  const int64_t columns = shape.back() = right.shape.back();
  check_shape("matmul", shape);
  const Expression matrix{left.node, {rows, inner}};
  const bool suits_blas = is_floating(left.dtype()) && inner > 0 && rows * columns > 1 &&
                          std::max({rows, inner, columns}) <= std::numeric_limits<int32_t>::max();
  if (!suits_blas) return {sum_of_products(matrix, right).node, shape};
  return {make(left.dtype(), {rows, columns}, recipe::Gemm{inner}, {left.node, right.node}).node, shape};
}

}  // namespace

Expression data(DType dtype, const Shape& shape, std::shared_ptr<Storage> storage) {
  return {std::make_shared<Node>(dtype, shape, recipe::Data{}, Node::State{.storage = std::move(storage)}),
          shape};
}

Expression constant(DType dtype, const Shape& shape, shunt_scalar value) {
  return {std::make_shared<Node>(dtype, shape, recipe::Constant{value}, Node::State{}), shape};
}

Expression reshape(const Expression& x, Shape shape) {
  const Shape asked = shape;
  const int64_t count = element_count(x.shape);
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::ranges::count(shape, -1) > 0) {
    throw Error(fmt::format("reshape: the shape {} has more than one -1", to_string(asked)));
  }
  check_shape("reshape", shape);
  if (unknown != shape.end()) {
    if (element_count(shape) == 0)
      throw Error(fmt::format("reshape: the -1 in {} could be any extent", to_string(asked)));
    *unknown = count / element_count(shape);
  }
  if (element_count(shape) != count) {
    throw Error(fmt::format("reshape: cannot fit the {} elements of {} into {}", count, to_string(x.shape),
                            to_string(asked)));
  }
  return {x.node, shape};
}

Expression matrix_transpose(const Expression& x) {
  const size_t rank = x.shape.size();
  if (rank < 2) {
    throw Error(
        fmt::format("matrix_transpose: needs at least 2 axes, but the shape is {}", to_string(x.shape)));
  }
  Shape shape = x.shape;
  Strides strides = dense_strides(shape);
  std::swap(shape[rank - 1], shape[rank - 2]);
  std::swap(strides[rank - 1], strides[rank - 2]);
  return view(x, shape, std::move(strides));
}

Expression elementwise(std::string_view name, shunt_opcode opcode, std::vector<Expression> operands) {
  const TypeRule rule = info_of(opcode).rule;
  DType dtype = boolean;
  for (const Expression& operand : operands) dtype = result_type(dtype, operand.dtype());
  if (rule == TypeRule::floating && !is_floating(dtype)) dtype = float64;
  if (rule == TypeRule::numeric && dtype == boolean) {
    throw Error(fmt::format("{}: needs numbers, but got only bool. Use where(x, 1, 0) to count", name));
  }
  for (Expression& operand : operands) operand = cast(operand, dtype);
  return apply(name, opcode, rule == TypeRule::comparison ? boolean : dtype, operands);
}

Expression where(const Expression& condition, const Expression& if_true, const Expression& if_false) {
  if (condition.dtype() != boolean) {
    throw Error(fmt::format("where: the condition must be bool, but it is {}", name_of(condition.dtype())));
  }
  const DType dtype = result_type(if_true.dtype(), if_false.dtype());
  return apply("where", SHUNT_OP_WHERE, dtype, {condition, cast(if_true, dtype), cast(if_false, dtype)});
}

Expression reduce(shunt_reduction reduction, const Expression& x, const std::vector<int64_t>& axes,
                  bool keep_dims) {
  const char* name = reduction == SHUNT_REDUCE_SUM ? "sum" : "max";
  const auto rank = static_cast<int64_t>(x.shape.size());
  std::vector<bool> is_reduced(x.shape.size());
  Shape with_ones = x.shape;
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank) {
      throw Error(
          fmt::format("{}: axis {} is out of range for the shape {}", name, axis, to_string(x.shape)));
    }
    const auto index = static_cast<size_t>(axis < 0 ? axis + rank : axis);
    if (is_reduced[index]) throw Error(fmt::format("{}: axis {} is named twice", name, index));
    is_reduced[index] = true;
    with_ones[index] = 1;
  }
  const bool counts = reduction == SHUNT_REDUCE_SUM && !is_floating(x.dtype());
  Expression result = reduce_axes(reduction, counts ? cast(x, int64) : x, is_reduced);
  if (keep_dims) result.shape = with_ones;
  return result;
}

Expression matmul(const Expression& left, const Expression& right) {
  const auto refuse = [&](std::string_view fault) {
    throw Error(fmt::format("matmul: cannot multiply {} by {}: {}", to_string(left.shape),
                            to_string(right.shape), fault));
  };
  if (left.shape.empty() || right.shape.empty()) refuse("each needs at least one axis");
  const DType dtype = result_type(left.dtype(), right.dtype());
  if (dtype == boolean) refuse("both are bool");

  Expression a = cast(left, dtype);
  Expression b = cast(right, dtype);
  if (left.shape.size() == 1) a.shape.insert(a.shape.begin(), 1);
  if (right.shape.size() == 1) b.shape.push_back(1);
  if (a.shape.back() != b.shape[b.shape.size() - 2]) refuse("the inner sizes differ");
  for (size_t back = 3; back <= std::min(a.shape.size(), b.shape.size()); ++back) {
    const auto [low, high] = std::minmax(a.shape[a.shape.size() - back], b.shape[b.shape.size() - back]);
    if (low != high && low != 1 && high != 1) refuse("the leading axes do not broadcast");
  }

  if (b.shape.size() > 2 && std::max(a.shape.size(), b.shape.size()) == SHUNT_MAX_RANK) {
    refuse(fmt::format("if the second is a batch, each may have at most {} axes", SHUNT_MAX_RANK - 1));
  }

  Expression product = multiply_matrices(a, b);
  if (left.shape.size() == 1) product.shape.erase(product.shape.end() - 2);
  if (right.shape.size() == 1) product.shape.pop_back();
  return product;
}

}  // namespace shunt::expression
