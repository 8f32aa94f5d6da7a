#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/kernel/routine_graph.hpp"

namespace shunt {

/// Where a kernel is cut to share it among devices.
struct SplitAxis {
  /// What makes one result of the parts' outputs.
  enum class Merge {
    none,  ///< each part writes its own piece of it
    reduce,
    add_triangles,
    keep_greatest,
  };

  size_t axis;
  int64_t alignment;     ///< parts that begin at multiples of this are fastest
  int64_t shortest = 1;  ///< a shorter part would be no valid kernel
  Merge merge = Merge::none;
};

/// All that the planner and the scheduler know about a kind of kernel. Each is defined in core/operations/.
struct Operation {
  enum class Kind {
    fused,    ///< a program of steps
    routine,  ///< of BLAS or LAPACK
    array,    ///< any other of shunt's own
    custom,   ///< a plugin's: see CustomOperation
  };
  /// The measurements that its time is taken from.
  enum class Rate { own, of_programs, of_products };

  /// How its loop is cut, to overlap its transfers or to fit a device's memory.
  struct Tiling {
    /// What the tiles of an output that is updated in place have to do with each other.
    enum class Pieces {
      independent,  ///< any block of it can be computed from that block's old value
      whole_lines,  ///< only whole rows or whole columns can, whichever the tiles keep whole
      none,
    };

    /// Tiles that cover the kernel, each bringing about `tile_bytes` of new data, in the order to run them.
    /// From one tile to the next, the part of an input that has been read grows along at most one axis.
    std::vector<Box> (*tiles)(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes);
    /// The axes that blocks may cut, with any that is summed over last.
    std::vector<size_t> (*block_axes)(const Kernel& kernel);
    Pieces pieces = Pieces::none;
  };

  /// Of a BLAS or LAPACK routine.
  struct Routine {
    /// Valid modes, for asking a device about the routine.
    const char* usual_modes = "";
    /// The inputs, and then the outputs, in the order of <shunt/kernel.h>.
    std::vector<RoutineArgument> (*arguments)(const RoutineCall& call) = nullptr;
    /// The real arithmetic of a product that would take about as long as its own does.
    double (*flops)(double m, double n, double k, std::string_view modes) = nullptr;
    /// How many launches in a row it takes for each column that it eliminates.
    double launches_per_column = 0;
    /// What one core of a CPU spends on each element of the square that it factors, while the others wait.
    double serial_seconds = 0;
    /// How often a reduction to tridiagonal or bidiagonal form reads that square for each of its columns.
    double passes_per_column = 0;
    /// The memory that a device needs besides the operands, as a multiple of the largest of them.
    double workspace = 0;
    /// Whether its first mode asks for vectors, which is another job altogether.
    bool has_job_mode = false;
    /// Whether it iterates towards eigenvalues or singular values. A device's result is then checked.
    bool finds_spectrum = false;
  };

  const char* name;
  Kind kind;
  Rate rate = Rate::own;
  /// The size by which rates are measured and looked up, in floating-point operations.
  double (*work)(const Kernel& kernel);
  std::optional<Tiling> tiling;
  /// It may give nothing.
  std::optional<SplitAxis> (*split_axis)(const KernelGraph& graph, const Kernel& kernel) = never_split;
  /// See Kernel::lowered.
  std::shared_ptr<const Kernel> (*lower)(const Kernel& kernel) = no_lowering;
  Routine routine;
  /// Whether two right results may differ by far more than rounding, as eigenvectors do.
  bool has_many_answers = false;
  /// Whether a device may add its terms in another order each time.
  bool order_varies = false;
  /// Whether an input that is a view has to be copied first.
  bool needs_dense_inputs = false;
  /// Whether made-up inputs would be invalid, or take another time than real ones.
  bool needs_real_inputs = false;

  [[nodiscard]] bool is_routine() const { return kind == Kind::routine; }
  [[nodiscard]] bool is_lapack() const { return is_routine() && !tiling; }
  /// gemm, or one of its batched forms.
  [[nodiscard]] bool is_product() const { return rate == Rate::of_products; }

 private:
  static std::optional<SplitAxis> never_split(const KernelGraph& /*graph*/, const Kernel& /*kernel*/) {
    return std::nullopt;
  }
  static std::shared_ptr<const Kernel> no_lowering(const Kernel& /*kernel*/) { return nullptr; }
};

/// Of an operand of a named operation.
double elements_of(const Kernel& kernel, const Operand& operand);

// A thin product waits for memory. Counting its bytes as work lets one curve serve every shape.
inline constexpr double flops_per_byte = 8;
double traffic_as_work(const Kernel& kernel);
double work_of_a_routine(const Kernel& kernel);

/// The least that a kernel moves through memory: each operand once.
double bytes_touched(const KernelGraph& graph, const Kernel& kernel);

}  // namespace shunt
