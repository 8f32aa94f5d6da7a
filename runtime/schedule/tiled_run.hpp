#pragma once

#include "runtime/schedule/run_context.hpp"

namespace shunt {

/// Two threads may call it at once.
using RunTile = std::function<void(const KernelGraph& graph, Destinations destinations, bool is_panel)>;

/// Runs the tasks of core/partition/factor_tiles.hpp in place. `outputs` are the kernel's, dense, and hold
/// its matrices. It stops at a panel that fails, with `info` set.
void factor_in_tiles(const Kernel& kernel, std::span<const HostCopy> outputs, bool looks_ahead,
                     const RunTile& run);

}  // namespace shunt
