#pragma once

#include <shunt/routines.hpp>

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

inline constexpr const char* clblast_library = "libclblast.so.1";

/// Enqueues any routine but trsm with CLBlast, which is loaded on first use.
void run_clblast(cl_command_queue queue, const plugin::Level3& routine);

/// The same for gemm_batched on a, b and c, in float32 or float64.
void run_clblast_batch(cl_command_queue queue, std::string_view modes,
                       const std::array<shunt_tensor, 3>& operands);

}  // namespace shunt::opencl
