#include "core/partition/sharded_layout.hpp"
#include "core/operations/operations.hpp"
#include "core/operations/topk.hpp"
#include "core/program/opcodes.hpp"

namespace shunt {
namespace {

int64_t length_of(const Kernel& kernel, const ShardedAxis& shared) {
  return kernel.extents[shared.axis] / shared.repeats;
}

/// The sharding by which each rank would find all that it touches of the operand in its own shard.
ShardSpec sharding_along(const KernelGraph& graph, const Kernel& kernel, const Operand& operand,
                         const ShardedAxis& shared) {
  const int64_t step = operand.strides[shared.axis];
  const int64_t period = step * length_of(kernel, shared);
  if (operand.is_table || step <= 0 || graph.values[operand.value].elements % period != 0) return {};
  int64_t lowest = operand.offset % period;
  int64_t highest = lowest;
  for (size_t axis = 0; axis < kernel.extents.size(); ++axis) {
    const int64_t stride = operand.strides[axis];
    if (axis != shared.axis && stride % period != 0)
      (stride < 0 ? lowest : highest) += stride * (kernel.extents[axis] - 1);
  }
  return lowest >= 0 && highest < step ? ShardSpec{period / shared.extent, shared.extent} : ShardSpec{};
}

/// The axis that steps through the operand's shards.
std::optional<ShardedAxis> axis_of(const KernelGraph& graph, const Kernel& kernel, const Operand& operand,
                                   ShardSpec sharding) {
  const bool may_split = kernel.is_fused() && kernel.extents.size() < SHUNT_MAX_RANK;
  for (size_t axis = 0; sharding && axis < kernel.extents.size(); ++axis) {
    const int64_t step = operand.strides[axis];
    if (step <= 0 || sharding.inner % step != 0 || step * kernel.extents[axis] % sharding.period() != 0)
      continue;
    const ShardedAxis shared{axis, sharding.extent, step * kernel.extents[axis] / sharding.period()};
    if ((shared.repeats == 1 || may_split) && sharding_along(graph, kernel, operand, shared) == sharding)
      return shared;
  }
  return std::nullopt;
}

std::optional<ShardedAxis> whole_axis(const Kernel& kernel, size_t axis, int64_t ranks) {
  if (kernel.extents[axis] < ranks) return std::nullopt;
  return ShardedAxis{axis, ShardSpec::of(1, kernel.extents[axis], ranks).extent};
}

class LayoutSearch {
 public:
  LayoutSearch(const KernelGraph& graph, const Kernel& kernel, std::span<const ShardSpec> shardings,
               int64_t ranks)
      : graph_(graph), kernel_(kernel), shardings_(shardings), ranks_(ranks) {}

  [[nodiscard]] std::optional<ShardedLayout> as_asked() const {
    const Output& output = kernel_.outputs[0];
    if (const ShardSpec wanted = graph_.values[output.value].wanted_sharding)
      return local(axis_of(graph_, kernel_, output, wanted));
    if (kernel_.operation->is_product()) {
      if (std::optional<ShardedLayout> ring = round_the_ring()) return ring;
    }
    std::optional<ShardedLayout> best;
    size_t most_bytes = 0;
    for (size_t i = 0; i < shardings_.size(); ++i) {
      const size_t bytes = graph_.values[kernel_.inputs[i].value].bytes();
      if (bytes <= most_bytes) continue;
      if (std::optional<ShardedLayout> found = local(axis_of_input(i))) {
        best = std::move(found);
        most_bytes = bytes;
      }
    }
    return best;
  }

  // A program's axes may have been merged, so it is the result's shape that says what a row is.
  [[nodiscard]] std::optional<ShardedLayout> by_rows() const {
    const Output& output = kernel_.outputs[0];
    const Value& value = graph_.values[output.value];
    int64_t inner = value.elements;
    for (size_t axis = 0; value.node && axis < value.node->extents().size(); ++axis) {
      const int64_t extent = value.node->extents()[axis];
      inner /= extent;
      if (extent < ranks_) continue;
      if (auto found = local(axis_of(graph_, kernel_, output, ShardSpec::of(inner, extent, ranks_))))
        return found;
    }
    for (size_t axis = 0; axis < kernel_.extents.size(); ++axis) {
      if (auto found = local(whole_axis(kernel_, axis, ranks_))) return found;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<ShardedAxis> axis_of_input(size_t i) const {
    return axis_of(graph_, kernel_, kernel_.inputs[i], shardings_[i]);
  }
  [[nodiscard]] ShardSpec along(const Operand& operand, const ShardedAxis& shared) const {
    return sharding_along(graph_, kernel_, operand, shared);
  }

  /// Nothing if the ranks' results cannot be put together.
  [[nodiscard]] std::optional<SplitAxis::Merge> merge_along(const ShardedAxis& shared) const {
    using enum SplitAxis::Merge;
    if (kernel_.is_fused()) {
      if (shared.axis < kernel_.kept_rank()) return none;
      return can_merge_parts(kernel_.reduction) ? std::optional(reduce) : std::nullopt;
    }
    if (kernel_.operation != &topk_operation)
      return shared.axis != axis_k ? std::optional(none) : std::nullopt;
    if (shared.axis == 0) return none;
    const bool each_has_enough = shared.interval(kernel_, ranks_, ranks_ - 1).length() >= kernel_.extents[2];
    return shared.axis == 1 && each_has_enough ? std::optional(keep_greatest) : std::nullopt;
  }

  [[nodiscard]] std::optional<ShardedLayout> local(const std::optional<ShardedAxis>& own) const {
    const std::optional<SplitAxis::Merge> merge = own ? merge_along(*own) : std::nullopt;
    if (!own || !merge) return std::nullopt;
    ShardedLayout made{.own = *own, .merge = *merge};
    for (const Operand& input : kernel_.inputs) made.inputs.push_back(along(input, *own));
    for (const Output& output : kernel_.outputs) {
      const bool is_merged =
          *merge != SplitAxis::Merge::none || (kernel_.reports && &output == &kernel_.outputs.back());
      if (!made.outputs.emplace_back(is_merged ? ShardSpec{} : along(output, *own)) && !is_merged)
        return std::nullopt;
    }
    return made;
  }

  // BLAS is asked for the transposed product, so the user's right factor is the first input.
  [[nodiscard]] std::optional<ShardedLayout> round_the_ring() const {
    const auto& [right, left, product] = std::tie(kernel_.inputs[0], kernel_.inputs[1], kernel_.outputs[0]);
    const std::optional<ShardedAxis> of_right = axis_of_input(0);
    const std::optional<ShardedAxis> of_left = axis_of_input(1);
    if (of_left && of_right && of_left->axis == axis_n && of_right->axis == axis_m) {
      return ShardedLayout{Schedule::all_gather,
                           *of_right,
                           *of_left,
                           {shardings_[0], shardings_[1]},
                           {along(product, *of_right)}};
    }
    const std::optional<ShardedAxis> inner = of_right ? of_right : of_left;
    if (!inner || inner->axis != axis_k || (of_left && of_left->axis != axis_k)) return std::nullopt;
    std::optional<ShardedAxis> scattered = whole_axis(kernel_, axis_n, ranks_);
    if (!scattered) scattered = whole_axis(kernel_, axis_m, ranks_);
    if (!scattered) return std::nullopt;
    return ShardedLayout{Schedule::reduce_scatter,
                         *inner,
                         *scattered,
                         {along(right, *inner), along(left, *inner)},
                         {along(product, *scattered)}};
  }

  const KernelGraph& graph_;
  const Kernel& kernel_;
  std::span<const ShardSpec> shardings_;
  int64_t ranks_;
};

template <class Visitor>
void for_each_operand(Kernel& kernel, const Visitor& visit) {
  for (Operand& input : kernel.inputs) visit(input);
  for (Output& output : kernel.outputs) visit(output);
}

}  // namespace

Interval ShardedAxis::interval(const Kernel& kernel, int64_t count, int64_t index) const {
  const int64_t unit = length_of(kernel, *this) / extent;
  const Interval block = block_of(extent, count, index);
  return {block.begin * unit, block.end * unit};
}

bool may_be_sharded(const Kernel& kernel) {
  if (kernel.outputs[0].updates || kernel.writes_a_part || kernel.extents.empty()) return false;
  return kernel.is_fused() || kernel.operation->is_product() || kernel.operation == &topk_operation;
}

std::optional<ShardedLayout> sharded_layout_of(const KernelGraph& graph, const Kernel& kernel,
                                               std::span<const ShardSpec> shardings, int64_t ranks) {
  const LayoutSearch search(graph, kernel, shardings, ranks);
  std::optional<ShardedLayout> found = search.as_asked();
  if (found) found->was_asked_for = true;
  return found || graph.values[kernel.outputs[0].value].wanted_sharding ? found : search.by_rows();
}

KernelGraph isolated(const KernelGraph& graph, const Kernel& kernel, ShardedAxis& own) {
  KernelGraph part{.kernels = {kernel}};
  Kernel& alone = part.kernels.front();
  for_each_operand(alone, [&](Operand& operand) {
    part.values.push_back({graph.values[operand.value].dtype, graph.values[operand.value].elements});
    operand.value = part.values.size() - 1;
  });
  if (own.repeats == 1) return part;
  const int64_t length = length_of(kernel, own);
  const auto at = static_cast<ptrdiff_t>(own.axis);
  const auto split = [&](Operand& operand) {
    const int64_t outer_stride = operand.strides[own.axis] * length;
    operand.strides.insert(operand.strides.begin() + at, outer_stride);
  };
  for_each_operand(alone, split);
  std::ranges::for_each(alone.counters, split);
  if (own.axis >= alone.kept_rank()) ++alone.reduced_rank;
  alone.extents[own.axis] = length;
  alone.extents.insert(alone.extents.begin() + at, own.repeats);
  own = {own.axis + 1, own.extent};
  return part;
}

void narrow(KernelGraph& part, size_t axis, Interval interval,
            const std::function<bool(size_t value)>& is_shard) {
  Kernel& kernel = part.kernels.front();
  const auto move_to_begin = [&](Operand& operand) {
    operand.offset += interval.begin * operand.strides[axis];
  };
  std::ranges::for_each(kernel.counters, move_to_begin);
  for_each_operand(kernel, [&](Operand& operand) {
    const int64_t step = operand.strides[axis];
    if (step == 0 || !is_shard(operand.value)) return move_to_begin(operand);
    const Layout packing{step * kernel.extents[axis], step * interval.length()};
    for (int64_t& stride : operand.strides) stride = packing.place(stride);
    operand.offset = packing.place(operand.offset);
    part.values[operand.value].elements = packing.place(part.values[operand.value].elements);
  });
  kernel.extents[axis] = interval.length();
  if (kernel.lowered) kernel.lowered = kernel.operation->lower(kernel);
}

}  // namespace shunt
