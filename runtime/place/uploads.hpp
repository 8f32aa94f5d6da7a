#pragma once

#include "planner/plan.hpp"

namespace shunt {

/// Amortises the uploads of arrays that the program holds or that a loop carries on. Each is charged its
/// share of what `calls` lose by its not being on a device. Once that and the loss of `calls_ahead` cover its
/// upload, the problem says that it is there, and any plan that reads it there moves it. True if savings are
/// still being missed.
bool amortise_uploads(Problem& problem, int calls, int calls_ahead = 0);

/// A loop makes new arrays in each step, so each takes over what the one that it replaces has missed.
/// `storages` is what the graph has left.
void pass_on_missed_savings(const KernelGraph& graph, std::span<const std::shared_ptr<Storage>> storages);

}  // namespace shunt
