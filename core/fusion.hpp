#pragma once

#include <span>

#include "core/kernel.hpp"

namespace shunt {

/// The kernels that compute `roots`, which are not empty arrays.
KernelGraph fuse(std::span<const NodePtr> roots);

}  // namespace shunt
