#pragma once

#include "core/kernel/kernel.hpp"

namespace shunt {

/// For each kernel, the earlier ones that must have ended before it begins. Any others may run beside it.
std::vector<SmallVector<size_t, 3>> predecessors_in(const KernelGraph& graph);

}  // namespace shunt
