#pragma once

#include "core/fusion/fused_program.hpp"

namespace shunt {

/// Puts kernels that are given latest first in an order in which they can run. An update then writes straight
/// into its base if no later kernel reads that.
std::vector<FormedKernel> in_running_order(std::vector<FormedKernel> kernels, const Snapshot& snapshot);

}  // namespace shunt
