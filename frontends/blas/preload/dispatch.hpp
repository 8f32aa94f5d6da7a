#pragma once

#include "frontends/blas/call.hpp"

namespace shunt::blas {

/// Counts a call and makes it. The few that are worth planning go to the runtime. `words` lie on the stack.
void serve(Original& original, const Word* words, SizeEstimate estimate);

}  // namespace shunt::blas
