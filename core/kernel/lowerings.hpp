#pragma once

#include "core/kernel/kernel.hpp"

/// Named operations as fused programs on the same values. See Kernel::lowered.
namespace shunt {

/// For a product with alpha 1 and beta 0. Null for the 16-bit types, whose sums would need a second kernel.
std::shared_ptr<const Kernel> lower_product(const Kernel& product);

/// Each element of the program is one matrix, which it keeps in local arrays.
std::shared_ptr<const Kernel> lower_solve(const Kernel& solve);
std::shared_ptr<const Kernel> lower_cholesky(const Kernel& cholesky);

}  // namespace shunt
