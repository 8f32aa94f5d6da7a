#pragma once

#include <optional>
#include <span>

#include "core/bodies/body.hpp"

namespace shunt {

/// Compares the blocks that open at two steps of one list. What neither stores, reports nor branches on does
/// not count, and nor do the operands of draws, which differ from one call of a generator to the next.
///
/// Gives nothing if they do different things. Otherwise they are equal if the tables of each pair are.
std::optional<std::vector<std::pair<int32_t, int32_t>>> match_blocks(std::span<const shunt_step> steps,
                                                                     std::span<const shunt_scalar> scalars,
                                                                     StepId first, StepId second);

}  // namespace shunt
