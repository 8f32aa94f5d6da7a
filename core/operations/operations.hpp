// The table of operations, and what follows from their rows.
#pragma once

#include "core/operations/gemm.hpp"

namespace shunt {

/// The BLAS and LAPACK routines.
const std::vector<const Operation*>& routine_operations();
/// The name is that of one of them.
const Operation& routine_named(std::string_view name);

/// Of all the operations. Null if there is none of that name.
const Operation* find_operation(std::string_view name);

/// Whether SHUNT_PRECISION applies to it.
bool is_float32_product(const Kernel& kernel);

inline double work_of(const Kernel& kernel) { return kernel.operation->work(kernel); }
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

double workspace_bytes(const KernelGraph& graph, const Kernel& kernel);

}  // namespace shunt
