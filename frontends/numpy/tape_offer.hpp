#pragma once

#include "frontends/numpy/tape.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::numpy {

// See Services.
const char* offer_tape(Tape& tape, TapeOffer& offer, CoreLimit cores);
size_t download(Allocation& allocation, const Operand* part);

}  // namespace shunt::numpy
