// A program of steps that runs for each index of a loop, and may end in a reduction.
#pragma once

#include <algorithm>

#include "core/kernel/operation.hpp"
#include "core/kernel/tiles.hpp"
#include "core/program/cost.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/shape.hpp"

namespace shunt {

inline double fused_work(const Kernel& kernel) {
  constexpr double storing_or_reducing = 1;
  return (storing_or_reducing + cost_of(kernel.steps, kernel.scalars).flops) *
         static_cast<double>(element_count(kernel.extents));
}

// Cutting along the slowest axis of the largest operand keeps its transfers contiguous.
inline size_t axis_to_tile(const KernelGraph& graph, const Kernel& kernel) {
  if (kernel.reduced_rank == 0 || kernel.inputs.empty() || !can_merge_parts(kernel.reduction)) return 0;
  const Operand& largest = *std::ranges::max_element(
      kernel.inputs, {}, [&](const Operand& input) { return graph.values[input.value].bytes(); });
  return std::abs(largest.strides[kernel.kept_rank()]) > std::abs(largest.strides[0]) ? kernel.kept_rank()
                                                                                      : 0;
}

inline std::vector<Box> tiles_of_program(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) {
  if (kernel.extents.empty() || (kernel.kept_rank() == 0 && !can_merge_parts(kernel.reduction)))
    return {Box::whole(kernel.extents)};
  const size_t axis = axis_to_tile(graph, kernel);
  const int64_t extent = kernel.extents[axis];
  // An operand's share of a tile, rather than the tile, should fill a transfer.
  const double bytes = bytes_touched(graph, kernel) / static_cast<double>(kernel.inputs.size() + 1);
  const int64_t count = part_count(bytes, tile_bytes, extent);
  // Tiles are as aligned as the whole, so that a device moves their elements in the widest pieces.
  const int64_t along_rows = axis + 1 == kernel.extents.size() || axis + 1 == kernel.kept_rank() ? 8 : 1;
  return slabs(kernel, axis, part_ends(extent, count, extent / count >= 1024 ? 64 : along_rows));
}

inline std::vector<size_t> block_axes_of_program(const Kernel& kernel) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < std::min<size_t>(2, kernel.kept_rank()); ++axis) axes.push_back(axis);
  if (kernel.reduced_rank > 0 && can_merge_parts(kernel.reduction)) axes.push_back(kernel.kept_rank());
  return axes;
}

inline std::optional<SplitAxis> split_axis_of_program(const KernelGraph& graph, const Kernel& kernel) {
  const bool is_indivisible = kernel.kept_rank() == 0 && !can_merge_parts(kernel.reduction);
  if (kernel.extents.empty() || is_indivisible || kernel.outputs[0].updates || kernel.writes_a_part)
    return std::nullopt;
  const size_t axis = axis_to_tile(graph, kernel);
  return SplitAxis{.axis = axis,
                   .alignment = kernel.extents[axis] >= 4096 ? 64 : 8,
                   .merge = axis < kernel.kept_rank() ? SplitAxis::Merge::none : SplitAxis::Merge::reduce};
}

inline constexpr Operation fused_operation{.name = SHUNT_OPERATION_FUSED,
                                           .kind = Operation::Kind::fused,
                                           .rate = Operation::Rate::of_programs,
                                           .work = fused_work,
                                           .tiling = {{tiles_of_program, block_axes_of_program}},
                                           .split_axis = split_axis_of_program};

/// The start of a named operation's lowering.
inline Kernel program_for(const Kernel& named) {
  return {.operation = &fused_operation, .dtype = named.dtype, .alias = named.name()};
}

/// The work of an operation that is known only by its lowering.
inline double lowered_work(const Kernel& kernel) { return fused_work(*kernel.lowered); }

}  // namespace shunt
