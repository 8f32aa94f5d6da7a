#pragma once

#include "frontends/numpy/tape.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::numpy {

// See Services.
std::unique_ptr<TapeRun> offer_tape(const Tape& tape, const TapeOffer& offer, CoreLimit cores);
size_t download(const Allocation& allocation, const Operand* part, char* target);

}  // namespace shunt::numpy
