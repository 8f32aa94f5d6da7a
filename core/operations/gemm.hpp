// Products of matrices.
#pragma once

#include <numeric>

#include "core/kernel/routine_arguments.hpp"
#include "core/operations/fused.hpp"
#include "core/types/dtype.hpp"

namespace shunt {

inline std::vector<int64_t> panel_ends(const Kernel& kernel, size_t axis, size_t tile_bytes) {
  const int64_t extent = kernel.extents[axis];
  const double bytes = static_cast<double>(extent) * static_cast<double>(bytes_of(kernel.dtype)) *
                       static_cast<double>(std::max(kernel.extents[2], kernel.extents[1 - axis]));
  // Narrow panels slow the product, and across the rows of a matrix they also slow the copy.
  const bool across_rows = axis == 1 || kernel.inputs[1].strides[0] == 1;
  const int64_t narrowest = across_rows ? 512 : 256;
  const int64_t most = kernel.extents[1 - axis] >= 1024 ? 16 : most_tiles;
  return part_ends(extent, part_count(bytes, tile_bytes, std::min(most, extent / narrowest)), 128);
}

// Panels of the left and right operands arrive in turn, and each is multiplied by all that is already there.
// So the finished part of the output grows as a square, and the device starts after the first two panels.
inline std::vector<Box> tiles_of_gemm(const KernelGraph& /*graph*/, const Kernel& kernel, size_t tile_bytes) {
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

// Puts the first half of the inner axis before these tiles, in slabs. A growing square has little to compute
// while it is small, whereas each slab keeps the device busy until the next is there.
inline std::vector<Box> begun_with_slabs(const Kernel& kernel, std::vector<Box> tiles) {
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

// Cutting the longer side leaves the smaller factor as the one that every device needs. Integers are
// multiplied by a fused program, whose output can have no gaps.
inline std::optional<SplitAxis> split_axis_of_gemm(const KernelGraph& /*graph*/, const Kernel& kernel) {
  const bool is_tall = kernel.extents[axis_m] > kernel.extents[axis_n] && !is_integer(kernel.dtype);
  return SplitAxis{is_tall ? axis_m : axis_n, 128};
}

/// For alpha 1 and beta 0. Null for the 16-bit and complex types, whose sums would need a second kernel.
inline std::shared_ptr<const Kernel> lower_product(const Kernel& product) {
  if (is_short(product.dtype) || is_complex(product.dtype)) return nullptr;
  // The output's axes from its slowest to its fastest, and last the inner one, along which it stands still.
  std::vector<size_t> order(product.extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t axis) { return product.outputs[0].strides[axis]; });
  const auto reordered = [&](const Operand& operand) {
    Operand moved{.value = operand.value, .offset = operand.offset};
    for (const size_t axis : order) moved.strides.push_back(operand.strides[axis]);
    return moved;
  };
  Kernel kernel = program_for(product);
  for (const size_t axis : order) kernel.extents.push_back(product.extents[axis]);
  kernel.inputs = {reordered(product.inputs[0]), reordered(product.inputs[1])};
  kernel.outputs = {{reordered(product.outputs[0])}};
  const auto dtype = static_cast<shunt_dtype>(product.dtype);
  kernel.steps = {{SHUNT_OP_INPUT, dtype, {0, -1, -1}},
                  {SHUNT_OP_INPUT, dtype, {1, -1, -1}},
                  {SHUNT_OP_MULTIPLY, dtype, {0, 1, -1}}};
  kernel.reduction = SHUNT_REDUCE_SUM;
  kernel.reduced_rank = 1;
  return std::make_shared<const Kernel>(std::move(kernel));
}

inline double batch_work(const Kernel& kernel) {
  return (2 * static_cast<double>(element_count(kernel.extents))) + traffic_as_work(kernel);
}

inline routines::Arguments gemm_arguments(const RoutineCall& c) {
  using namespace routines;
  return {factor(c.modes[0], axis_m, axis_k), factor(c.modes[1], axis_k, axis_n), sum(c)};
}

inline double full_product(double m, double n, double k, std::string_view /*modes*/) { return 2 * m * n * k; }

inline constexpr Operation gemm_operation{
    .name = SHUNT_OPERATION_GEMM,
    .kind = Operation::Kind::routine,
    .rate = Operation::Rate::of_products,
    .work = work_of_a_routine,
    .tiling = {{tiles_of_gemm, [](const Kernel&) { return std::vector<size_t>{axis_n, axis_m, axis_k}; },
                Operation::Tiling::Pieces::independent}},
    .split_axis = split_axis_of_gemm,
    .lower = lower_product,
    .routine = {"NN", gemm_arguments, full_product}};

inline constexpr Operation gemm_batched_operation{.name = SHUNT_OPERATION_GEMM_BATCHED,
                                                  .kind = Operation::Kind::array,
                                                  .rate = Operation::Rate::of_products,
                                                  .work = batch_work,
                                                  .lower = lower_product};

inline constexpr Operation gemm_widening_operation{.name = SHUNT_OPERATION_GEMM_WIDENING,
                                                   .kind = Operation::Kind::array,
                                                   .rate = Operation::Rate::of_products,
                                                   .work = batch_work};

}  // namespace shunt
