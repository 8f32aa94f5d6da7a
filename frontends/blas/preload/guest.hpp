#pragma once

#include "frontends/blas/protocol.hpp"

/// When the preload brings the runtime into the program, and what it does until then.
namespace shunt::blas {

/// Reads the environment, once, at the first intercepted call.
void settle_in();

bool is_forced();

/// Makes a valid call that is large enough to plan, through the runtime if that is or should now be loaded.
void make_large_call(Original& original, const Call& call, const Word* words, Glance glance);

}  // namespace shunt::blas
