#pragma once

#include <shunt/kernel.h>

namespace shunt::cpu {

bool has_routine(const shunt_kernel& kernel);
void run_routine(const shunt_kernel& kernel);

}  // namespace shunt::cpu
