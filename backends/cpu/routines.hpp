#pragma once

#include <shunt/routines.hpp>

namespace shunt::cpu {

bool has_routine(const shunt_kernel& kernel);
void run_routine(const shunt_kernel& kernel);

void run_level3(const plugin::Level3& r);

}  // namespace shunt::cpu
