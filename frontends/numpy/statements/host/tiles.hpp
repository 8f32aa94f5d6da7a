// Runs a group of elementwise statements on the host. Each tile goes through all of them while it is in the
// cache. The bits and the floating-point flags are NumPy's, as are most of the loops.
#pragma once

#include "frontends/numpy/statements/host/schedule.hpp"

namespace shunt::numpy {

/// Each allocation that does not stay in tiles has its memory. Sets the statements' flags.
/// A group whose estimate is less than `least_for_threads` runs on this thread.
void run_in_tiles(Tape& tape, const Schedule& schedule, const Schedule::Group& group,
                  Seconds least_for_threads);

}  // namespace shunt::numpy
