#pragma once

#include <vector>

#include "backends/cpu/simd/instruction_set.hpp"

namespace shunt::cpu {

/// Those that this CPU has, the widest last.
std::vector<const InstructionSet*> instruction_sets();

const InstructionSet& widest_instruction_set();

}  // namespace shunt::cpu
