#pragma once

#include "core/fusion/fused_program.hpp"

namespace shunt {

/// The kernels that compute the roots, in an order in which they can run. This marks the entries that they
/// store, and appends entries for the values that only they know of.
std::vector<FormedKernel> form_kernels(Snapshot& snapshot);

}  // namespace shunt
