#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/kernel.hpp"

namespace shunt {

/// A row of the table of operations: all that the planner and the executor know about a kind of kernel.
struct Operation {
  const char* name;

  /// For each input, the axes of the kernel that its tensor has. Empty if all inputs have all axes.
  std::span<const std::array<size_t, 2>> input_axes;

  /// The size by which rates are measured and looked up, in floating-point operations.
  double (*work)(const Kernel& kernel);

  /// Tiles that cover the kernel, each bringing about `tile_bytes` of new data, in the order to run them.
  /// From one tile to the next, the part of an input that has been read grows along at most one axis.
  std::vector<Box> (*cut)(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);

  /// Whether the size alone tells how long it takes, so that a timing of one kernel predicts the next.
  bool size_predicts_time;
};

extern const Operation fused_operation;
extern const Operation gemm_operation;

double gemm_work(int64_t rows, int64_t columns, int64_t inner, DType dtype);
/// The arithmetic in the square product that has this much work.
double square_gemm_flops(double work, DType dtype);

/// The least that a kernel moves through memory: each operand once.
double bytes_touched(const KernelGraph& graph, const Kernel& kernel);

}  // namespace shunt
