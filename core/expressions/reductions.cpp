#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <shunt/error.hpp>

#include "core/expressions/expressions.hpp"
#include "core/expressions/slabs.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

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
Expression written_out(const node_kind::Reduce& how, const Expression& x, const Shape& kept) {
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

/// The reduction, and the extents that are kept.
std::pair<node_kind::Reduce, Shape> loop_over(shunt_reduction reduction, const Shape& shape,
                                              const std::vector<bool>& is_reduced) {
  const Strides dense = dense_strides(shape);
  std::pair<node_kind::Reduce, Shape> loop{{.reduction = reduction}, {}};
  for (const bool reduced : {false, true}) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_reduced[axis] != reduced) continue;
      (reduced ? loop.first.reduced : loop.second).push_back(shape[axis]);
      loop.first.strides.push_back(dense[axis]);
    }
  }
  return loop;
}

Expression in_one_loop(shunt_reduction reduction, const Expression& x, const std::vector<bool>& is_reduced) {
  auto [how, kept] = loop_over(reduction, x.shape, is_reduced);
  return make(finds_a_position(reduction) ? int64 : x.dtype(), std::move(kept), std::move(how), {x.node});
}

// Then an oversized value behind `x` is stored one slab at a time.
std::optional<Expression> in_slabs(shunt_reduction reduction, const Expression& x,
                                   const std::vector<bool>& is_reduced) {
  constexpr int64_t elements_in_slab = int64_t{1} << 24;
  constexpr int64_t most_slabs = 4096;
  const int64_t wanted = std::min(
      most_slabs, (x.node->pending_graph().oversized_elements + elements_in_slab - 1) / elements_in_slab);
  const auto room_along = [&](size_t axis) {
    return std::pair(is_reduced[axis] && !can_merge_parts(reduction) ? 1 : std::min(wanted, x.shape[axis]),
                     !is_reduced[axis]);
  };
  const size_t axis = std::ranges::max(std::views::iota(size_t{0}, x.shape.size()), {}, room_along);
  const int64_t count = room_along(axis).first;
  if (count < 2) return std::nullopt;

  // A multiple of 4 leaves the slabs equally aligned, which is faster and lets them share their kernels.
  const int64_t even = (x.shape[axis] + count - 1) / count;
  const int64_t step = even > 4 ? even / 4 * 4 : even;
  Shape joined = x.shape;
  for (size_t each = 0; each < joined.size(); ++each) {
    if (is_reduced[each]) joined[each] = each == axis ? (x.shape[axis] + step - 1) / step : 1;
  }
  Access place{dense_strides(joined)};
  std::vector<std::pair<Expression, Access>> parts;
  for (int64_t begin = 0; begin < x.shape[axis]; begin += step) {
    const Expression slab = slab_of(x, axis, begin, std::min(begin + step, x.shape[axis]));
    Shape shape = joined;
    shape[axis] = is_reduced[axis] ? 1 : slab.shape[axis];
    parts.emplace_back(Expression{in_one_loop(reduction, slab, is_reduced).node, shape}, place);
    place.offset += shape[axis] * place.strides[axis];
  }
  const Expression all = assemble(parts.front().first.dtype(), joined, parts);
  return is_reduced[axis] ? in_one_loop(reduction, all, is_reduced) : all;
}

Expression reduce_as_int64(std::string_view name, shunt_reduction reduction, const Expression& x,
                           const std::vector<int64_t>& axes, bool keep_dims) {
  if (reduction == SHUNT_REDUCE_SUM || reduction == SHUNT_REDUCE_PRODUCT)
    return cast(reduce(name, reduction, cast(x, int64), axes, keep_dims), uint64);
  const Expression found = reduce(name, reduction, as_ordered_bits(x), axes, keep_dims);
  return finds_a_position(reduction) ? found : from_ordered_bits(found);
}

}  // namespace

Expression reduce(std::string_view name, shunt_reduction reduction, const Expression& x,
                  const std::vector<int64_t>& axes, bool keep_dims) {
  const std::vector<bool> is_reduced = axis_set(name, axes, x.shape, x.shape.size());
  const auto [how, kept] = loop_over(reduction, x.shape, is_reduced);
  Shape with_ones = x.shape;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (is_reduced[axis]) with_ones[axis] = 1;
  }

  const bool accumulates = reduction == SHUNT_REDUCE_SUM || reduction == SHUNT_REDUCE_PRODUCT;
  const DType of_terms = accumulates ? total_type_of(x.dtype()) : x.dtype();
  if (of_terms == uint64) return reduce_as_int64(name, reduction, x, axes, keep_dims);
  if (reduction != SHUNT_REDUCE_SUM) require_real(name, of_terms);
  const DType dtype = finds_a_position(reduction) ? int64 : of_terms;
  const int64_t length = element_count(how.reduced);
  const Shape& shape = keep_dims ? with_ones : kept;
  if (length == 0 && !accumulates) {
    throw Error(fmt::format("{}: an axis of {} is empty, so there is nothing to choose from", name,
                            to_string(x.shape)));
  }
  if (length == 0 || (length == 1 && finds_a_position(reduction)))
    return broadcast(whole_number(dtype, reduction == SHUNT_REDUCE_PRODUCT ? 1 : 0), shape);
  if (is_complex(dtype)) {
    return from_parts(reduce(name, reduction, real_part(x), axes, keep_dims),
                      reduce(name, reduction, imaginary_part(x), axes, keep_dims));
  }

  const Expression terms = cast(x, working_type_of(of_terms));
  const bool is_short_sum =
      length <= most_terms_to_write_out && x.node->is_inflated() && !finds_a_position(reduction);
  std::optional<Expression> total;
  if (length == 1 || is_short_sum) {
    total = written_out(how, terms, kept);
  } else if (terms.node->pending_graph().oversized_elements > 0) {
    total = in_slabs(reduction, terms, is_reduced);
  }
  return {cast(total ? *total : in_one_loop(reduction, terms, is_reduced), dtype).node, shape};
}

}  // namespace shunt::expression
