// Whether two tracings of the same C++ do the same. What is neither stored, branched on nor returned does not
// count. Nor do the operands of draws and reports, whose numbers follow from how many came before.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "core/program/body.hpp"

namespace shunt {

/// Steps as they were traced, before any pass.
struct Listing {
  std::span<const shunt_step> steps;
  std::span<const shunt_scalar> scalars;
  std::span<const StepId> results;
};

/// The two tracings are equal if the tables, and the inputs, with each pair of numbers are.
struct Match {
  std::set<std::pair<int32_t, int32_t>> tables;
  std::set<std::pair<int32_t, int32_t>> inputs;
};

/// Of the blocks that open at two steps. Gives nothing if they differ.
std::optional<Match> match_blocks(const Listing& listing, StepId first, StepId second);

/// Of all but the blocks that `partial` has left empty, whose openings are `skipped`, in rising order.
std::optional<Match> match_listings(const Listing& partial, std::span<const StepId> skipped,
                                    const Listing& whole);

}  // namespace shunt
