// The ways to a routine that an exported name cannot cover. Each is given a fixed entry.
#pragma once

#include <link.h>

namespace shunt::blas {

/// For each module, before `redirect_aliases` for it and for those that call it.
void note_library(const link_map& module);

/// Intercepts the module's calls to MKL's further names, such as `dgemm` and `cblas_dgemm_64`. The preload
/// does not export those, because a program may well have a `dgemm` of its own, with other parameters.
void redirect_aliases(const link_map& module);

/// Julia looks each routine up in the handle of libblastrampoline, which no preload comes before. Null for
/// any other handle, and for a name that is not a routine's.
void* entry_for_trampoline(void* handle, const char* name);

}  // namespace shunt::blas
