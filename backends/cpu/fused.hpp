#pragma once

#include <shunt/kernel.h>

namespace shunt::cpu {

/// Interprets a fused program block by block, on all cores if it is large.
void run_fused(const shunt_kernel& kernel);

}  // namespace shunt::cpu
