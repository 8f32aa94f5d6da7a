#include "core/kernel/cuts.hpp"

#include <algorithm>
#include <utility>

#include "core/kernel/operations.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

// Beyond this, more tiles hide no more of the transfers, and only add launches.
constexpr int64_t most_tiles = 64;

/// The ends of about `count` nearly equal parts of `extent`, each but the last a multiple of `alignment`.
std::vector<int64_t> part_ends(int64_t extent, int64_t count, int64_t alignment) {
  const int64_t length = part_length(extent, count, alignment);
  std::vector<int64_t> ends;
  for (int64_t end = length; end + (length / 4) < extent; end += length) ends.push_back(end);
  ends.push_back(extent);
  return ends;
}

int64_t part_count(double bytes, size_t tile_bytes, int64_t most) {
  const auto wanted = static_cast<int64_t>(bytes / static_cast<double>(tile_bytes));
  return std::max<int64_t>(1, std::min({wanted, most, most_tiles}));
}

std::vector<Box> slabs(const Kernel& kernel, size_t axis, const std::vector<int64_t>& ends) {
  const Box whole = Box::whole(kernel.extents);
  std::vector<Box> tiles;
  tiles.reserve(ends.size());
  int64_t begin = 0;
  for (const int64_t end : ends) tiles.push_back(whole.slab(axis, std::exchange(begin, end), end));
  return tiles;
}

std::vector<int64_t> panel_ends(const Kernel& kernel, size_t axis, size_t tile_bytes) {
  const int64_t extent = kernel.extents[axis];
  const double bytes = static_cast<double>(extent) * static_cast<double>(bytes_of(kernel.dtype)) *
                       static_cast<double>(std::max(kernel.extents[2], kernel.extents[1 - axis]));
  // Narrow panels slow the product, and across the rows of a matrix they also slow the copy.
  const bool across_rows = axis == 1 || kernel.inputs[1].strides[0] == 1;
  const int64_t narrowest = across_rows ? 512 : 256;
  const int64_t most = kernel.extents[1 - axis] >= 1024 ? 16 : most_tiles;
  return part_ends(extent, part_count(bytes, tile_bytes, std::min(most, extent / narrowest)), 128);
}

size_t axis_beside_square(const Kernel& kernel) { return kernel.modes[0] == 'L' ? axis_n : axis_m; }

}  // namespace

// Cutting along the slowest axis of the largest operand keeps its transfers contiguous.
size_t axis_to_cut(const KernelGraph& graph, const Kernel& kernel) {
  if (kernel.reduced_rank == 0 || kernel.inputs.empty() || !can_merge_parts(kernel.reduction)) return 0;
  const Operand& largest = *std::ranges::max_element(
      kernel.inputs, {}, [&](const Operand& input) { return graph.values[input.value].bytes(); });
  return std::abs(largest.strides[kernel.kept_rank()]) > std::abs(largest.strides[0]) ? kernel.kept_rank()
                                                                                      : 0;
}

std::vector<size_t> axes_for_blocks(const Kernel& kernel) {
  if (!kernel.may_be_cut()) return {};
  if (kernel.operation->cut == cut_gemm) return {axis_n, axis_m, axis_k};
  if (kernel.operation->cut == cut_beside_square) return {axis_beside_square(kernel)};
  if (kernel.operation->cut == cut_inner) return {axis_k};
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < std::min<size_t>(2, kernel.kept_rank()); ++axis) axes.push_back(axis);
  if (kernel.reduced_rank > 0 && can_merge_parts(kernel.reduction)) axes.push_back(kernel.kept_rank());
  return axes;
}

std::vector<Box> cut_fused(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) {
  if (kernel.extents.empty() || (kernel.kept_rank() == 0 && !can_merge_parts(kernel.reduction)))
    return {Box::whole(kernel.extents)};
  const size_t axis = axis_to_cut(graph, kernel);
  const int64_t extent = kernel.extents[axis];
  // An operand's share of a tile, rather than the tile, should fill a transfer.
  const double bytes = bytes_touched(graph, kernel) / static_cast<double>(kernel.inputs.size() + 1);
  const int64_t count = part_count(bytes, tile_bytes, extent);
  // Tiles are as aligned as the whole, so that a device moves their elements in the widest pieces.
  const int64_t along_rows = axis + 1 == kernel.extents.size() || axis + 1 == kernel.kept_rank() ? 8 : 1;
  return slabs(kernel, axis, part_ends(extent, count, extent / count >= 1024 ? 64 : along_rows));
}

// Panels of the left and right operands arrive in turn, and each is multiplied by all that is already there.
// So the finished part of the output grows as a square, and the device starts after the first two panels.
std::vector<Box> cut_gemm(const KernelGraph& /*graph*/, const Kernel& kernel, size_t tile_bytes) {
  const std::array ends{panel_ends(kernel, 0, tile_bytes), panel_ends(kernel, 1, tile_bytes)};
  std::array<size_t, 2> arrived{1, 1};
  Box done = Box::whole({ends[0][0], ends[1][0], kernel.extents[2]});
  std::vector<Box> tiles{done};
  while (arrived[0] < ends[0].size() || arrived[1] < ends[1].size()) {
    // On a tie the columns go first, so the last tile is whole rows, which are the fastest to copy.
    const size_t axis = arrived[0] * ends[1].size() < arrived[1] * ends[0].size() ? 0 : 1;
    const int64_t end = ends[axis][arrived[axis]++];
    tiles.push_back(done.slab(axis, done.extents[axis], end));
    done.extents[axis] = end;
  }
  return tiles;
}

// A growing square has little to compute while it is small, whereas each slab keeps the device busy until the
// next is there.
std::vector<Box> begun_with_slabs(const Kernel& kernel, std::vector<Box> tiles) {
  // An old output would have to arrive whole before the first slab.
  if (kernel.outputs[0].updates || tiles.size() == 1) return tiles;
  constexpr int64_t thinnest = 512;  // with fewer terms, reading and writing the output slows a product
  constexpr int64_t most_slabs = 8;
  const int64_t terms = kernel.extents[axis_k];
  const int64_t half = terms / 2 / thinnest * thinnest;
  if (half == 0) return tiles;
  std::vector<int64_t> ends = part_ends(half, most_slabs, thinnest);
  if (ends.front() > thinnest) ends.insert(ends.begin(), thinnest);
  std::vector<Box> all = slabs(kernel, axis_k, ends);
  for (const Box& tile : tiles) all.push_back(tile.slab(axis_k, half, terms));
  return all;
}

// The square matrix arrives first, and the other two stream past it.
std::vector<Box> cut_beside_square(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) {
  const size_t axis = axis_beside_square(kernel);
  const int64_t extent = kernel.extents[axis];
  // A solve takes as many steps, one after the other, for a narrow panel as for a wide one.
  const int64_t narrowest = kernel.operation->launches_per_column > 0 ? 2048 : 1024;
  const auto bytes = static_cast<double>(graph.values[kernel.outputs[0].value].bytes());
  return slabs(kernel, axis, part_ends(extent, part_count(bytes, tile_bytes, extent / narrowest), 128));
}

// Each panel adds to the whole triangle. That suits the usual case, a long table of few variables.
std::vector<Box> cut_inner(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) {
  const int64_t extent = kernel.extents[axis_k];
  constexpr int64_t narrowest = 512;
  const auto bytes = static_cast<double>(graph.values[kernel.inputs[0].value].bytes());
  return slabs(kernel, axis_k, part_ends(extent, part_count(bytes, tile_bytes, extent / narrowest), 128));
}

}  // namespace shunt
