#pragma once

#include <span>
#include <string_view>

#include "core/graph/node.hpp"

namespace shunt {

/// A node seen with a shape.
struct Expression {
  NodePtr node;
  Shape shape;

  [[nodiscard]] DType dtype() const { return node->dtype(); }
};

/// The shape and type rules. Each function adds nodes and runs nothing. One that takes a `name`, which is the
/// function that the user called, throws if its operands do not fit.
namespace expression {

using Operands = std::initializer_list<std::reference_wrapper<const Expression>>;

/// An empty array is a constant from the start, so kernels never see one.
Expression make(DType dtype, Shape shape, NodeKind&& how, Inputs inputs);
/// The same for one that is not empty.
NodePtr make_node(DType dtype, std::span<const int64_t> extents, NodeKind&& how, Inputs&& inputs);
Expression data(DType dtype, const Shape& shape, std::shared_ptr<Storage> storage, node_kind::Data how = {});
Expression constant(DType dtype, const Shape& shape, shunt_scalar value);
/// A constant with no axes.
Expression whole_number(DType dtype, int64_t value);
/// The positions that `access` gives, as int64.
Expression positions(const Shape& shape, const Access& access);
/// Evaluating the result throws unless `evidence`, one int32 or int64, passes the check.
Expression checked(const Expression& x, const Expression& evidence, Check check);

/// `access` stays within `x`.
Expression view(const Expression& x, Shape shape, const Access& access);
/// One extent may be -1, which stands for whatever is left.
Expression reshape(const Expression& x, Shape shape);
/// `x` must broadcast to the shape.
Expression broadcast(const Expression& x, const Shape& shape);
/// Axis i of the result is axis `order[i]` of `x`.
Expression permute(const Expression& x, std::span<const size_t> order);
Expression matrix_transpose(const Expression& x);
/// The node that `x` is a view of, or else its own, and where its elements lie in that.
std::pair<NodePtr, Access> source_of(const Expression& x);

/// Values of one type, and where each goes. Together they cover the shape.
Expression assemble(DType dtype, const Shape& shape, const std::vector<std::pair<Expression, Access>>& parts);
/// `x` with a part replaced, in its own memory if nothing else holds it by then.
Expression update(const Expression& x, const Expression& part, const Access& place);
/// The elements of `table` at `positions`, which are int64 and lie within it.
Expression gather(const NodePtr& table, const Expression& positions);

Expression cast(const Expression& x, DType dtype);
/// These two take any type.
Expression real_part(const Expression& x);
Expression imaginary_part(const Expression& x);
/// Both are float32, or both float64.
Expression from_parts(const Expression& re, const Expression& im);
/// A uint64 as an int64 that sorts as it does, and back.
Expression as_ordered_bits(const Expression& x);
Expression from_ordered_bits(const Expression& bits);
/// Broadcasts and promotes the operands.
Expression elementwise(std::string_view name, shunt_opcode opcode, Operands operands);
Expression where(const Expression& condition, const Expression& if_true, const Expression& if_false);

/// The results of a body, which runs for each index of `shape`. Its inputs have that shape. Those of them,
/// and the tables and scalars, that it does not use are dropped.
std::vector<Expression> map(MapCall call, const Shape& shape, const std::vector<NodePtr>& inputs,
                            const std::vector<NodePtr>& tables);

/// Negative axes count from the end. See `total_type_of` for sums and products.
Expression reduce(std::string_view name, shunt_reduction reduction, const Expression& x,
                  const std::vector<int64_t>& axes, bool keep_dims);

/// Whether the sums of 16-bit products are rounded to that type, or left in float32.
enum class Sums { rounded, wide };
Expression matmul(const Expression& left, const Expression& right, Sums sums = Sums::rounded);

}  // namespace expression
}  // namespace shunt
