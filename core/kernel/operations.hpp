#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/kernel/routine_graph.hpp"

namespace shunt {

/// A row of the table of operations: all that the planner and the executor know about a kind of kernel.
struct Operation {
  /// What the tiles of an output that is updated in place have to do with each other.
  enum class Pieces {
    independent,  ///< any block of it can be computed from that block's old value
    along_cut,    ///< only whole rows or whole columns can, whichever the cut keeps
    none,
  };

  const char* name;

  /// Tiles that cover the kernel, each bringing about `tile_bytes` of new data, in the order to run them.
  /// From one tile to the next, the part of an input that has been read grows along at most one axis.
  /// Null if it runs whole.
  std::vector<Box> (*cut)(const KernelGraph& graph, const Kernel& kernel, size_t tile_bytes) = nullptr;
  Pieces pieces = Pieces::none;

  // For BLAS and LAPACK routines.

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
  /// Whether two right results may differ by far more than rounding, as eigenvectors do.
  bool has_many_answers = false;
  /// Whether it iterates towards eigenvalues or singular values. A device's result is then checked.
  bool finds_spectrum = false;

  // For the other named operations.

  /// It is taken to run at the rate of this one, on any device that has that. A plugin's own operation is
  /// measured, and names itself.
  const Operation* rated_as = nullptr;
  double (*work)(const Kernel& kernel) = nullptr;

  // For any named operation.

  /// Whether a device may add its terms in another order each time.
  bool order_varies = false;

  /// See Kernel::lowered.
  std::shared_ptr<const Kernel> (*lower)(const Kernel& kernel) = nullptr;
};

extern const Operation fused_operation;
extern const Operation gemm_operation;

extern const Operation gemm_batched_operation;
extern const Operation gemm_widening_operation;
extern const Operation topk_operation;
extern const Operation cumulative_sum_operation;
extern const Operation decode_attention_operation;
extern const Operation scatter_add_operation;
extern const Operation solve_batched_operation;
extern const Operation cholesky_batched_operation;

/// The BLAS and LAPACK routines.
std::span<const Operation* const> routine_operations();
/// The name is that of one of them.
const Operation& routine_named(std::string_view name);

/// Of all the operations. Null if there is none of that name.
const Operation* find_operation(std::string_view name);

/// gemm, or one of its batched forms.
bool is_product(const Operation& operation);
/// Whether SHUNT_PRECISION applies to it.
bool is_float32_product(const Kernel& kernel);

/// The size by which rates are measured and looked up, in floating-point operations.
double work_of(const Kernel& kernel);
/// The arithmetic in the square product that has this much work.
double square_gemm_flops(double work, DType dtype);

/// "gemm float64 (m, n, k)"
std::string description_of(const Kernel& kernel);

/// The ways to run a kernel.
enum class Form {
  whole,    ///< on one device
  split,    ///< in parts, on several at once
  tiled,    ///< a factorisation, as panels on the CPU and level-3 routines anywhere
  sharded,  ///< on the shards that several devices hold, where its result stays too
};

/// The same for routine kernels that differ in speed mainly by their size, such as "syevd V" or "gemm thin".
/// Each fused program is a class of its own.
std::string timing_class_of(const Kernel& kernel, Form form = Form::whole);

/// False for a fused program that is over too soon for its time to be worth keeping, or looking up.
bool is_worth_learning(const Kernel& kernel);

/// The least that a kernel moves through memory: each operand once.
double bytes_touched(const KernelGraph& graph, const Kernel& kernel);
double workspace_bytes(const KernelGraph& graph, const Kernel& kernel);

}  // namespace shunt
