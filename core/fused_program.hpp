#pragma once

#include "core/kernel.hpp"
#include "core/snapshot.hpp"

namespace shunt {

/// The kernel that computes entry `root`, with as many of its producers inside as fit. The kernel's operands
/// name entries of the snapshot.
Kernel build_fused_program(const Snapshot& snapshot, size_t root);

}  // namespace shunt
