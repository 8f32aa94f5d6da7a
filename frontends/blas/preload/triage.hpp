#pragma once

#include "frontends/blas/preload/bindings.hpp"

namespace shunt::blas {

/// Every intercepted call comes here. The few that are worth planning go on to the runtime.
void serve(Symbol& symbol, const void* return_address, const Word* words);

}  // namespace shunt::blas
