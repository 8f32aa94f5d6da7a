#pragma once

#include "core/base/seconds.hpp"
#include "frontends/numpy/tape.hpp"

namespace shunt::numpy {

/// Runs a tape in the arrays' own memory, where each value that it starts from must be. Sets the statements'
/// flags and times, and gives about the time that fusing them has saved. If it runs out of memory, it sets
/// Python's exception.
Seconds run_on_the_host(Tape& tape);

/// For one that the program has let go of. False if there is none to be had.
bool give_memory_to(Allocation& allocation);

}  // namespace shunt::numpy
