#include <fmt/core.h>

#include <shunt/error.hpp>

#include "core/dtype.hpp"
#include "core/expressions.hpp"
#include "core/opcodes.hpp"
#include "core/shape.hpp"

namespace shunt::expression {
namespace {

// Each term reads its own operands, and a kernel has room for about 30.
constexpr int64_t most_terms_to_write_out = 8;

shunt_opcode step_of(shunt_reduction reduction) {
  if (reduction == SHUNT_REDUCE_SUM) return SHUNT_OP_ADD;
  if (reduction == SHUNT_REDUCE_PRODUCT) return SHUNT_OP_MULTIPLY;
  return reduction == SHUNT_REDUCE_MAX ? SHUNT_OP_MAXIMUM : SHUNT_OP_MINIMUM;
}

// As elementwise steps, a sum over coordinates fuses into the reduction over pairs that follows it.
Expression written_out(const recipe::Reduce& how, const Expression& x, const Shape& kept) {
  Access term{{how.strides.begin(), how.strides.begin() + std::ssize(kept)}};
  const Strides dense = dense_strides(how.reduced);
  std::optional<Expression> total;
  if (how.reduction == SHUNT_REDUCE_SUM) total = whole_number(x.dtype(), 0);  // so that it is never -0
  for (int64_t position = 0; position < element_count(how.reduced); ++position) {
    term.offset = 0;
    for (size_t axis = 0; axis < dense.size(); ++axis)
      term.offset += position / dense[axis] % how.reduced[axis] * how.strides[kept.size() + axis];
    const Expression next = view(x, kept, term);
    total = total ? elementwise("", step_of(how.reduction), {*total, next}) : next;
  }
  return total.value_or(x);
}

}  // namespace

Expression reduce(std::string_view name, shunt_reduction reduction, const Expression& x,
                  const std::vector<int64_t>& axes, bool keep_dims) {
  const std::vector<bool> is_reduced = axis_set(name, axes, x.shape, x.shape.size());
  const Strides dense = dense_strides(x.shape);
  recipe::Reduce how{.reduction = reduction};
  Shape kept;
  Shape with_ones = x.shape;
  for (const bool reduced : {false, true}) {
    for (size_t axis = 0; axis < x.shape.size(); ++axis) {
      if (is_reduced[axis] != reduced) continue;
      (reduced ? how.reduced : kept).push_back(x.shape[axis]);
      how.strides.push_back(dense[axis]);
      if (reduced) with_ones[axis] = 1;
    }
  }

  const bool accumulates = reduction == SHUNT_REDUCE_SUM || reduction == SHUNT_REDUCE_PRODUCT;
  const DType dtype =
      finds_a_position(reduction) || (accumulates && !is_floating(x.dtype())) ? int64 : x.dtype();
  const int64_t length = element_count(how.reduced);
  const Shape& shape = keep_dims ? with_ones : kept;
  if (length == 0 && !accumulates)
    throw Error(fmt::format("{}: an axis of {} is empty, so there is nothing to choose from", name,
                            to_string(x.shape)));
  if (length == 0 || (length == 1 && finds_a_position(reduction)))
    return broadcast(whole_number(dtype, reduction == SHUNT_REDUCE_PRODUCT ? 1 : 0), shape);

  const Expression terms = cast(x, working_type_of(accumulates ? dtype : x.dtype()));
  const bool is_short_sum =
      length <= most_terms_to_write_out && x.node->is_inflated() && !finds_a_position(reduction);
  const Expression total = length == 1 || is_short_sum
                               ? written_out(how, terms, kept)
                               : make(working_type_of(dtype), kept, std::move(how), {terms.node});
  return {cast(total, dtype).node, shape};
}

}  // namespace shunt::expression
