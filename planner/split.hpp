#pragma once

#include "planner/choices.hpp"

namespace shunt {

/// The step in which the group's devices end together, with every input on the host and wherever else `now`
/// says. Those that would add next to nothing are left out. It has no shares if only one would be left.
Plan::Step share_out(const Problem& problem, const Kernel& kernel, const Choice& split,
                     const std::vector<Problem::Location>& now);

}  // namespace shunt
