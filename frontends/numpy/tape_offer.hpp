#pragma once

#include "frontends/numpy/services.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt::numpy {

// See Services.
std::unique_ptr<TapeRun> offer_tape(const Tape& tape, const TapeOffer& offer, CoreLimit cores);
std::optional<Resident> offer_call(const ResidentCall& call, Seconds host_seconds, CoreLimit cores);
size_t download(const Allocation& allocation, const Operand* part, char* target);
std::shared_ptr<void> predict_tape(const Tape& tape, const TapeOffer& offer);
void predict_barrier();

}  // namespace shunt::numpy
