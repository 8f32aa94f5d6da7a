// R's `qr`, `lm` and `glm` call its own version of LINPACK's QR. That moves a column to the end once little
// is left of it, and otherwise makes the reflections that `geqrf` makes.
#pragma once

#include "frontends/blas/call.hpp"
#include "runtime/check/host_matrix.hpp"

namespace shunt::blas {

/// Where `geqrf` is to leave its `tau`.
void* reflector_factors_of(const Routine& routine, const Call& call);

/// Whether R's routine might have moved a column, or chosen another sign. `factors` is what `geqrf` has left.
bool would_differ_in_linpack(const Original& original, const Call& call, const HostMatrix& factors,
                             const HostMatrix& tau);

/// For a call whose matrix `geqrf` has factored: writes all that R's routine gives.
void finish_as_linpack(const Original& original, const Call& call);

}  // namespace shunt::blas
