#pragma once

#include <shunt/routines.hpp>

#include "backends/opencl/api.hpp"

namespace shunt::opencl {

/// Enqueues the routine with CLBlast, which is loaded on first use.
void run_clblast(cl_context context, cl_command_queue queue, const plugin::Level3& routine);

}  // namespace shunt::opencl
