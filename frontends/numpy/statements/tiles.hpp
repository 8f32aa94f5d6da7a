// Runs a group of elementwise statements on the host. Each tile goes through all of them while it is in the
// cache. The loops are NumPy's own, so the bits and the floating-point flags are too.
#pragma once

#include "frontends/numpy/statements/schedule.hpp"

namespace shunt::numpy {

/// Each allocation that does not stay in tiles has its memory. Sets the statements' flags.
void run_in_tiles(Tape& tape, const Schedule& schedule, const Schedule::Group& group);

}  // namespace shunt::numpy
