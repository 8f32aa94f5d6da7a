#pragma once

#include "frontends/blas/protocol.hpp"

/// When the preload brings the runtime into the program, and what it does until then.
namespace shunt::blas {

/// Reads the environment, once, at the first intercepted call.
void read_environment();

bool is_forced();
/// See core/settings/layers.hpp.
unsigned disabled_layers();

/// Has the runtime make a valid call that is large enough to plan, if that is or should now be loaded.
/// Otherwise gives the reason why the call is still to be made.
Kept offer_to_runtime(Original& original, const Call& call, const Word* words, SizeEstimate estimate);

/// Loads it now, for counters that have begun late.
void share_counters_with_the_runtime();

void note_unplanned_work(uint64_t nanoseconds);

/// See Preload::waive_factors_of.
inline constinit thread_local const void* matrix_with_waived_factors = nullptr;

}  // namespace shunt::blas
