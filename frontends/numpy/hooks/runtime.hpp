// The hooks' way to the runtime, which is not loaded until the program has enough large calls.
#pragma once

#include "frontends/blas/protocol.hpp"
#include "frontends/numpy/services.hpp"

namespace shunt::numpy {

[[gnu::visibility("hidden")]] extern blas::Preload preload;

/// False if the preload is not in this process. The address lies in a library that links NumPy's BLAS.
bool find_preload(const void* address, const Allocator& allocator);

Seconds seconds_now();

struct Access {
  const Services* services;
  const char* obstacle;  ///< if those are null, the reason for the report
};

/// For a call that the original would need about so long for.
Access services_for(Seconds expected, Seconds now);
/// Null if it is not loaded. It may be refusing calls.
const Services* loaded_services();
/// `services_for` does so itself, unless no work is expected.
void look_for_a_new_memory_limit();
/// Time that the originals have taken before it was loaded.
void note_missed_work(Seconds seconds);

}  // namespace shunt::numpy
