#pragma once

#include "planner/plan.hpp"

namespace shunt {

/// Amortises the uploads of arrays that the program holds, and so may use again. Each is charged its share of
/// what `calls` lose by its not being on a device. Once that covers its upload, the problem says that it is
/// there, and any plan that reads it there moves it. True if savings are still being missed.
bool amortise_uploads(Problem& problem, int calls);

}  // namespace shunt
