#pragma once

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

/// Enqueues the product with CLBlast, which is loaded on first use.
void multiply(cl_command_queue queue, const plugin::Gemm& gemm);

}  // namespace shunt::opencl
