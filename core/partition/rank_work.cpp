#include "core/partition/rank_work.hpp"

#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

constexpr size_t left_value = 1;
constexpr size_t product_value = 2;

KernelGraph sum_of_two(const Value& term, DType result) {
  if (is_complex(result)) return sum_of_two({real_type_of(result), 2 * term.elements}, real_type_of(result));
  const auto dtype = static_cast<shunt_dtype>(term.dtype);
  Kernel sum{.operation = &fused_operation,
             .dtype = term.dtype,
             .extents = {term.elements},
             .inputs = {{0, {1}}, {1, {1}}},
             .outputs = {{{2, {1}}}},
             .steps = {{SHUNT_OP_INPUT, dtype, {0, -1, -1}},
                       {SHUNT_OP_INPUT, dtype, {1, -1, -1}},
                       {SHUNT_OP_ADD, dtype, {0, 1, -1}}}};
  if (result != term.dtype)
    sum.steps.push_back({SHUNT_OP_CAST, static_cast<shunt_dtype>(result), {2, -1, -1}});
  return {{term, term, {result, term.elements}}, {std::move(sum)}};
}

}  // namespace

RankWork::RankWork(const KernelGraph& graph, const Kernel& kernel, const ShardedLayout& layout,
                   const std::vector<bool>& is_shard, int64_t ranks, int64_t rank) {
  ShardedAxis axis = layout.own;
  KernelGraph part = isolated(graph, kernel, axis);
  own = axis.interval(part.kernels.front(), ranks, rank);
  narrow(part, axis.axis, own, [&](size_t value) {
    return value < is_shard.size() ? is_shard[value]
                                   : static_cast<bool>(layout.outputs[value - is_shard.size()]);
  });
  if (layout.schedule == Schedule::local) {
    stages.push_back(std::move(part));
    return;
  }

  const bool scatters = layout.schedule == Schedule::reduce_scatter;
  const DType result = part.values[product_value].dtype;
  if (scatters && is_short(result)) {
    part.kernels.front().operation = &gemm_widening_operation;
    part.values[product_value].dtype = float32;
  }
  for (int64_t index = 0; index < ranks; ++index) {
    KernelGraph& stage = stages.emplace_back(part);
    narrow(stage, layout.ring.axis, layout.ring.interval(kernel, ranks, index),
           [&](size_t value) { return value == (scatters ? product_value : left_value); });
    const Value& term = stage.values[product_value];
    if (scatters) sums.push_back(sum_of_two(term, index == rank ? result : term.dtype));
  }
}

}  // namespace shunt
