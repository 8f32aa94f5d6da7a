#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <shunt/error.hpp>

#include "core/expressions/formula.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt::expression {
namespace {

// Below this, calling BLAS for each matrix of a batch costs more than its arithmetic.
constexpr double fewest_multiplications_for_blas = 512;

// The products fuse into the sum, and are not stored. The operands have three axes, the first a batch.
Expression sum_of_products(const Expression& left, const Expression& right, DType result) {
  const DType working = working_type_of(left.dtype());
  Expression a = cast(left, working);
  Expression b = cast(right, working);
  a.shape.push_back(1);
  b.shape.insert(b.shape.begin() + 1, 1);
  const Expression products = elementwise("matmul", SHUNT_OP_MULTIPLY, {a, b});
  return cast(reduce("matmul", SHUNT_REDUCE_SUM, products, {2}, false), result);
}

// Backends multiply only real batches.
Expression batch_of_complex_products(const Expression& left, const Expression& right) {
  const auto times = [&](const auto part_of_left, const auto part_of_right) {
    return Part(matmul(part_of_left(left), part_of_right(right)));
  };
  return from_parts(times(real_part, real_part) - times(imaginary_part, imaginary_part),
                    times(real_part, imaginary_part) + times(imaginary_part, real_part));
}

/// `x` for each index of `batch`, with those axes as one.
Expression as_batch(const Expression& x, const Shape& batch) {
  Shape shape = batch;
  shape.insert(shape.end(), x.shape.end() - 2, x.shape.end());
  check_shape("matmul", shape);
  return {broadcast(x, shape).node, {element_count(batch), shape[batch.size()], shape.back()}};
}

Expression multiply_matrices(const Expression& left, const Expression& right, DType result) {
  const auto batch_of = [](const Expression& x) {
    return Shape(std::vector<int64_t>(x.shape.begin(), x.shape.end() - 2));
  };
  const Shape batch = broadcast_shapes("matmul", batch_of(left), batch_of(right));
  Shape shape = batch;
  shape.insert(shape.end(), {left.shape[left.shape.size() - 2], right.shape.back()});
  check_shape("matmul", shape);

  Expression a = as_batch(left, batch);
  const bool has_one_right_operand = element_count(batch_of(right)) == 1;
  const Expression b = as_batch(right, has_one_right_operand ? batch_of(right) : batch);
  if (has_one_right_operand)
    a.shape = {1, a.shape[0] * a.shape[1], a.shape[2]};  // the batch is just more rows

  const auto [count, rows, inner, columns] = std::array{a.shape[0], a.shape[1], a.shape[2], b.shape[2]};
  // A product with a vector reads the matrix once either way, and fused it needs no stored operands.
  const bool suits_blas = is_inexact(a.dtype()) && inner > 0 && rows > 1 && columns > 1 &&
                          std::max({count, rows, inner, columns}) <= std::numeric_limits<int32_t>::max() &&
                          (count == 1 || static_cast<double>(rows * columns) * static_cast<double>(inner) >=
                                             fewest_multiplications_for_blas);
  if (!suits_blas) return {sum_of_products(a, b, result).node, shape};
  if (is_complex(result) && count > 1) return {batch_of_complex_products(a, b).node, shape};
  return {make(result, {count, rows, columns}, node_kind::Gemm{inner}, {a.node, b.node}).node, shape};
}

}  // namespace

Expression matmul(const Expression& left, const Expression& right, Sums sums) {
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

  Expression product = multiply_matrices(a, b, sums == Sums::wide && is_short(dtype) ? float32 : dtype);
  if (left.shape.size() == 1) product.shape.erase(product.shape.end() - 2);
  if (right.shape.size() == 1) product.shape.pop_back();
  return product;
}

}  // namespace shunt::expression
