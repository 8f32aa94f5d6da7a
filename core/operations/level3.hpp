// The level-3 BLAS routines that take a symmetric or triangular matrix, or give one.
#pragma once

#include "core/operations/gemm.hpp"

namespace shunt::routines {

inline RoutineArgument square_at_side(const RoutineCall& call) {
  return {read, call.modes[0] == 'L' ? axis_m : axis_n, axis_k, side_of(call.modes[1])};
}
inline Arguments symm_arguments(const RoutineCall& c) {
  return {square_at_side(c), {read, axis_m, axis_n}, sum(c)};
}
inline Arguments syrk_arguments(const RoutineCall& c) {
  return {factor(c.modes[1], axis_n, axis_k), sum(c, side_of(c.modes[0]))};
}
inline Arguments syr2k_arguments(const RoutineCall& c) {
  const RoutineArgument either = factor(c.modes[1], axis_n, axis_k);
  return {either, either, sum(c, side_of(c.modes[0]))};
}
inline Arguments triangular_arguments(const RoutineCall& c) {
  return {square_at_side(c), {updated, axis_m, axis_n}};
}

inline double half_product(double m, double n, double k, Modes /*modes*/) { return m * n * k; }

inline size_t axis_beside_square(const Kernel& kernel) { return kernel.modes[0] == 'L' ? axis_n : axis_m; }

// The square matrix arrives first, and the other two stream past it.
inline std::vector<Box> tiles_beside_square(const KernelGraph& graph, const Kernel& kernel,
                                            size_t tile_bytes) {
  const size_t axis = axis_beside_square(kernel);
  const int64_t extent = kernel.extents[axis];
  // A solve takes as many steps, one after the other, for a narrow panel as for a wide one.
  const int64_t narrowest = kernel.operation->routine.launches_per_column > 0 ? 2048 : 1024;
  const auto bytes = static_cast<double>(graph.values[kernel.outputs[0].value].bytes());
  return slabs(kernel, axis, part_ends(extent, part_count(bytes, tile_bytes, extent / narrowest), 128));
}

// Each panel adds to the whole triangle. That suits the usual case, a long table of few variables.
inline std::vector<Box> tiles_of_inner_axis(const KernelGraph& graph, const Kernel& kernel,
                                            size_t tile_bytes) {
  const int64_t extent = kernel.extents[axis_k];
  constexpr int64_t narrowest = 512;
  const auto bytes = static_cast<double>(graph.values[kernel.inputs[0].value].bytes());
  return slabs(kernel, axis_k, part_ends(extent, part_count(bytes, tile_bytes, extent / narrowest), 128));
}

/// For a routine whose first mode says on which side a square matrix stands.
constexpr Operation beside_square(const char* name, const Operation::Routine& routine) {
  Operation operation = routine_of(name, routine);
  operation.tiling = Operation::Tiling{
      tiles_beside_square, [](const Kernel& kernel) { return std::vector{axis_beside_square(kernel)}; },
      Operation::Tiling::Pieces::whole_lines};
  operation.split_axis = [](const KernelGraph&, const Kernel& kernel) {
    return std::optional(SplitAxis{axis_beside_square(kernel), 128});
  };
  return operation;
}

constexpr Operation rank_update(const char* name, const Operation::Routine& routine) {
  Operation operation = routine_of(name, routine);
  operation.tiling =
      Operation::Tiling{tiles_of_inner_axis, [](const Kernel&) { return std::vector<size_t>{axis_k}; }};
  operation.split_axis = [](const KernelGraph&, const Kernel&) {
    return std::optional(SplitAxis{axis_k, 128, 1, SplitAxis::Merge::add_triangles});
  };
  return operation;
}

inline constexpr Operation symm = beside_square("symm", {"LU", symm_arguments, full_product});
inline constexpr Operation hemm = beside_square("hemm", {"LU", symm_arguments, full_product});
inline constexpr Operation syrk = rank_update("syrk", {"UN", syrk_arguments, half_product});
inline constexpr Operation herk = rank_update("herk", {"UN", syrk_arguments, half_product});
inline constexpr Operation syr2k = rank_update("syr2k", {"UN", syr2k_arguments, full_product});
inline constexpr Operation her2k = rank_update("her2k", {"UN", syr2k_arguments, full_product});
inline constexpr Operation trmm = beside_square("trmm", {"LUNN", triangular_arguments, half_product});
inline constexpr Operation trsm = beside_square("trsm", {"LUNN", triangular_arguments, half_product, 0.03});

}  // namespace shunt::routines
