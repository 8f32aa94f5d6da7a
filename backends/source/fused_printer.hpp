#pragma once

#include <shunt/kernel.h>

#include <string>

namespace shunt::source {

/// kernels/elementwise.cl or kernels/reduction.cl, after the definitions that make it run this program.
std::string print_fused(const shunt_kernel& kernel);

}  // namespace shunt::source
