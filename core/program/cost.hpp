#pragma once

#include <shunt/kernel.h>

#include <span>

namespace shunt {

/// Of a fused program for one element, counted in additions.
struct ElementCost {
  double flops = 0;
  double flops_in_sums = 0;  ///< the part that lies in loops whose rounds may be shared out
  bool has_loops = false;
  bool is_a_guess = false;  ///< the data decides how long a loop runs
};

ElementCost cost_of(std::span<const shunt_step> steps, std::span<const shunt_scalar> scalars);

}  // namespace shunt
