#include "core/operations.hpp"

#include <algorithm>
#include <cmath>

#include "core/opcodes.hpp"
#include "core/shape.hpp"

namespace shunt {
namespace {

// Beyond this, more tiles hide no more of the transfers, and only add launches.
constexpr int64_t most_tiles = 64;
// A thin product waits for memory. Counting its bytes as work lets one curve serve every shape.
constexpr double flops_per_byte = 8;

/// The ends of about `count` nearly equal parts of `extent`, each but the last a multiple of `alignment`.
std::vector<int64_t> part_ends(int64_t extent, int64_t count, int64_t alignment) {
  const int64_t length = (((extent + count - 1) / count) + alignment - 1) / alignment * alignment;
  std::vector<int64_t> ends;
  for (int64_t end = length; end + (length / 4) < extent; end += length) ends.push_back(end);
  ends.push_back(extent);
  return ends;
}

int64_t part_count(double bytes, size_t tile_bytes, int64_t most) {
  const auto wanted = static_cast<int64_t>(bytes / static_cast<double>(tile_bytes));
  return std::max<int64_t>(1, std::min({wanted, most, most_tiles}));
}

double fused_work(const Kernel& kernel) {
  double flops = 1;  // storing or reducing the result
  for (const shunt_step& step : kernel.steps) flops += info_of(step.opcode).flops;
  return flops * static_cast<double>(element_count(kernel.extents));
}

// Cutting along the slowest axis of the largest operand keeps its transfers contiguous.
size_t axis_to_cut(const KernelGraph& graph, const Kernel& kernel) {
  if (kernel.reduced_rank == 0 || kernel.inputs.empty()) return 0;
  const Operand& largest = *std::ranges::max_element(
      kernel.inputs, {}, [&](const Operand& input) { return graph.values[input.value].bytes(); });
  return largest.strides[kernel.kept_rank()] > largest.strides[0] ? kernel.kept_rank() : 0;
}

std::vector<Box> cut_fused(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) {
  const Box whole = Box::whole(kernel.extents);
  if (kernel.extents.empty()) return {whole};
  const size_t axis = axis_to_cut(graph, kernel);
  const int64_t extent = kernel.extents[axis];
  // An operand's share of a tile, rather than the tile, should fill a transfer.
  const double bytes = bytes_touched(graph, kernel) / static_cast<double>(kernel.inputs.size() + 1);
  const int64_t count = part_count(bytes, tile_bytes, extent);
  std::vector<Box> tiles;
  int64_t begin = 0;
  for (const int64_t end : part_ends(extent, count, extent / count >= 1024 ? 64 : 1)) {
    tiles.push_back(whole.slab(axis, begin, end));
    begin = end;
  }
  return tiles;
}

std::vector<int64_t> panel_ends(const Kernel& kernel, size_t axis, size_t tile_bytes) {
  const int64_t extent = kernel.extents[axis];
  const double bytes = static_cast<double>(extent) * static_cast<double>(bytes_of(kernel.dtype)) *
                       static_cast<double>(std::max(kernel.extents[2], kernel.extents[1 - axis]));
  // Narrow panels slow the product, and across the rows of a matrix they also slow the copy.
  const bool across_rows = axis == 1 || kernel.inputs[0].strides[0] == 1;
  const int64_t narrowest = across_rows ? 512 : 256;
  const int64_t most = kernel.extents[1 - axis] >= 1024 ? 16 : most_tiles;
  return part_ends(extent, part_count(bytes, tile_bytes, std::min(most, extent / narrowest)), 128);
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

double gemm_kernel_work(const Kernel& kernel) {
  return gemm_work(kernel.extents[0], kernel.extents[1], kernel.extents[2], kernel.dtype);
}

constexpr std::array<std::array<size_t, 2>, 2> gemm_input_axes{{{0, 2}, {2, 1}}};

}  // namespace

constinit const Operation fused_operation{SHUNT_OPERATION_FUSED, {}, fused_work, cut_fused, false};
constinit const Operation gemm_operation{SHUNT_OPERATION_GEMM, gemm_input_axes, gemm_kernel_work, cut_gemm,
                                         true};

double gemm_work(int64_t rows, int64_t columns, int64_t inner, DType dtype) {
  const auto m = static_cast<double>(rows);
  const auto n = static_cast<double>(columns);
  const auto k = static_cast<double>(inner);
  return (2 * m * n * k) +
         (flops_per_byte * static_cast<double>(bytes_of(dtype)) * ((m * k) + (k * n) + (m * n)));
}

double square_gemm_flops(double work, DType dtype) {
  // Solves work = 2 n^3 + 3 n^2 c for n, by an iteration that gains a factor of two or more each round.
  const double c = flops_per_byte * static_cast<double>(bytes_of(dtype));
  double n = std::cbrt(work / 2);
  for (int round = 0; round < 20; ++round) n = std::sqrt(work / ((2 * n) + (3 * c)));
  return 2 * n * n * n;
}

double bytes_touched(const KernelGraph& graph, const Kernel& kernel) {
  auto bytes = static_cast<double>(graph.values[kernel.output].bytes());
  for (const size_t value : kernel.values_read()) bytes += static_cast<double>(graph.values[value].bytes());
  return bytes;
}

}  // namespace shunt
