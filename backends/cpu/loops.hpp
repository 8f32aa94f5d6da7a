#pragma once

#include <shunt/kernel.h>

#include <array>

namespace shunt::cpu {

using Operands = std::array<const void*, 3>;

/// Applies one step to `count` contiguous elements. The result overlaps no operand.
using Loop = void (*)(void* result, const Operands& operands, int64_t count);

/// For any step but an input or a scalar.
Loop loop_for(const shunt_program& program, const shunt_step& step);

}  // namespace shunt::cpu
